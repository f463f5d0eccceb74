import { ConfirmationService } from "../../gen/hopmq/v1/confirmation_pb.js";
import type { Balance, FlowBalance } from "../../gen/hopmq/v1/confirmation_pb.js";
import { formatAddress, parseQueueAddress } from "../../model/address.js";
import { HopmqError } from "../../model/errors.js";
import { FAN_OUT } from "../../model/names.js";
import { compareText } from "../../model/sorted.js";
import { plural, printable, someOf, withCommas } from "../../model/text.js";
import { readRanges } from "../../model/wire.js";
import { askNode, LONG_PATIENCE_MS } from "../ask-node.js";
import { formatCounts, readCounts } from "../counts.js";
import type { GlobalOptions } from "../options.js";
import { printResult, remark } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";
import { formatTable } from "../terminal/table.js";
import type { Column } from "../terminal/table.js";

interface ReconcileOptions extends GlobalOptions {
  readonly wait?: number;
}

interface Row {
  readonly origin: string;
  readonly lane: string;
  readonly answered: boolean;
  readonly accepted: number;
  readonly arrived: number;
  readonly onTheWay: number;
  readonly expired: number;
  readonly lost: number;
  /** By reason, the others that did not arrive. */
  readonly removed: Record<string, number>;
  readonly flows: readonly FlowRow[];
  readonly flowsLeftOut: number;
}

interface FlowRow {
  readonly run: string;
  readonly priority: number;
  readonly accepted: number;
  /** By fate, as in a row. */
  readonly numbers: Record<string, { first: number; last: number }[]>;
}

const WAIT_MS = 3000;

export async function reconcile(written: string, options: ReconcileOptions): Promise<void> {
  const request = { queue: formatAddress(parseQueueAddress(written)), waitMs: options.wait ?? WAIT_MS };
  const { name, balances } = await withProgress(
    () => "Asking the origins",
    () => askNode(options, ConfirmationService.method.reconcile, request, request.waitMs + LONG_PATIENCE_MS),
  );
  const rows = balances.map(readBalance).sort((a, b) => compareText(a.origin, b.origin));
  await printResult(options, rows, describe(name, rows));

  const silent = [...new Set(rows.flatMap(({ origin, answered }) => (answered ? [] : origin)))];
  if (silent.length > 0 && !options.json)
    remark(printable(`No answer from ${someOf(silent)}, where more may have been accepted.`));
  const lost = rows.reduce((sum, row) => sum + row.lost, 0);
  if (lost === 0) return;
  const remedy =
    "Salvage the disk that had them, or send them again. With keep_at_origin, origins do that by themselves.";
  throw new HopmqError("MESSAGES_LOST", `${name} has lost ${plural(lost, "message")}. ${remedy}`);
}

function readBalance({ origin, lane, answered, counts, flows, flowsLeftOut }: Balance): Row {
  const all = readCounts(counts);
  const { arrived = 0, "on-the-way": onTheWay = 0, expired = 0, lost = 0, ...removed } = all;
  const accepted = Object.values(all).reduce((sum, count) => sum + count, 0);
  const fates = { accepted, arrived, onTheWay, expired, lost, removed };
  return { origin, lane, answered, ...fates, flows: flows.map(readFlow), flowsLeftOut };
}

function readFlow({ run, priority, last, numbers }: FlowBalance): FlowRow {
  const fates = Object.entries(numbers).map(([fate, { ranges }]): [string, FlowRow["numbers"][string]] => [
    fate === "on-the-way" ? "onTheWay" : fate,
    readRanges(ranges).map(({ start, end }) => ({ first: start, last: end - 1 })),
  ]);
  return { run, priority, accepted: Number(last), numbers: Object.fromEntries(fates) };
}

function describe(name: string, all: readonly Row[]): string {
  const rows = all.filter(({ accepted }) => accepted > 0);
  if (rows.length === 0) return printable(`No other node is known to have sent to ${name}.`);
  const sourceOf = ({ origin, lane }: Row): string =>
    name.startsWith(`${lane}@`) ? origin : `${origin} (${lane === FAN_OUT ? "to any queue here" : lane})`;
  const figure = (title: string, count: (row: Row) => number): Column<Row> => ({
    title,
    text: (row) => withCommas(count(row)),
    align: "right",
  });
  const totals = formatTable(rows, [
    { title: "ORIGIN", text: sourceOf },
    figure("ACCEPTED", ({ accepted }) => accepted),
    figure("ARRIVED", ({ arrived }) => arrived),
    figure("ON THE WAY", ({ onTheWay }) => onTheWay),
    figure("EXPIRED", ({ expired }) => expired),
    { ...figure("LOST", ({ lost }) => lost), style: ({ lost }) => (lost > 0 ? "red" : undefined) },
    { title: "OTHERWISE", text: ({ removed }) => formatCounts(removed) },
  ]);
  const absent = rows.flatMap((row) =>
    row.flows.flatMap((flow) =>
      Object.entries(flow.numbers).flatMap(([fate, ranges]) =>
        fate === "arrived" ? [] : { row, flow, fate, ranges },
      ),
    ),
  );
  if (absent.length === 0) return totals;
  const details = formatTable(absent, [
    { title: "ORIGIN", text: ({ row }) => sourceOf(row) },
    { title: "RUN", text: ({ flow }) => flow.run },
    { title: "PRIORITY", text: ({ flow }) => String(flow.priority), align: "right" },
    { title: "FATE", text: ({ fate }) => (fate === "onTheWay" ? "on the way" : fate) },
    {
      title: "NUMBERS",
      text: ({ ranges }) =>
        ranges.map(({ first, last }) => (first === last ? first : `${first}-${last}`)).join(", "),
    },
  ]);
  return `${totals}\n\n${details}`;
}
