import { accounted } from "./audits/accounted.js";
import { oneProvider } from "./audits/bound.js";
import { confirmed } from "./audits/confirmed.js";
import { crossings } from "./audits/crossings.js";
import { failovers } from "./audits/failovers.js";
import { leftovers, logs, stores } from "./audits/health.js";
import { oneEnd } from "./audits/letters.js";
import { logbooks } from "./audits/logbooks.js";
import { once } from "./audits/once.js";
import { order } from "./audits/order.js";
import { published } from "./audits/published.js";
import { strict } from "./audits/strict.js";
import { subscribed } from "./audits/subscribed.js";
import { unrefused } from "./audits/unrefused.js";
import { worked } from "./audits/worked.js";
import { punctual, scheduled } from "./audits/timed.js";
import { courier } from "./faults/courier.js";
import { allOrNothing } from "./audits/transactions.js";
import { destruction } from "./faults/destruction.js";
import { failedWrite, forgetfulSubscriber, fullDisk, restore, wipe } from "./faults/disks.js";
import { blackHole, cut, slowLine } from "./faults/lines.js";
import { cleanStop, clockStep, crash, crashOwingReports, powerLoss, reroute } from "./faults/machines.js";
import { flapping, longOutage } from "./faults/outages.js";
import { reload } from "./faults/reloads.js";
import { stranding } from "./faults/stranding.js";
import type { Audit, Fault, Workload } from "./simulation.js";
import { bound } from "./workloads/bound.js";
import { deadLetters } from "./workloads/consumers.js";
import { fanOut } from "./workloads/fan-out.js";
import { kept } from "./workloads/kept.js";
import { letters } from "./workloads/letters.js";
import { large } from "./workloads/large.js";
import { messages } from "./workloads/messages.js";
import { operator } from "./workloads/operator.js";
import { steady } from "./workloads/steady.js";
import { workers } from "./workloads/workers.js";
import { timed } from "./workloads/timed.js";
import { transactions } from "./workloads/transactions.js";

// A feature joins the simulator here, and gives its settings a chance in draw-network.ts.

export const WORKLOADS = {
  messages,
  large,
  workers,
  fanOut,
  bound,
  timed,
  deadLetters,
  letters,
  operator,
  steady,
  kept,
  transactions,
} satisfies Record<string, Workload>;

/** A seed runs one of these. */
export const MIXES: (keyof typeof WORKLOADS)[][] = [
  ["messages", "deadLetters", "operator", "steady"],
  ["fanOut", "deadLetters", "operator", "steady"],
  ["messages", "fanOut", "deadLetters", "operator", "steady"],
  ["bound", "operator"],
  ["large", "deadLetters", "operator", "steady"],
  ["letters"],
  ["workers"],
  ["timed"],
  ["kept", "operator"],
  ["transactions"],
];

/** Each with the share of seeds that have it. Most seeds keep their disks, so that nothing at all is excused. */
export const FAULTS: Record<string, [Fault, share: number]> = {
  cut: [cut, 0.5],
  blackHole: [blackHole, 0.5],
  slowLine: [slowLine, 0.3],
  flapping: [flapping, 0.5],
  longOutage: [longOutage, 0.5],
  stranding: [stranding, 0.6],
  crash: [crash, 0.4],
  crashOwingReports: [crashOwingReports, 0.5],
  powerLoss: [powerLoss, 0.4],
  cleanStop: [cleanStop, 0.25],
  reload: [reload, 0.4],
  clockStep: [clockStep, 0.2],
  reroute: [reroute, 0.7],
  failedWrite: [failedWrite, 0.3],
  fullDisk: [fullDisk, 0.25],
  courier: [courier, 0.25],
  wipe: [wipe, 0.12],
  restore: [restore, 0.15],
  destruction: [destruction, 0.8],
  forgetfulSubscriber: [forgetfulSubscriber, 0.25],
};

export const AUDITS: Audit[] = [
  logs,
  unrefused,
  accounted,
  published,
  subscribed,
  oneProvider,
  punctual,
  scheduled,
  oneEnd,
  allOrNothing,
  worked,
  once,
  order,
  strict,
  confirmed,
  crossings,
  failovers,
  stores,
  leftovers,
  logbooks,
];
