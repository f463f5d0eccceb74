import type { Clock } from "../model/clock.js";
import { HopmqError } from "../model/errors.js";
import { STRANGER } from "../transport/network.js";
import type { Door, Network, Party, Pipe, PipeListener } from "../transport/network.js";
import type { Visit } from "./rule.js";

/** Every call leads straight to one of the node's own doors, which judges it as part of `visit`. */
export function innerNetwork(doors: readonly Door[], clock: Clock, visit: Visit): Network {
  return {
    dial(_endpoint, method) {
      const [near, far] = InnerPipe.pair(clock, visit);
      const door = doors.find((each) => each.method === method);
      if (door) door.accept(far);
      else far.end(new HopmqError("INTERNAL", `The node has no door for ${method.name}.`));
      return near;
    },
    listen: () => Promise.reject(new HopmqError("INTERNAL", "Nothing can listen inside a node.")),
  };
}

class InnerPipe implements Pipe {
  readonly remote: string;
  readonly party: Party;
  readonly #clock: Clock;
  #peer: InnerPipe = this;
  #listener: PipeListener | undefined;
  #open = true;

  private constructor(clock: Clock, { party, remote }: Visit) {
    this.#clock = clock;
    this.party = party;
    this.remote = remote;
  }

  static pair(clock: Clock, visit: Visit): [near: Pipe, far: Pipe] {
    const near = new InnerPipe(clock, { party: STRANGER, remote: "The node" });
    const far = new InnerPipe(clock, visit);
    [near.#peer, far.#peer] = [far, near];
    return [near, far];
  }

  listen(listener: PipeListener): void {
    this.#listener = listener;
  }

  write(frame: Uint8Array, written?: () => void): void {
    if (!this.#open) return;
    this.#clock.soon(() => {
      if (this.#peer.#open) this.#peer.#listener?.frame(frame);
      if (this.#open) written?.();
    });
  }

  end(reason = new HopmqError("CLOSED", "The other end closed the call.")): void {
    if (!this.#open) return;
    this.#open = false;
    this.#clock.soon(() => {
      const peer = this.#peer;
      if (!peer.#open) return;
      peer.#open = false;
      peer.#listener?.ended(reason);
    });
  }
}
