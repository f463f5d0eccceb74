import { crc32 } from "node:zlib";
import { FlowRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import { parseAddress } from "../model/address.js";
import { bodyBytesOf, checkProperties, encodeBlock, sliceMessages, tooLarge } from "../model/block.js";
import type { Messages } from "../model/block.js";
import { formatTarget } from "../model/bundle.js";
import type { Header, Target } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import { laneName } from "../model/flow.js";
import { MAX_LANES, MAX_PRIORITY } from "../model/limits.js";
import { withCommas } from "../model/text.js";
import type { QueueContext } from "../queues/context.js";
import type { Queues } from "../queues/queues.js";
import { noRoute } from "../routing/plan.js";
import type { Plan } from "../routing/plan.js";
import { resolve } from "../routing/resolve.js";
import { PREFIX } from "../store/keys.js";
import { RecordCache } from "../store/record-cache.js";
import { capacityOfLane, capacityOfQueue, countFitting } from "./capacity.js";
import type { Capacity } from "./capacity.js";
import type { Router } from "./router.js";
import type { Space } from "./space.js";

/** Messages from a client, for one address. Their block matches its checksum. */
export interface Submission {
  readonly sender: string;
  readonly address: string;
  readonly priority: number;
  readonly block: Uint8Array;
  readonly checksum: number;
  readonly messages: Messages;
}

/** What became of a submission: the first `accepted` messages were taken, and the rest were refused. */
export interface Acceptance {
  readonly accepted: number;
  readonly firstId: number;
  readonly recipients: number;
  readonly refusal: HopmqError | undefined;
}

interface Admission {
  readonly target: Target;
  readonly count: number;
  readonly refusal: HopmqError | undefined;
}

export interface OriginParts {
  readonly context: QueueContext;
  readonly plan: Plan;
  readonly run: string;
  readonly queues: Queues;
  readonly router: Router;
  readonly space: Space;
}

/** Where messages begin: resolves their address, refuses what cannot be taken, and numbers the rest. */
export class Origin {
  readonly #parts: OriginParts;
  /** By lane, the last number given out in this run. */
  readonly #flows: RecordCache<typeof FlowRecordSchema, number>;
  #nextId = 1;

  constructor(parts: OriginParts) {
    const { context, run } = parts;
    this.#parts = parts;
    this.#flows = new RecordCache(context.committer, context.damage, {
      prefix: PREFIX.flow,
      schema: FlowRecordSchema,
      // To count from 1 again in the same run would make new messages look like duplicates.
      ifDamaged: undefined,
      read: (record) => (record?.run === run ? Number(record.last) : 0),
      write: (last) => ({ run, last: BigInt(last) }),
    });
  }

  /** If undefined, nothing has happened yet: ask again from `wake`. */
  accept(submission: Submission, wake: () => void): Acceptance | undefined {
    const admission = this.#admit(submission);
    if (admission instanceof HopmqError)
      return { accepted: 0, firstId: 0, recipients: 0, refusal: admission };
    const { target, count, refusal } = admission;
    const lane = laneName(target, submission.priority);
    if (!this.#flows.ready([lane], wake)) return undefined;

    const { context, plan, run, router } = this.#parts;
    const { sender, address, priority, block, checksum, messages } = refusal
      ? firstOf(submission, count)
      : submission;
    const last = this.#flows.get(lane);
    const header: Header = {
      origin: plan.node,
      run,
      firstId: this.#nextId,
      count,
      createdAtMs: Math.max(0, Math.floor(context.clock.wall())),
      sender,
      address,
      priority,
      path: [plan.node],
      legs: [{ ...target, first: last + 1 }],
      checksum,
      blockBytes: block.length,
      bodyBytes: bodyBytesOf(messages),
    };
    if (!router.route({ header, block }, wake, messages)) return undefined;
    this.#flows.set(lane, last + count);
    this.#nextId += count;
    return { accepted: count, firstId: header.firstId, recipients: 1, refusal };
  }

  /** How many of the messages may enter, or why none may. */
  #admit({ address, priority, block, messages }: Submission): Admission | HopmqError {
    const { plan, space } = this.#parts;
    const { maxMessageBytes } = plan.settings;
    try {
      if (priority > MAX_PRIORITY)
        throw new HopmqError("BAD_ARGUMENT", `A priority is from 0 to ${MAX_PRIORITY}.`);
      const target = resolve(plan, parseAddress(address));
      for (const properties of messages.properties) checkProperties(properties);
      space.demandRoom(block.length);

      const { bodies } = messages;
      const capacity = this.#capacity(target, priority);
      const fitting = capacity ? countFitting(capacity, bodies) : bodies.length;
      const oversized = bodies.findIndex((body, index) => index <= fitting && body.length > maxMessageBytes);
      const count = oversized >= 0 ? oversized : fitting;
      const refused = bodies[count];
      const refusal =
        refused &&
        (oversized >= 0 ? tooLarge(refused.length, maxMessageBytes, plan.node) : capacity?.full(count));
      return refusal && count === 0 ? refusal : { target, count, refusal };
    } catch (error) {
      if (error instanceof HopmqError) return error;
      throw error;
    }
  }

  /** Undefined if the queue does not refuse its senders when it is full. */
  #capacity(target: Target, priority: number): Capacity | undefined {
    const { context, plan, queues } = this.#parts;
    if (target.node === plan.node) {
      const queue = queues.provide(target.queue);
      if (queue instanceof HopmqError) throw queue;
      return queue.settings.whenFull === "hold" ? capacityOfQueue(queue) : undefined;
    }
    const queue = queues.towards(target.node);
    if (!queue) throw noRoute(plan, target.node);
    const lane = queue.lane(target, priority);
    if (!lane && context.totals.lanes >= MAX_LANES) {
      const lanes = `${plan.node} holds messages for ${withCommas(MAX_LANES)} different queues and priorities`;
      throw new HopmqError("LIMIT_REACHED", `${lanes}, and can take no more. Wait for some to be delivered.`);
    }
    return queue.settings.whenFull === "hold" ? capacityOfLane(queue, lane, formatTarget(target)) : undefined;
  }
}

function firstOf(submission: Submission, count: number): Submission {
  const messages = sliceMessages(submission.messages, { start: 0, end: count });
  const block = encodeBlock(messages);
  return { ...submission, messages, block, checksum: crc32(block) };
}
