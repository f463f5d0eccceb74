import { badArgument, checkOptions, checkText, checkWhole, isRecord } from "../client/arguments.js";
import type { Client, Message, SendOptions } from "../client/index.js";
import { parseQueueReference } from "../model/address.js";
import { MAX_PREFETCH } from "../model/limits.js";
import { isBoundAddress, parseQueueName } from "../model/names.js";
import { checkFunctions } from "./checks.js";
import { Crew } from "./crew.js";
import type { CrewSettings } from "./crew.js";
import { readBody } from "./envelope.js";
import type { Reader } from "./envelope.js";
import { Keeper, queuesOf } from "./keeper.js";
import { relay } from "./relay.js";
import type { Stretch } from "./relay.js";
import { sendTo } from "./routers.js";
import type { Recipients } from "./routers.js";
import type { Filter, Given, Machine, Step } from "./step.js";

export interface PipelineOptions<Body> {
  /** Makes a body of a message, and throws if it is invalid. Default: JSON, unless the content type is another. */
  readonly read?: Reader<Body>;
  /** How many messages may be in steps that wait, from each queue. Default 1, which keeps their order. */
  readonly concurrency?: number;
  /** How many messages may be unacknowledged at once, from each queue. Default 1,000. */
  readonly prefetch?: number;
  /** Hears of each message that fails. If it throws, the pipeline stops. Default: the first is a process warning. */
  readonly onError?: (error: unknown, message: Message) => unknown;
}

/** A description of steps. Each method returns a new one, and nothing runs before `to`. */
export interface Pipeline<Body> {
  pipe<Next>(step: Step<Body, Next>): Pipeline<Next>;
  /** Passes through a queue of the node. What comes before is one transaction, and what follows is another. */
  via(queue: string): Pipeline<Body>;
  /** Starts the pipeline, and sends what reaches its end. `options` are laid over those of the envelope. */
  to(recipients: Recipients<Body>, options?: SendOptions | Given<Body, SendOptions>): RunningPipeline;
}

export interface RunningPipeline {
  /** Resolves when it has stopped, and rejects if the node refused it or `onError` threw. */
  readonly done: Promise<void>;
  /** Takes no more messages, and waits for those that are in its steps. */
  stop(): Promise<void>;
}

const DEFAULT_PREFETCH = 1000;

/** Begins a pipeline at a queue of the client's node, a `service:` or a `user:`. */
export function pipeline<Body = unknown>(
  mq: Client,
  queue: string,
  options: PipelineOptions<Body> = {},
): Pipeline<Body> {
  if (typeof mq?.transaction !== "function") throw badArgument("pipeline() needs a client, from connect().");
  checkOptions(options, ["read", "concurrency", "prefetch", "onError"], "pipeline");
  const { read = readBody, concurrency = 1, prefetch = DEFAULT_PREFETCH, onError } = options;
  checkFunctions("pipeline", { read, ...(onError !== undefined && { onError }) });
  parseQueueReference(checkText(queue, "A queue's name"));
  const settings = {
    concurrency: checkWhole(concurrency, "concurrency", 1, MAX_PREFETCH),
    prefetch: checkWhole(prefetch, "prefetch", 1, MAX_PREFETCH),
    onError,
  };
  return describe(mq, settings, [], { queue, read, filters: [] });
}

function describe<Body>(
  mq: Client,
  settings: CrewSettings,
  closed: readonly Stretch[],
  open: Stretch,
): Pipeline<Body> {
  return {
    pipe(step) {
      if (!isRecord(step as unknown) || !step.inner)
        throw badArgument("pipe() takes a step, such as translate((body) => …).");
      return describe(mq, settings, closed, extended(open, step.inner as Filter | Machine));
    },
    via(name) {
      const queue = parseQueueName(checkText(name, "The queue of via()"));
      const stretches = [...closed, extended(open, sendTo(queue))];
      if (stretches.some((stretch) => parseQueueReference(stretch.queue).queue === queue))
        throw badArgument(`The pipeline passes through ${queue} twice. Give each via() a queue of its own.`);
      return describe(mq, settings, stretches, { queue, read: readBody, filters: [] });
    },
    to(recipients, options) {
      const stretches = [...closed, extended(open, sendTo(recipients, options) as Filter)];
      const crew = new Crew(mq, settings);
      for (const stretch of stretches) {
        if (stretch.machine) crew.run(new Keeper(crew, stretch, stretch.machine).run());
        else relay(crew, stretch);
      }
      return { done: crew.done, stop: () => crew.stop() };
    },
  };
}

function extended(stretch: Stretch, step: Filter | Machine): Stretch {
  if (typeof step === "function") return { ...stretch, filters: [...stretch.filters, step] };
  const { queue } = parseQueueReference(stretch.queue);
  if (stretch.machine || stretch.filters.length > 0 || isBoundAddress(queue))
    throw badArgument('A step that keeps state must be the first after a queue. Put .via("NAME") before it.');
  // It throws if the names of the step's own queues would be too long.
  queuesOf(queue);
  return { ...stretch, machine: step };
}
