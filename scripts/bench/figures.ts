import { withCommas } from "../../src/model/text.js";
import { MiB } from "../../src/model/units.js";
import type { Broker, Rival } from "./broker.js";
import type { Stage } from "./stage.js";

/** One row of the results. */
export interface Figure {
  readonly measure: string;
  /** hopmq's value, then that of each rival that ran, in the order of the brokers. */
  readonly values: readonly number[];
  readonly unit: Unit;
  /** A bound on hopmq's value. A figure has this or `against`, not both. */
  readonly target?: Target;
  /** Bounds on hopmq's value divided by a rival's. */
  readonly against?: Partial<Record<Rival, Target>>;
}

export interface Target {
  readonly bound: "at least" | "at most";
  readonly value: number;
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

export type Unit = keyof typeof UNITS;

export const atLeast = (value: number): Target => ({ bound: "at least", value });
export const atMost = (value: number): Target => ({ bound: "at most", value });

export function formatValue(value: number, unit: Unit): string {
  return UNITS[unit](value);
}

/** A row for hopmq's value as a multiple of another of its own. */
export function ratioFigure(measure: string, ratio: number, target: Target): Figure {
  return { measure, values: [ratio], unit: "times", target };
}

export function percentile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1]!;
}

export function median(values: readonly number[]): number {
  return percentile(values, 0.5);
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function mean(values: readonly number[]): number {
  return sum(values) / values.length;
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
