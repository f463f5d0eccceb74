import { TransactionService } from "../../gen/hopmq/v1/transaction_pb.js";
import { HopmqError } from "../../model/errors.js";
import { MAX_GROUP_TRANSACTIONS } from "../../model/limits.js";
import { parseName } from "../../model/names.js";
import { readPrepared } from "../../model/summaries.js";
import type { PreparedRow } from "../../model/summaries.js";
import { plural, printable, withCommas } from "../../model/text.js";
import { parsePreparedId, writeAnswer } from "../../model/transaction.js";
import type { Decision } from "../../model/transaction.js";
import { formatDuration } from "../../model/units.js";
import { readFailure } from "../../model/wire.js";
import { askNode } from "../ask-node.js";
import type { ConfirmOptions, GlobalOptions } from "../options.js";
import { confirm, isAttended } from "../terminal/confirm.js";
import { printResult, remark } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";

interface ListOptions extends GlobalOptions {
  readonly parked?: boolean;
  readonly producer?: string;
}

interface Result {
  readonly id: string;
  readonly changed: boolean;
  readonly refusal: HopmqError | null;
}

const { listPrepared, decidePrepared } = TransactionService.method;

const VERBS = { commit: ["commit", "Committed"], rollback: ["roll back", "Rolled back"] } as const;

export async function list(options: ListOptions): Promise<void> {
  const producer = options.producer === undefined ? undefined : parseName(options.producer, "producer");
  const rows: PreparedRow[] = [];
  let cursor = 0n;
  do {
    const page = await askNode(options, listPrepared, { cursor, producer, parkedOnly: options.parked });
    rows.push(...page.transactions.map(readPrepared));
    ({ cursor } = page);
  } while (cursor !== 0n);
  const none = `This node has no ${options.parked ? "parked" : "undecided"} transactions${producer ? ` of ${producer}` : ""}.`;
  await printResult(options, rows, options.json || rows.length === 0 ? none : tableOf(rows));
}

export function commit(ids: readonly string[], options: ConfirmOptions): Promise<void> {
  return decide("commit", ids, options);
}

export function rollback(ids: readonly string[], options: ConfirmOptions): Promise<void> {
  return decide("rollback", ids, options);
}

/** Decides all that it can, and then fails if it could not decide one. */
async function decide(
  decision: Decision,
  written: readonly string[],
  options: ConfirmOptions,
): Promise<void> {
  const ids = [...new Set(written)];
  for (const id of ids) parsePreparedId(id);
  const [present, past] = VERBS[decision];
  const dryRun = options.dryRun === true;
  const countOf = (results: readonly Result[]): number => results.filter(({ changed }) => changed).length;
  if (!dryRun && !options.yes && (decision === "rollback" || isAttended())) {
    const count = countOf(await ask(options, decision, ids, true));
    if (count > 0) await confirm(`${present} ${plural(count, "transaction")}`);
  }

  const results = await ask(options, decision, ids, dryRun);
  const repeated = results.filter(({ changed, refusal }) => !changed && !refusal).length;
  const summary =
    `${dryRun ? `Would ${present}` : past} ${plural(countOf(results), "transaction")}.` +
    (repeated > 0 ? ` ${withCommas(repeated)} had been ${past.toLowerCase()} before.` : "");
  await printResult(options, results, summary);
  const faults = results.flatMap(({ id, refusal }) =>
    refusal ? new HopmqError(refusal.code, `${id}: ${refusal.message}`) : [],
  );
  const last = faults.pop();
  if (!options.json) for (const { message } of faults) remark(printable(message));
  if (last) throw last;
}

async function ask(
  options: GlobalOptions,
  decision: Decision,
  ids: string[],
  dryRun: boolean,
): Promise<Result[]> {
  const results: Result[] = [];
  for (let start = 0; start < ids.length; start += MAX_GROUP_TRANSACTIONS) {
    const some = ids.slice(start, start + MAX_GROUP_TRANSACTIONS);
    const decisions = { ids: some, decisions: some.map(() => writeAnswer(decision)) };
    const { rulings } = await askNode(options, decidePrepared, { decisions, dryRun });
    for (const [index, { changed, refusal }] of rulings.entries())
      results.push({ id: some[index] ?? "", changed, refusal: refusal ? readFailure(refusal) : null });
  }
  return results;
}

function tableOf(rows: readonly PreparedRow[]): string {
  const next = ({ nextCheckMs: ms }: PreparedRow): string =>
    ms === null ? "parked" : ms === 0 ? "due" : `in ${formatDuration(Math.ceil(ms / 1000) * 1000)}`;
  return formatTable(rows, [
    { title: "ID", text: ({ id }) => id },
    { title: "PRODUCER", text: ({ producer }) => producer },
    { title: "PREPARED", text: ({ preparedAt }) => preparedAt.replace(/\.\d+Z$/, "Z") },
    { title: "CHECKS", text: ({ checks }) => String(checks) },
    { title: "NEXT CHECK", text: next, style: ({ state }) => (state === "parked" ? "yellow" : undefined) },
    { title: "MESSAGES", text: ({ messages }) => withCommas(messages) },
    { title: "TO", text: ({ addresses }) => addresses.join(" ") },
  ]);
}
