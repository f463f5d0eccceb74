import { badArgument, checkLifetime, checkOptions, isRecord } from "../client/arguments.js";
import { jsonBody } from "../client/body.js";
import type { HalfMessage } from "../client/index.js";
import { checkFunctions } from "./checks.js";
import { withBody } from "./envelope.js";
import type { Envelope } from "./envelope.js";
import { stateful } from "./step.js";
import type { Given, Key, Step, Transition } from "./step.js";

export interface Process<Body, State, Out> {
  /** Which process a message belongs to. */
  readonly key: Given<Body, Key>;
  /** How long a process may take, from its first message or its last timeout: "1h", or milliseconds. */
  readonly timeout: string | number;
  /** `state` is undefined if no process has the key. */
  readonly onMessage: (state: State | undefined, body: Body, envelope: Envelope<Body>) => Move<State, Out>;
  readonly onTimeout: (state: State, key: string) => Move<State, Out>;
}

/** What a process does next. It all happens in one transaction. */
export interface Move<State, Out> {
  /** What to remember, as JSON. Undefined ends the process. */
  readonly state: State | undefined;
  /** Messages to send, each with `to`, `body` and any option of `send`. */
  readonly send?: readonly HalfMessage[];
  /** Bodies for the next step. They have the envelope of the message that began the process. */
  readonly pass?: readonly Out[];
  /** Sets the process's timer anew, to this. */
  readonly timeout?: string | number;
}

interface Kept {
  /** As JSON, so that a function which changes it and then throws has changed nothing. */
  readonly json: string;
  readonly envelope: Envelope<null>;
}

/** Runs a state machine for each key. */
export function processManager<Body, State, Out = never>(
  process: Process<Body, State, Out>,
): Step<Body, Out> {
  checkOptions(process, ["key", "timeout", "onMessage", "onTimeout"], "processManager");
  const { key, onMessage, onTimeout } = process;
  checkFunctions("processManager", { key, onMessage, onTimeout });
  const timeoutMs = checkLifetime(process.timeout, "timeout");

  return stateful<Body, Out, Kept>({
    hear(_message, read) {
      const envelope = read();
      const apply = (kept: Kept | undefined): Transition<Out, Kept> => {
        const move = onMessage(kept && (JSON.parse(kept.json) as State), envelope.body, envelope);
        if (kept) return transitionOf(move, kept.envelope, undefined);
        return transitionOf(move, { ...withBody(envelope, null), expiresAt: undefined }, timeoutMs);
      };
      return { key: key(envelope.body, envelope), apply };
    },
    timeOut: ({ json, envelope }, key) =>
      transitionOf(onTimeout(JSON.parse(json) as State, key), envelope, timeoutMs),
  });
}

function transitionOf<State, Out>(
  move: Move<State, Out>,
  envelope: Envelope<null>,
  timeoutMs: number | undefined,
): Transition<Out, Kept> {
  // A state that was forgotten, or is inside a promise, would otherwise end the process in silence.
  if (!isRecord(move as unknown) || !("state" in move))
    throw badArgument("A process must return { state } at once. To end, it returns { state: undefined }.");
  checkOptions(move, ["state", "send", "pass", "timeout"], "processManager");
  const { state, send = [], pass = [], timeout } = move;
  return {
    state: state === undefined ? undefined : { json: jsonBody(state), envelope },
    send: [...send],
    pass: pass.map((body) => withBody(envelope, body)),
    timeoutMs: timeout === undefined ? timeoutMs : checkLifetime(timeout, "timeout"),
  };
}
