import { withCommas } from "../../src/model/text.js";
import { MiB } from "../../src/model/units.js";
import type { Broker } from "./broker.js";
import type { Stage } from "./stage.js";

/** One row of the results. */
export interface Figure {
  readonly measure: string;
  /** hopmq's value, then the rival's if it ran. */
  readonly values: readonly number[];
  readonly unit: Unit;
  readonly target?: Target;
}

/** A bound on hopmq's value or, with `ratio`, on that divided by the rival's. */
export interface Target {
  readonly bound: "at least" | "at most";
  readonly value: number;
  readonly ratio?: boolean;
}

/** Throws if what arrived is not what was sent. `brokers` begins with hopmq. */
export type Section = (stage: Stage, brokers: readonly Broker[]) => Promise<Figure[]>;

const UNITS = {
  count: (value: number) => withCommas(value),
  perSecond: (value: number) => `${withCommas(Number(value.toPrecision(3)))}/s`,
  microseconds: (value: number) => `${value.toFixed(1)} µs`,
  milliseconds: (value: number) =>
    value < 100 ? `${value.toFixed(1)} ms` : `${(value / 1000).toFixed(2)} s`,
  bytes: (value: number) => `${Math.round(value / MiB)} MiB`,
  fewBytes: (value: number) => `${withCommas(Math.round(value))} B`,
  bytesPerSecond: (value: number) => `${(value / MiB).toFixed(1)} MiB/s`,
  times: (value: number) => `${value.toFixed(2)}×`,
};

type Unit = keyof typeof UNITS;

export const atLeast = (value: number): Target => ({ bound: "at least", value });
export const atMost = (value: number): Target => ({ bound: "at most", value });

/** Undefined if there is no target, or no rival to judge it by. */
export function isMet({ values, target }: Figure): boolean | undefined {
  if (!target || (target.ratio && values.length < 2)) return undefined;
  const value = target.ratio ? values[0]! / values[1]! : values[0]!;
  return target.bound === "at least" ? value >= target.value : value <= target.value;
}

/** A Markdown table, as it stands in docs/performance.md. */
export function formatFigures(figures: readonly Figure[]): string {
  const rows = [["Measure", "hopmq", "NATS", "Ratio", "Target", "Met"], ...figures.map(cellsOf)];
  const widths = rows[0]!.map((_, column) => Math.max(...rows.map((row) => row[column]!.length)));
  rows.splice(
    1,
    0,
    widths.map((width) => "-".repeat(width)),
  );
  return rows
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column]!)).join(" | ")} |`)
    .join("\n");
}

function cellsOf(figure: Figure): string[] {
  const { measure, values, unit, target } = figure;
  const [ours = NaN, theirs] = values;
  const met = isMet(figure);
  return [
    measure,
    UNITS[unit](ours),
    theirs === undefined ? "" : UNITS[unit](theirs),
    theirs ? UNITS.times(ours / theirs) : "",
    target ? `${target.bound} ${UNITS[target.ratio ? "times" : unit](target.value)}` : "",
    met === undefined ? "" : met ? "yes" : "NO",
  ];
}

export function percentile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1]!;
}

export function median(values: readonly number[]): number {
  return percentile(values, 0.5);
}

export function perSecond(count: number, elapsedMs: number): number {
  return (count * 1000) / elapsedMs;
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

/** Measures one broker at a time, with nothing else running. */
export async function inTurn<Result>(
  stage: Stage,
  brokers: readonly Broker[],
  measure: (broker: Broker) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (const broker of brokers) {
    results.push(await measure(broker));
    await stage.clear();
  }
  return results;
}
