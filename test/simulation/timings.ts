import type { ReportEvent } from "../../src/client/index.js";
import type { Send } from "./history.js";

/** Every node has these. What expires in the first is dropped. */
export const TIMED_QUEUES = { t: {}, aging: { on_expiry: "dead-letter", max_age: "4s" } };

export interface TimedSend extends Send {
  readonly delayMs: number | undefined;
  readonly ttlMs: number | undefined;
}

/** The body of a delivery report. */
export interface Report {
  readonly event: ReportEvent;
  readonly id: string;
  readonly node: string;
  readonly queue: string;
}

/** What the timed workload did and saw. A message that is delivered twice has one id, and so is here once. */
export class Timings {
  readonly sends: TimedSend[] = [];
  readonly reports = new Map<string, Report>();
  /** The due time that each scheduled message was for. */
  readonly ticks = new Map<string, number>();
}
