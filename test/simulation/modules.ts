import { accounted } from "./audits/accounted.js";
import { logs, stores } from "./audits/health.js";
import { once } from "./audits/once.js";
import { order } from "./audits/order.js";
import { failedWrite, fullDisk, restore, wipe } from "./faults/disks.js";
import { blackHole, cut, slowLine } from "./faults/lines.js";
import { cleanStop, clockStep, crash, powerLoss, reroute } from "./faults/machines.js";
import type { Audit, Fault, Workload } from "./simulation.js";
import { messages } from "./workloads/messages.js";
import { operator } from "./workloads/operator.js";

// A feature joins the simulator here, and gives its settings a chance in draw-network.ts.

export const WORKLOADS: Record<string, Workload> = { messages, operator };

/** Each with the share of seeds that have it. Most seeds keep their disks, so that nothing at all is excused. */
export const FAULTS: Record<string, [Fault, share: number]> = {
  cut: [cut, 0.5],
  blackHole: [blackHole, 0.5],
  slowLine: [slowLine, 0.3],
  crash: [crash, 0.4],
  powerLoss: [powerLoss, 0.4],
  cleanStop: [cleanStop, 0.25],
  clockStep: [clockStep, 0.2],
  reroute: [reroute, 0.7],
  failedWrite: [failedWrite, 0.3],
  fullDisk: [fullDisk, 0.25],
  wipe: [wipe, 0.12],
  restore: [restore, 0.15],
};

export const AUDITS: Audit[] = [logs, accounted, once, order, stores];
