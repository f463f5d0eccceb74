import type { Rival } from "./broker.js";
import { formatValue } from "./figures.js";
import type { Figure, Target, Unit } from "./figures.js";

const BESIDE_RIVALS = ["Measure", "hopmq", "Rival", "Its figure", "Ratio", "Target", "Met"];
const ALONE = ["Measure", "hopmq", "Target", "Met"];
const MISSED = "NO";

/** One measure, as the page prints it for each broker. */
export interface Comparison {
  readonly measure: string;
  readonly cells: { readonly broker: string; readonly text: string }[];
}

/** Markdown tables as they stand in docs/performance.md: one with a line for each rival, and one of hopmq alone. */
export function tabulate(figures: readonly Figure[], rivals: readonly Rival[]) {
  const compared = figures.flatMap((figure) => (figure.values.length > 1 ? linesBeside(rivals, figure) : []));
  const alone = figures.filter(({ values }) => values.length === 1).map(lineAlone);
  const tables = [formatTable(BESIDE_RIVALS, compared), formatTable(ALONE, alone)];
  return {
    text: tables.filter((table) => table !== "").join("\n\n"),
    allMet: [...compared, ...alone].every((line) => line.at(-1) !== MISSED),
  };
}

/** Reads back every table of rivals in a page. */
export function readComparisons(page: string): Comparison[] {
  const comparisons: Comparison[] = [];
  for (const block of page.split("\n\n")) {
    const [header, , ...lines] = block.trim().split("\n").map(cellsOf);
    if (header?.join() !== BESIDE_RIVALS.join()) continue;
    for (const [measure, ours = "", broker = "", text = ""] of lines) {
      if (measure) comparisons.push({ measure, cells: [{ broker: "hopmq", text: ours }] });
      comparisons.at(-1)?.cells.push({ broker, text });
    }
  }
  return comparisons;
}

function linesBeside(rivals: readonly Rival[], figure: Figure): string[][] {
  const { measure, values, unit, target, against } = figure;
  const ours = values[0]!;
  return rivals.map((rival, index) => {
    const theirs = values[index + 1]!;
    const isFirst = index === 0;
    const ratio = ours / theirs;
    return [
      ...(isFirst ? [measure, formatValue(ours, unit)] : ["", ""]),
      rival,
      formatValue(theirs, unit),
      theirs ? formatValue(ratio, "times") : "",
      ...(target && isFirst ? verdict(ours, unit, target) : verdict(ratio, "times", against?.[rival])),
    ];
  });
}

function lineAlone({ measure, values: [value = NaN], unit, target }: Figure): string[] {
  return [measure, formatValue(value, unit), ...verdict(value, unit, target)];
}

function verdict(value: number, unit: Unit, target: Target | undefined): [target: string, met: string] {
  if (!target) return ["", ""];
  const isMet = target.bound === "at least" ? value >= target.value : value <= target.value;
  return [`${target.bound} ${formatValue(target.value, unit)}`, isMet ? "yes" : MISSED];
}

function formatTable(header: readonly string[], lines: readonly string[][]): string {
  if (lines.length === 0) return "";
  const widths = header.map((_, column) =>
    Math.max(...[header, ...lines].map((line) => line[column]!.length)),
  );
  return [header, widths.map((width) => "-".repeat(width)), ...lines]
    .map((line) => `| ${line.map((cell, column) => cell.padEnd(widths[column]!)).join(" | ")} |`)
    .join("\n");
}

function cellsOf(line: string): string[] {
  return line
    .split("|")
    .slice(1, -1)
    .map((cell) => cell.trim());
}
