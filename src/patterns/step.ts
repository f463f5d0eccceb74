import type { HalfMessage, Message } from "../client/index.js";
import type { Effects } from "./effects.js";
import type { Envelope } from "./envelope.js";

/** One stage of a pipeline, as the patterns make it. What is inside is not part of the interface. */
export interface Step<In, Out> {
  /** @internal */
  readonly inner: Filter<In, Out> | Machine<In, Out>;
}

/** What a function of the application is given: the body, and for those that need more, all that came with it. */
export type Given<Body, Result> = (body: Body, envelope: Envelope<Body>) => Result;

/** Tells the states of one step apart. The number 7 and the string "7" are the same key. */
export type Key = string | number;

export type Awaitable<Value> = Value | PromiseLike<Value>;

/** A step that remembers nothing. It returns what goes on to the next. */
export type Filter<In = unknown, Out = unknown> = (
  envelope: Envelope<In>,
  effects: Effects,
) => Awaitable<readonly Envelope<Out>[]>;

/** A step that has a state for each key. Its methods are synchronous, and change no state in place. */
export interface Machine<In = unknown, Out = unknown, State = unknown> {
  /** `read` opens a message as the pipeline does. */
  hear(message: Message, read: () => Envelope<In>, queue: string): Event<Out, State>;
  timeOut(state: State, key: string): Transition<Out, State>;
}

/** What a message means to a machine. */
export interface Event<Out = unknown, State = unknown> {
  readonly key: Key;
  apply(state: State | undefined): Transition<Out, State>;
}

export interface Transition<Out = unknown, State = unknown> {
  /** Undefined forgets the key. */
  readonly state: State | undefined;
  /** What goes on to the next step. */
  readonly pass?: readonly Envelope<Out>[] | undefined;
  readonly send?: readonly HalfMessage[] | undefined;
  /** Sets the key's timer, in place of any that is running. */
  readonly timeoutMs?: number | undefined;
}

export function stateless<In, Out>(filter: Filter<In, Out>): Step<In, Out> {
  return { inner: filter };
}

export function stateful<In, Out, State>(machine: Machine<In, Out, State>): Step<In, Out> {
  return { inner: machine as Machine<In, Out> };
}

/** Takes envelopes through filters, one after the other, so that what they send is in order. */
export async function flow(
  filters: readonly Filter[],
  envelopes: readonly Envelope[],
  effects: Effects,
): Promise<void> {
  let passing = envelopes;
  for (const filter of filters) {
    const passed: Envelope[] = [];
    for (const envelope of passing) {
      const result = filter(envelope, effects);
      for (const next of "length" in result ? result : await result) passed.push(next);
    }
    passing = passed;
  }
}
