import type { DescMethod } from "@bufbuild/protobuf";
import type { Endpoint } from "../model/endpoint.js";
import type { HopmqError } from "../model/errors.js";
import type { Identity } from "../model/identity.js";

/** All that the code knows of the network. It is passed in: gRPC for real, memory in a simulator. */
export interface Network {
  /** Opens a call on a connection of its own. Failing to connect ends the pipe; it is never thrown. */
  dial(endpoint: Endpoint, method: DescMethod): Pipe;
  /** Port 0 takes any free port. Rejects with PORT_IN_USE if the endpoint cannot be had. */
  listen(endpoint: Endpoint, doors: readonly Door[]): Promise<Listener>;
}

/** What a listener does with each call of one method. */
export interface Door {
  readonly method: DescMethod;
  accept(pipe: Pipe): void;
}

export interface Listener {
  readonly endpoint: Endpoint;
  /** Ends the calls that are still open and frees the port. */
  close(): Promise<void>;
}

/** Who is at the other end of a call. */
export interface Party {
  /** Whom its certificate names. Without TLS it is nobody. */
  readonly identity: Identity | undefined;
  /** Whether the connection is over loopback. So is one that a proxy on this machine passes on. */
  readonly loopback: boolean;
  /** Whether the call has come over the links, from an administrator of a node that is trusted. */
  readonly vouchedFor?: boolean;
  /** Whether it has come over links that anybody could have joined. It may then only look. */
  readonly unproven?: boolean;
}

export const STRANGER: Party = { identity: undefined, loopback: false };

/** One call: whole frames, in order, in both directions. No callback runs from within a method. */
export interface Pipe {
  /** The other end, for people. */
  readonly remote: string;
  /** A dialler knows this by the first frame that it hears. Until then it is a stranger. */
  readonly party: Party;
  /** Called once, in the tick that the pipe was made. */
  listen(listener: PipeListener): void;
  /**
   * The frame is the pipe's from now on. `written` is called once it no longer takes up memory here, unless the pipe
   * ends first.
   */
  write(frame: Uint8Array, written?: () => void): void;
  /**
   * Ends the call after what was written, and frees it soon even if the other end is silent. Only a
   * listener's `reason` reaches the other end. The listener hears nothing more.
   */
  end(reason?: HopmqError): void;
}

export interface PipeListener {
  frame(frame: Uint8Array): void;
  /** With the other end's reason, CLOSED if it ended the call without one, or UNREACHABLE if the line failed. */
  ended(reason: HopmqError): void;
}
