import { LedgerRecordSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import { formatTarget } from "../../model/bundle.js";
import { HopmqError } from "../../model/errors.js";
import { DEAD_LETTERED, parseFlowName } from "../../model/flow.js";
import type { Flow } from "../../model/flow.js";
import { without } from "../../model/ranges.js";
import type { Ranges } from "../../model/ranges.js";
import { deadLetteredOf, lastOf, missingOf, readAccount } from "../../queues/ledger/account.js";
import type { Account } from "../../queues/ledger/account.js";
import { PREFIX } from "../../store/keys.js";
import { decodeRecord } from "../../store/record.js";
import type { Store } from "../../store/store.js";

/** What one origin has sent down one lane. confirmation.proto describes each field. */
export interface Balance {
  readonly origin: string;
  readonly lane: string;
  readonly counts: Map<string, number>;
  readonly flows: FlowBalance[];
  flowsLeftOut: number;
}

interface FlowBalance {
  readonly flow: Flow;
  readonly last: number;
  readonly numbers: ReadonlyMap<string, Ranges>;
}

/** The ranges that are listed of flows that are complete, and as many again of those that are not. */
const MAX_RANGES = 50_000;
/** What a flow takes beside its ranges. */
const RANGES_PER_FLOW = 8;

/** Adds up the ledger of some of a node's lanes. `incomplete` is shown each flow of which something is on the way. */
export async function readBalances(
  store: Store,
  node: string,
  lanes: readonly string[],
  incomplete: (flow: Flow, account: Account) => void,
): Promise<Balance[]> {
  const balances = new Map<string, Balance>();
  const room = { complete: MAX_RANGES, troubled: MAX_RANGES };
  for (const lane of lanes) {
    for await (const [key, value] of store.scan(`${PREFIX.ledger}${formatTarget({ queue: lane, node })}/`)) {
      const record = decodeRecord(key, LedgerRecordSchema, value);
      if (!record)
        throw new HopmqError("STORE_DAMAGED", `The record ${key} is damaged, so the ledger proves nothing.`);
      const [flow, account] = [parseFlowName(key.slice(PREFIX.ledger.length)), readAccount(record)];
      const { counts, numbers } = fatesOf(account);
      const name = `${flow.origin} ${lane}`;
      const balance = balances.get(name) ?? emptyBalance(flow.origin, lane);
      balances.set(name, balance);
      for (const [fate, count] of counts) balance.counts.set(fate, (balance.counts.get(fate) ?? 0) + count);
      if (numbers.has("on-the-way")) incomplete(flow, account);

      const kind = numbers.has("on-the-way") || numbers.has("lost") ? "troubled" : "complete";
      const weight = [...numbers.values()].reduce((sum, { pieces }) => sum + pieces, RANGES_PER_FLOW);
      if (weight > room[kind]) {
        balance.flowsLeftOut++;
        continue;
      }
      room[kind] -= weight;
      balance.flows.push({ flow, last: lastOf(account), numbers });
    }
  }
  return [...balances.values()];
}

export function emptyBalance(origin: string, lane: string): Balance {
  return { origin, lane, counts: new Map(), flows: [], flowsLeftOut: 0 };
}

/** Counts are exact. The numbers of those that arrived are left out once the voids are too scattered to be listed. */
function fatesOf(account: Account): { counts: Map<string, number>; numbers: Map<string, Ranges> } {
  const voided = [...account.voided.values()];
  const arrived = without(account.numbers, ...voided.map(({ numbers }) => numbers));
  const open = [
    ["on-the-way", missingOf(account)],
    ["lost", account.lost],
    [DEAD_LETTERED, deadLetteredOf(account)],
  ] as const;
  const arrivals = voided.reduce((left, { count }) => left - count, account.numbers.size);
  const fates = [
    ...Array.from(account.voided, ([fate, { count, numbers }]) => ({ fate, count, numbers })),
    { fate: "arrived", count: arrivals, numbers: arrived.size === arrivals ? arrived : undefined },
    ...open.map(([fate, numbers]) => ({ fate, count: numbers.size, numbers })),
  ].filter(({ count }) => count > 0);
  return {
    counts: new Map(fates.map(({ fate, count }) => [fate, count])),
    numbers: new Map(fates.flatMap(({ fate, numbers }) => (numbers ? [[fate, numbers] as const] : []))),
  };
}
