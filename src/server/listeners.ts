import { formatEndpoint, formatEndpoints } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import type { Surroundings } from "../node/run.js";
import type { NodeSettings } from "../topology/topology.js";
import type { Listener } from "../transport/network.js";
import type { Host } from "./http/call.js";
import type { HttpListener } from "./http/listen.js";
import { listenOnFirst } from "./listen-on-first.js";

export interface ListeningWorld extends Pick<Surroundings, "network" | "disk" | "log"> {
  /** A simulated world has no HTTP. */
  readonly listenHttp?: (endpoint: Endpoint, host: Host) => Promise<HttpListener>;
}

/** Of the endpoints that `listen` and `http` allow, those that the node got. */
export interface OpenPorts {
  readonly listen: Endpoint | undefined;
  readonly http: Endpoint | undefined;
}

/** A node's ports. They stay open from one run to the next, unless the topology moves them. */
export class Listeners {
  /** The latest, as HOST:PORT. */
  address = "";
  readonly #world: ListeningWorld;
  readonly #grpc: MovableListener<Listener>;
  readonly #web: MovableListener<HttpListener> | undefined;

  constructor(world: ListeningWorld, host: Host) {
    const { network, listenHttp } = world;
    this.#world = world;
    this.#grpc = new MovableListener((at) => network.listen(at, host.doors));
    this.#web = listenHttp && new MovableListener((at) => listenHttp(at, host));
  }

  get http(): string | undefined {
    return this.#web?.current?.url;
  }

  get ports(): OpenPorts {
    return { listen: this.#grpc.current?.endpoint, http: this.#web?.current?.endpoint };
  }

  async follow({ name, listen, http }: NodeSettings): Promise<void> {
    const { disk, log } = this.#world;
    const grpc = await this.#grpc.moveTo(listen);
    if (grpc) this.address = formatEndpoint(grpc.endpoint);
    const web = await this.#web?.moveTo(http);
    if (grpc)
      log.info({ address: this.address, data: disk.name }, `${name} is listening on ${this.address}.`);
    if (web) log.info({ http: web.url }, `${name} serves HTTP at ${web.url}.`);
  }

  async close(): Promise<void> {
    await Promise.all([this.#grpc.close(), this.#web?.close()]);
  }
}

/** A listener that follows a setting from one topology to the next. */
class MovableListener<Open extends { close(): Promise<void> }> {
  current: Open | undefined;
  readonly #listen: (endpoint: Endpoint) => Promise<Open>;
  #endpoints = "";

  constructor(listen: (endpoint: Endpoint) => Promise<Open>) {
    this.#listen = listen;
  }

  /** Returns the listener if it is a new one. The old one goes first, as the two may differ only by host. */
  async moveTo(endpoints: readonly Endpoint[]): Promise<Open | undefined> {
    if (formatEndpoints(endpoints) === this.#endpoints) return undefined;
    await this.close();
    if (endpoints.length > 0) this.current = await listenOnFirst(endpoints, this.#listen);
    this.#endpoints = formatEndpoints(endpoints);
    return this.current;
  }

  async close(): Promise<void> {
    const listener = this.current;
    [this.current, this.#endpoints] = [undefined, ""];
    await listener?.close();
  }
}
