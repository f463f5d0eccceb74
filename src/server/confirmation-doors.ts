import type { MessageInitShape } from "@bufbuild/protobuf";
import { toSend } from "../access/need.js";
import { ConfirmationService } from "../gen/hopmq/v1/confirmation_pb.js";
import type { BalanceSchema, ReplayRequest } from "../gen/hopmq/v1/confirmation_pb.js";
import { parseQueueAddress } from "../model/address.js";
import { formatTarget } from "../model/bundle.js";
import type { Target } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import { MAX_CALL_WAIT_MS, MAX_SIGNAL_ITEMS } from "../model/limits.js";
import { FAN_OUT, isBoundAddress } from "../model/names.js";
import { readReplayOrder } from "../model/signal.js";
import { quote } from "../model/text.js";
import { writeRanges } from "../model/wire.js";
import type { Balance } from "../node/confirmation/reconcile.js";
import { findQueue, nameHere } from "../node/manage-queues.js";
import type { Run } from "../node/run.js";
import type { Door } from "../transport/network.js";
import type { AdminDoor } from "./admin-door.js";
import { checkWait } from "./check-wait.js";
import { administer, LOOK } from "./rule.js";

const REPLAY = administer<ReplayRequest>(
  ({ queue, order }) => !order?.dryRun && `replay ${quote(queue)}`,
  ({ queue }, _caller, run) => [toSend(targetOf(run, queue))],
);

export function confirmationDoors(door: AdminDoor): Door[] {
  const { method } = ConfirmationService;
  return [
    door(method.reconcile, LOOK, async (run, request) => {
      const queue = nameHere(run, parseQueueAddress(request.queue));
      const lanes = [queue, FAN_OUT, ...addressesOf(run, queue)].slice(0, MAX_SIGNAL_ITEMS);
      const balances = await run.confirmation.reconcile(lanes, checkWait(request.waitMs, MAX_CALL_WAIT_MS));
      // A queue that is created by its first message does not exist while that is on the way.
      if (!balances.some(({ lane, counts }) => lane === queue && counts.size > 0)) findQueue(run, queue);
      return { name: formatTarget({ queue, node: run.plan.node }), balances: balances.map(writeBalance) };
    }),
    door(method.replay, REPLAY, async (run, { queue, order, waitMs }) => {
      const target = targetOf(run, queue);
      const name = formatTarget(target);
      if (run.plan.topology.nodes.get(target.node)?.queues.get(target.queue)?.keepAtOriginMs === undefined) {
        const cause = `The topology of ${run.plan.node} gives ${name} no keep_at_origin, so there is nothing to replay`;
        throw new HopmqError("NOT_FOUND", `${cause}. Check the name of the queue and of its node.`);
      }
      const { replayed, silent } = await run.confirmation.replay(
        target,
        readReplayOrder(order),
        checkWait(waitMs, MAX_CALL_WAIT_MS),
      );
      return { name, replayed: writeCounts(replayed), silent };
    }),
  ];
}

function targetOf({ plan }: Run, written: string): Target {
  const { queue, node = plan.node } = parseQueueAddress(written);
  return { queue, node };
}

/** The services and names that lead to a queue. Each has a lane of its own. */
function addressesOf({ interest }: Run, queue: string): string[] {
  return [...interest.local].flatMap((binding) =>
    binding.queue === queue && isBoundAddress(binding.address) ? binding.address : [],
  );
}

function writeBalance(balance: Balance & { answered: boolean }): MessageInitShape<typeof BalanceSchema> {
  const flows = balance.flows.map(({ flow: { run, priority }, last, numbers }) => ({
    run,
    priority,
    last: BigInt(last),
    numbers: Object.fromEntries(
      Array.from(numbers, ([fate, ranges]) => [fate, { ranges: writeRanges(ranges) }]),
    ),
  }));
  return { ...balance, counts: writeCounts(balance.counts), flows };
}

function writeCounts(counts: ReadonlyMap<string, number>): Record<string, bigint> {
  return Object.fromEntries(Array.from(counts, ([name, count]) => [name, BigInt(count)]));
}
