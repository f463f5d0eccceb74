import type { MessageInitShape } from "@bufbuild/protobuf";
import { needsToSend } from "../access/need.js";
import { CleaningService } from "../gen/hopmq/v1/cleaning_pb.js";
import type {
  CleaningSchema,
  MoveMessagesRequest,
  RemoveMessagesRequest,
  Selection as WireSelection,
} from "../gen/hopmq/v1/cleaning_pb.js";
import { parseQueueAddress } from "../model/address.js";
import { formatTarget } from "../model/bundle.js";
import type { Target } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import { Expression } from "../model/expression.js";
import { MAX_PEEK } from "../model/limits.js";
import { DEAD_LETTERS, INVALID_MESSAGES, parseQueueName } from "../model/names.js";
import { plural, quote, withCommas } from "../model/text.js";
import { writeFailure } from "../model/wire.js";
import { Cleaner } from "../node/cleaning/cleaner.js";
import type { Selection } from "../node/cleaning/cleaner.js";
import { Move } from "../node/cleaning/move.js";
import { findQueue } from "../node/manage-queues.js";
import type { Run } from "../node/run.js";
import type { Queue } from "../queues/queues.js";
import { walk } from "../queues/walk.js";
import { noRoute } from "../routing/plan.js";
import type { Door } from "../transport/network.js";
import type { AdminDoor } from "./admin-door.js";
import { administer } from "./rule.js";

const REMOVE = administer<RemoveMessagesRequest>(
  ({ queue, dryRun }) => !dryRun && `remove messages from ${quote(queue)}`,
);

/** A retry needs no more, since a dead letter goes only where it was let go before, and is judged on its way again. */
const MOVE = administer<MoveMessagesRequest>(
  ({ queue, to, dryRun }) =>
    !dryRun &&
    (to ? `move messages from ${quote(queue)} to ${quote(to)}` : `retry messages of ${quote(queue)}`),
  ({ to }, _caller, { plan }) => (to ? needsToSend(parseQueueAddress(to), plan.node) : []),
);

export function cleaningDoors(door: AdminDoor): Door[] {
  const { method } = CleaningService;
  return [
    door(method.removeMessages, REMOVE, (run, request) =>
      clean(run, findQueue(run, request.queue), request, "purged"),
    ),
    door(method.moveMessages, MOVE, (run, request) => {
      const queue = findQueue(run, request.queue);
      const to = destinationOf(run, queue, request.to);
      const move = new Move(run.moving, {
        to,
        ignoreTtl: request.ignoreTtl,
        isByName: !!request.selection?.ids.length,
      });
      return clean(run, queue, request, to ? `moved to ${formatTarget(to)}` : "retried", move);
    }),
  ];
}

async function clean(
  { context, log }: Run,
  queue: Queue,
  { selection, dryRun }: RemoveMessagesRequest | MoveMessagesRequest,
  deed: string,
  move?: Move,
): Promise<{ cleaning: MessageInitShape<typeof CleaningSchema> }> {
  const { name } = queue;
  const cleaner = new Cleaner(context, readSelection(selection), dryRun, move);
  await walk(context.committer, queue, cleaner);
  const { messages } = cleaner;
  if (!dryRun && messages > 0)
    log.info({ queue: name, messages }, `An operator had ${plural(messages, "message")} of ${name} ${deed}.`);
  const staying = Array.from(cleaner.staying.values(), (each) => ({
    messages: BigInt(each.messages),
    id: each.id,
    reason: writeFailure(each.reason),
  }));
  return { cleaning: { name, messages: BigInt(messages), staying, found: [...cleaner.found] } };
}

function readSelection(selection: WireSelection | undefined): Selection {
  const { where = "", olderThanMs, ids = [], count } = selection ?? {};
  if (ids.length > MAX_PEEK)
    throw new HopmqError("BAD_ARGUMENT", `Name at most ${withCommas(MAX_PEEK)} ids at once.`);
  return {
    where: where === "" ? undefined : new Expression(where),
    olderThanMs: olderThanMs === undefined ? undefined : Number(olderThanMs),
    ids: ids.length > 0 ? new Set(ids) : undefined,
    count: Number(count ?? Infinity),
  };
}

function destinationOf({ plan }: Run, from: Queue, written: string): Target | undefined {
  if (written === "") {
    if (from.kind === "local" && isBin(from.target.queue)) return undefined;
    throw new HopmqError(
      "BAD_ARGUMENT",
      `${from.name} holds no dead letters. Say where its messages should go.`,
    );
  }
  const { queue, node = plan.node } = parseQueueAddress(written);
  const to = { node, queue: parseQueueName(queue) };
  if (!plan.network.nodes.has(node)) throw noRoute(plan, node);
  if (formatTarget(to) === from.name)
    throw new HopmqError("BAD_ARGUMENT", `They are in ${from.name} already. Name another queue.`);
  return to;
}

export function isBin(queue: string): boolean {
  return queue === DEAD_LETTERS || queue === INVALID_MESSAGES;
}
