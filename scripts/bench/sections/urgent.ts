import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { KiB } from "../../../src/model/units.js";
import { atMost } from "../figures.js";
import type { Section } from "../figures.js";
import { consume, senderTo, startSites } from "../hopmq.js";
import { Traffic } from "../traffic.js";

const LINE = { bytesPerSecond: 1_000_000 / 8, delayMs: 25 };

/** Messages of priority 9, on a link of 1 Mbit/s that a backlog keeps full. */
export const urgent: Section = async (stage) => {
  const { sites, proxies } = await startSites(stage, ["store", "hq"], { shape: LINE });
  const [store, hq] = sites;
  const bulk = new Traffic(KiB);
  const alarms = new Traffic(100);
  await Promise.all([consume(hq, "logs", bulk.check), consume(hq, "alarms", alarms.check)]);
  const sendAlarm = await senderTo(store, "alarms@hq", { priority: 9 });
  await alarms.carry(sendAlarm, 1);
  await bulk.send(await senderTo(store, "logs@hq"), 10_000);

  const times: number[] = [];
  while (times.length < (stage.quick ? 1 : 10)) {
    await sleep(500);
    times.push(await alarms.carry(sendAlarm, 1));
  }
  assert(bulk.arrived < bulk.sent, "The backlog was gone before the last urgent message was sent.");
  proxies[0]!.shape({});
  await bulk.arrival();
  bulk.audit();
  return [
    {
      measure: "1 Mbit/s with a backlog: priority 9, worst of ten",
      values: [Math.max(...times)],
      unit: "milliseconds",
      target: atMost(1000),
    },
  ];
};
