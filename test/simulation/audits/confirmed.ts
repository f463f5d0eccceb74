import { LedgerRecordSchema } from "../../../src/gen/hopmq/store/v1/records_pb.js";
import type { Range } from "../../../src/gen/hopmq/v1/bundle_pb.js";
import { flowName, flowOf } from "../../../src/model/flow.js";
import type { Flow } from "../../../src/model/flow.js";
import { readEntry } from "../../../src/queues/entry.js";
import { PREFIX } from "../../../src/store/keys.js";
import { decodeRecord } from "../../../src/store/record.js";
import type { Consignment } from "../consignments.js";
import { isKeptCopy } from "../inventory.js";
import type { Audit, Simulation } from "../simulation.js";
import type { Line } from "../world.js";

/** Every loss is in its destination's ledger by its number, nothing that was kept is lost, and repeats are marked. */
export const confirmed: Audit = (simulation) => {
  const { consignments, replacements } = simulation.history;
  const flaw = unaccounted(simulation, "all");
  if (flaw) simulation.violation("lost", flaw);
  for (const [name, count] of consignments.firstDeliveries) {
    if (count > 1 && !replacements.some(({ node }) => name.endsWith(` ${node}`)))
      simulation.violation("doubled", `${name} was delivered ${count} times, and not as a repeat.`);
  }
};

/** The first message that has not been delivered, and of which the ledger does not rightly say why. */
export function unaccounted(simulation: Simulation, which: "kept" | "all"): string | undefined {
  const { consignments, replacements } = simulation.history;
  for (const consignment of consignments.accepted) {
    const { id, origin, node, sentAtMs } = consignment;
    if (consignments.firstDeliveries.has(`${id} ${node}`)) continue;
    const isForgotten = replacements.some(
      (replaced) => replaced.node === origin && sentAtMs <= replaced.atMs,
    );
    const madeWay = simulation.lines.some(({ host, text }) => host === origin && text.includes("lets go of"));
    const isKept = consignment.isKept && !isForgotten && !madeWay;
    const fate = which === "kept" && !isKept ? undefined : fateOf(simulation, consignment);
    if (
      fate === "arrived" ||
      fate === "missing" ||
      (fate === "unknown" && !isForgotten) ||
      (fate === "lost" && isKept)
    )
      return `${id} for ${node} is ${isKept ? "kept" : "not kept"} and was not delivered. By the ledger it is ${fate}.`;
  }
  return undefined;
}

/** An origin has called numbers lost. At that moment no disk may have them on their way. */
export function judgeVerdict(simulation: Simulation, line: Line): void {
  const { numbers, destination, ...fields } = line as Line & Flow & { numbers?: string; destination: string };
  const flow = { ...fields, node: destination };
  if (line.code !== "MESSAGES_LOST" || numbers === undefined) return;
  const ranges = numbers.split(", ").map((range) => range.split("-").map(Number));
  for (const { node, disk } of simulation.sites) {
    // A backup can bring them back while the search is under way.
    if (simulation.history.replacements.some((each) => each.node === node && each.backupAtMs !== undefined))
      continue;
    for (const [key, value] of disk.contents) {
      const entry = key.startsWith(PREFIX.entry) && !isKeptCopy(key) ? readEntry(key, value) : undefined;
      if (!entry || entry.deadLetter || node === flow.node) continue;
      const { header } = entry;
      const first =
        header.legs.find((leg) => flowName(flowOf(header, leg)) === flowName(flow))?.first ?? Infinity;
      if (ranges.some(([low = 0, high = low]) => first <= high && low < first + header.count))
        simulation.violation("slandered", `${line.text} But ${node} has ${key}.`);
    }
  }
}

/** Undefined if it never set out, so that only its origin knew its number. */
function fateOf({ wiretap, sites }: Simulation, { id, node }: Consignment): string | undefined {
  const numbered = wiretap.numberOf(id, node);
  if (!numbered) return undefined;
  const key = PREFIX.ledger + numbered.flow;
  const value = sites.find((site) => site.node === node)?.disk.contents.get(key);
  const record = value && decodeRecord(key, LedgerRecordSchema, value);
  const isIn = (ranges: readonly Range[]) =>
    ranges.some(({ start, end }) => start <= numbered.number && numbered.number < end);
  if (!record) return "unknown";
  if (isIn(record.numbers)) return record.voided.find(({ numbers }) => isIn(numbers))?.reason ?? "arrived";
  if (isIn(record.lost)) return "lost";
  if (isIn(record.accounted)) return "deadlettered";
  return numbered.number <= Math.max(Number(record.stated), Number(record.numbers.at(-1)?.end ?? 0) - 1)
    ? "missing"
    : "unknown";
}
