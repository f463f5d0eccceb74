import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Caller } from "../access/caller.js";
import { needsOfLeg, needsToSend, toSend } from "../access/need.js";
import { CleaningService } from "../gen/hopmq/v1/cleaning_pb.js";
import type {
  CleaningSchema,
  ImportMessagesRequest,
  MoveMessagesRequest,
  RemoveMessagesRequest,
  Selection as WireSelection,
} from "../gen/hopmq/v1/cleaning_pb.js";
import type { Delivery } from "../gen/hopmq/v1/messaging_pb.js";
import { parseAddress, parseQueueAddress, parseQueueReference } from "../model/address.js";
import { checkProperties, openBlock } from "../model/block.js";
import { formatTarget, isIntact, MAX_PATH_LENGTH, readHeader } from "../model/bundle.js";
import type { Target } from "../model/bundle.js";
import { demand, HopmqError } from "../model/errors.js";
import { Expression } from "../model/expression.js";
import { MAX_ATTEMPTS, MAX_BUNDLE_MESSAGES, MAX_PEEK, MAX_REASON_LENGTH } from "../model/limits.js";
import { DEAD_LETTERS, INVALID_MESSAGES, parseQueueName } from "../model/names.js";
import { isToken } from "../model/random.js";
import { plural, quote, withCommas } from "../model/text.js";
import { readFailure, readNumber, writeFailure } from "../model/wire.js";
import { Cleaner } from "../node/cleaning/cleaner.js";
import type { Selection } from "../node/cleaning/cleaner.js";
import { importMessages } from "../node/cleaning/import-messages.js";
import type { Imported } from "../node/cleaning/import-messages.js";
import { findQueue, nameHere } from "../node/manage-queues.js";
import { Move } from "../node/cleaning/move.js";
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

const IMPORT = administer<ImportMessagesRequest>(
  ({ queue, position, deliveries }) =>
    deliveries.length > 0 && `import into ${quote(queue)}, from message ${position + 1n} on`,
  (request, _caller, run) => {
    const queue = nameHere(run, parseQueueReference(request.queue));
    return isBin(queue) ? [] : [toSend({ queue, node: run.plan.node })];
  },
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
    door(
      method.importMessages,
      IMPORT,
      async (run, { queue, key, total, position, again, deliveries }, caller) => {
        demand(
          isToken(key) && deliveries.length <= MAX_BUNDLE_MESSAGES,
          "an import has no key, or brings too much",
        );
        const bundles = deliveries.map((delivery) => readImported(delivery, run));
        for (const bundle of bundles)
          clearImported(run, caller, bundle, isBin(parseQueueReference(queue).queue));
        const { name, done, invalid } = await importMessages(run, {
          queue: nameHere(run, parseQueueReference(queue)),
          key,
          total: readNumber(total),
          position: readNumber(position),
          again,
          bundles,
        });
        return { name, done: BigInt(done), invalid: BigInt(invalid) };
      },
    ),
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

function readImported({ bundle, attempt, deadLetter }: Delivery, { scope }: Run): Imported {
  const header = readHeader(bundle?.header, scope.clock.now());
  const block = bundle?.block ?? new Uint8Array();
  const messages = isIntact({ header, block }) ? openBlock({ header, block }) : undefined;
  demand(messages !== undefined, "a block does not match its header");
  const passed = header.path.length + (header.relay?.path.length ?? 0);
  demand(
    attempt <= MAX_ATTEMPTS && passed <= MAX_PATH_LENGTH,
    "a message has too many attempts, or too long a path",
  );
  for (const properties of messages.properties) checkProperties(properties);
  const reason = deadLetter && readFailure(deadLetter);
  return {
    header: {
      ...header,
      pass: undefined,
      keyed: messages.properties.some(({ orderKey }) => orderKey !== ""),
    },
    block,
    messages,
    attempt,
    deadLetter: reason && { code: reason.code, message: reason.message.slice(0, 2 * MAX_REASON_LENGTH) },
  };
}

function isBin(queue: string): boolean {
  return queue === DEAD_LETTERS || queue === INVALID_MESSAGES;
}

/** A file can say anything. Answers and reports would go where it says, and so would the retry of a dead letter. */
function clearImported(
  { plan }: Run,
  caller: Caller,
  { header, messages }: Imported,
  asDeadLetter: boolean,
): void {
  if (!plan.policy.restricts) return;
  const replyAddresses = new Set(
    [header.report, ...messages.properties].flatMap((each) => each?.replyTo || []),
  );
  for (const replyTo of replyAddresses) caller.demand(needsToSend(parseAddress(replyTo), header.origin));
  for (const leg of asDeadLetter ? header.legs.slice(0, 1) : []) {
    const node = leg.node === header.path.at(-1) ? plan.node : leg.node;
    caller.demand(needsOfLeg({ ...leg, node }, header.topics));
  }
}
