import type { Caller } from "../access/caller.js";
import { needsOfLeg, needsToSend, toSend } from "../access/need.js";
import { CleaningService } from "../gen/hopmq/v1/cleaning_pb.js";
import type { ImportMessagesRequest } from "../gen/hopmq/v1/cleaning_pb.js";
import type { Delivery } from "../gen/hopmq/v1/messaging_pb.js";
import { parseAddress, parseQueueReference } from "../model/address.js";
import { checkProperties, openBlock } from "../model/block.js";
import { isIntact, MAX_PATH_LENGTH, readHeader } from "../model/bundle.js";
import { demand } from "../model/errors.js";
import { MAX_ATTEMPTS, MAX_BUNDLE_MESSAGES, MAX_REASON_LENGTH } from "../model/limits.js";
import { isToken } from "../model/random.js";
import { quote } from "../model/text.js";
import { readFailure, readNumber } from "../model/wire.js";
import { importMessages } from "../node/cleaning/import-messages.js";
import type { Imported } from "../node/cleaning/import-messages.js";
import { nameHere } from "../node/manage-queues.js";
import type { Run } from "../node/run.js";
import type { Door } from "../transport/network.js";
import type { AdminDoor } from "./admin-door.js";
import { isBin } from "./cleaning-doors.js";
import { administer } from "./rule.js";

const IMPORT = administer<ImportMessagesRequest>(
  ({ queue, position, deliveries }) =>
    deliveries.length > 0 && `import into ${quote(queue)}, from message ${position + 1n} on`,
  (request, _caller, run) => {
    const queue = nameHere(run, parseQueueReference(request.queue));
    return isBin(queue) ? [] : [toSend({ queue, node: run.plan.node })];
  },
);

/** The door behind `hopmq queue import`. */
export function importDoor(door: AdminDoor): Door {
  return door(CleaningService.method.importMessages, IMPORT, async (run, request, caller) => {
    const { key, total, position, again, deliveries } = request;
    demand(
      isToken(key) && deliveries.length <= MAX_BUNDLE_MESSAGES,
      "an import has no key, or brings too much",
    );
    const queue = nameHere(run, parseQueueReference(request.queue));
    const bundles = deliveries.map((delivery) => readImported(delivery, run));
    for (const bundle of bundles) demandRights(run, caller, bundle, isBin(queue));
    const { name, done, invalid } = await importMessages(run, {
      queue,
      key,
      total: readNumber(total),
      position: readNumber(position),
      again,
      bundles,
    });
    return { name, done: BigInt(done), invalid: BigInt(invalid) };
  });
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

/** A file can say anything. Answers and reports would go where it says, and so would the retry of a dead letter. */
function demandRights(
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
