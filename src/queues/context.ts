import type { Clock } from "../model/clock.js";
import type { Blocks } from "../store/blocks.js";
import type { Committer } from "../store/committer.js";
import type { DamageLog } from "../store/damage-log.js";
import type { Staging } from "../store/staging.js";
import type { Totals } from "../store/totals.js";
import type { Expiry } from "./expiry.js";
import type { Latest } from "./latest.js";
import type { Logbook } from "./logbook.js";
import type { Passing } from "./passing.js";
import type { Pauses } from "./pauses.js";
import type { Reports } from "./reports.js";
import type { Windows } from "./windows.js";

/** What all the queues of one node share. */
export interface QueueContext {
  readonly node: string;
  readonly clock: Clock;
  readonly committer: Committer;
  readonly totals: Totals;
  readonly blocks: Blocks;
  readonly staging: Staging;
  readonly damage: DamageLog;
  readonly windows: Windows;
  readonly pauses: Pauses;
  readonly latest: Latest;
  readonly expiry: Expiry;
  readonly reports: Reports;
  readonly logbook: Logbook;
  readonly passing: Passing;
}
