import type { DescMethod } from "@bufbuild/protobuf";
import type { Clock } from "../model/clock.js";
import { formatEndpoint } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import { HopmqError } from "../model/errors.js";
import type { Identity } from "../model/identity.js";
import type { Door, Listener, Network, Party, Pipe } from "../transport/network.js";
import { MemoryLine } from "./memory-line.js";
import type { Shape } from "./memory-line.js";
import { MemoryPipe } from "./memory-pipe.js";

/** A frame as it leaves its host. */
export interface Sighting {
  readonly from: string;
  readonly to: string;
  readonly method: DescMethod;
  /** Whether it is the method's input, not its output. */
  readonly fromDialler: boolean;
  readonly frame: Uint8Array;
}

/** How a host appears to those that it talks to. */
export interface Standing {
  /** As if it had a certificate that everybody trusts. */
  readonly identity?: Identity | undefined;
  /** Hosts on one machine talk over loopback. Default: the host's name. */
  readonly machine?: string;
}

/** One life of a host. */
interface Host {
  readonly name: string;
  alive: boolean;
}

interface Port {
  readonly host: Host;
  readonly standing: Standing;
  readonly doors: readonly Door[];
}

/** Where one end of a call is. It has a `port` if it was accepted there. */
interface Place {
  readonly host: Host;
  readonly to: string;
  readonly port?: Port;
}

const FIRST_FREE_PORT = 49_152;

/** Hosts joined by lines that fail on demand. It does nothing but by its clock. */
export class MemoryNetwork {
  /** Sees every frame. One that it drops is lost as in a black hole, with all that follow it in its pipe. */
  inspect: (sighting: Sighting) => "drop" | undefined = () => undefined;

  readonly #clock: Clock;
  readonly #hosts = new Map<string, Host>();
  readonly #ports = new Map<string, Port>();
  readonly #lines = new Map<string, MemoryLine>();
  readonly #pipes = new Map<MemoryPipe, Place>();
  #nextPort = FIRST_FREE_PORT;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The network as `name` sees it. An endpoint belongs to whichever host listens on it. */
  host(name: string, { identity, machine = name }: Standing = {}): Network {
    const standing = { identity, machine };
    const host = this.#hosts.get(name) ?? { name, alive: true };
    this.#hosts.set(name, host);
    return {
      dial: (endpoint, method) => this.#dial(host, standing, formatEndpoint(endpoint), method),
      listen: async (endpoint, doors) => this.#listen(host, standing, endpoint, doors),
    };
  }

  /** Open pipes end with UNREACHABLE, and dials are refused. */
  cut(a: string, b: string): void {
    for (const line of this.#bothWays(a, b)) line.state = "cut";
    for (const [pipe, { host, to }] of this.#pipes) {
      if ((host.name === a && to === b) || (host.name === b && to === a)) pipe.fail(unreachable(pipe));
    }
  }

  /** Frames, dials and ends vanish, and nobody is told. */
  blackhole(from: string, to: string, { oneWay = false } = {}): void {
    for (const line of oneWay ? [this.#line(from, to)] : this.#bothWays(from, to)) line.state = "blackholed";
  }

  /** Undoes a cut or a black hole. The line keeps its shape. */
  heal(a: string, b: string): void {
    for (const line of this.#bothWays(a, b)) line.state = "up";
  }

  /** Each direction has the whole rate, which its pipes share. */
  shape(a: string, b: string, shape: Shape): void {
    for (const line of this.#bothWays(a, b)) line.shape = shape;
  }

  /** The bytes of the frames that have left `from` for `to`, whether or not they arrived. */
  sentBytes(from: string, to: string): number {
    return this.#line(from, to).sentBytes;
  }

  /**
   * The host's listeners and pipes vanish. Its peers are told, as when a process dies, or with `silently`
   * are not, as when the power goes. Its `Network` stays dead: call `host` again for its next life.
   */
  kill(name: string, { silently = false } = {}): void {
    const host = this.#hosts.get(name);
    if (!host) return;
    host.alive = false;
    this.#hosts.delete(name);
    for (const [address, port] of this.#ports) if (port.host === host) this.#ports.delete(address);
    for (const [pipe, place] of this.#pipes) {
      if (place.host !== host) continue;
      pipe.fail();
      if (!silently) this.#reset(name, place.to, () => pipe.peer);
    }
  }

  #listen(host: Host, standing: Standing, wanted: Endpoint, doors: readonly Door[]): Listener {
    const endpoint = { host: wanted.host, port: wanted.port || this.#nextPort++ };
    const everywhere = endpoint.host === "0.0.0.0" || endpoint.host === "::";
    const address = formatEndpoint(everywhere ? { ...endpoint, host: host.name } : endpoint);
    if (this.#ports.has(address)) {
      throw new HopmqError(
        "PORT_IN_USE",
        `${address} is in use. Stop what listens there, or choose another port.`,
      );
    }
    const port = { host, standing, doors };
    if (host.alive) this.#ports.set(address, port);
    return {
      endpoint,
      close: async () => {
        if (this.#ports.get(address) === port) this.#ports.delete(address);
        const reason = new HopmqError("CLOSED", `${address} has stopped listening.`);
        for (const [pipe, place] of this.#pipes) if (place.port === port) pipe.interrupt(reason);
      },
    };
  }

  #dial(host: Host, standing: Standing, address: string, method: DescMethod): Pipe {
    const to = this.#ports.get(address)?.host.name ?? address.slice(0, address.lastIndexOf(":"));
    const pipe = this.#pipe({ host, to }, address, method);
    if (!host.alive) pipe.fail();
    else if (this.#line(host.name, to).state === "cut") pipe.fail(unreachable(pipe));
    else pipe.send(() => this.#answer(pipe, standing, host.name, to, address, method));
    return pipe;
  }

  #answer(
    dialler: MemoryPipe,
    standing: Standing,
    from: string,
    to: string,
    address: string,
    method: DescMethod,
  ): void {
    const port = this.#ports.get(address);
    if (port?.host.name !== to || this.#line(from, to).state === "cut")
      return this.#reset(to, from, () => dialler);
    const pipe = this.#pipe({ host: port.host, to: from, port }, from, method);
    [pipe.peer, dialler.peer] = [dialler, pipe];
    pipe.party = partyOf(standing, port.standing);
    dialler.party = partyOf(port.standing, standing);
    const door = port.doors.find((candidate) => candidate.method === method);
    if (door) door.accept(pipe);
    else pipe.end(new HopmqError("PROTOCOL_ERROR", `${address} does not serve ${method.name}.`));
  }

  /** Tells a pipe, over the line, that its other end is gone. */
  #reset(from: string, to: string, find: () => MemoryPipe | undefined): void {
    const arrived = (): void => {
      const pipe = find();
      pipe?.fail(unreachable(pipe));
    };
    this.#line(from, to).send({ bytes: 0, abandoned: () => false, left() {}, lost() {}, arrived });
  }

  #pipe(place: Place, remote: string, method: DescMethod): MemoryPipe {
    const route = { from: place.host.name, to: place.to, method, fromDialler: !place.port };
    const pipe: MemoryPipe = new MemoryPipe({
      clock: this.#clock,
      remote,
      host: place.host,
      line: this.#line(route.from, route.to),
      isDialler: route.fromDialler,
      drops: (frame) => this.inspect({ ...route, frame }) === "drop",
      finished: () => this.#pipes.delete(pipe),
    });
    this.#pipes.set(pipe, place);
    return pipe;
  }

  #bothWays(a: string, b: string): MemoryLine[] {
    return [this.#line(a, b), this.#line(b, a)];
  }

  #line(from: string, to: string): MemoryLine {
    const key = `${from} ${to}`;
    const line = this.#lines.get(key) ?? new MemoryLine(this.#clock);
    this.#lines.set(key, line);
    return line;
  }
}

function partyOf({ identity, machine }: Standing, beholder: Standing): Party {
  return { identity, loopback: machine === beholder.machine };
}

function unreachable({ remote }: Pipe): HopmqError {
  return new HopmqError("UNREACHABLE", `${remote} cannot be reached.`);
}
