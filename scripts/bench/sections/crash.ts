import { setTimeout as sleep } from "node:timers/promises";
import { KiB } from "../../../src/model/units.js";
import { atMost, inTurn, timed } from "../figures.js";
import type { Section } from "../figures.js";
import { Traffic } from "../traffic.js";

/** Nothing has arrived for this long, so the last node has nothing left. */
const QUIET_MS = 500;

/** The middle node is killed while messages pass through it, and started again. */
export const crash: Section = async (stage, brokers) => {
  const kills = stage.quick ? 1 : 3;
  const share = Math.floor(stage.scaled(50_000) / (kills + 1));
  const results = await inTurn(stage, brokers, async (broker) => {
    const traffic = new Traffic(KiB);
    const { servers, send } = await broker.startChain(traffic.check);
    const [, middle] = servers;
    await traffic.carry(send, 1);
    let resumeMs = 0;
    for (let kill = 0; kill < kills; kill++) {
      await traffic.send(send, share);
      await middle.stop("SIGKILL");
      await traffic.send(send, Math.ceil(share / kills));
      await quiet(traffic);
      const resumed = () => Promise.all([middle.start(), traffic.arrival(traffic.arrived + 1)]);
      resumeMs = Math.max(resumeMs, await timed(resumed));
    }
    await traffic.arrival();
    await quiet(traffic);
    if (broker.name === "hopmq") traffic.audit();
    return { lost: traffic.sent - traffic.arrived, doubled: traffic.doubled, resumeMs };
  });
  return [
    { measure: "Crashes: lost", values: results.map(({ lost }) => lost), unit: "count", target: atMost(0) },
    {
      measure: "Crashes: doubled",
      values: results.map(({ doubled }) => doubled),
      unit: "count",
      target: atMost(0),
    },
    {
      measure: "Crashes: from restart to traffic, worst of three",
      values: results.map(({ resumeMs }) => resumeMs),
      unit: "milliseconds",
      target: atMost(2000),
    },
  ];
};

async function quiet(traffic: Traffic): Promise<void> {
  for (let before = -1; before !== traffic.arrived + traffic.doubled; await sleep(QUIET_MS)) {
    before = traffic.arrived + traffic.doubled;
  }
}
