import { setTimeout as sleep } from "node:timers/promises";
import { formatSize, KiB, MiB } from "../../../src/model/units.js";
import { atMost, median, perSecond, timed } from "../figures.js";
import type { Section } from "../figures.js";
import { consume, senderTo, startChain, storeBytes } from "../hopmq.js";
import type { Site } from "../hopmq.js";
import { peakMemory } from "../server.js";
import type { Stage } from "../stage.js";
import { Traffic } from "../traffic.js";
import type { Send } from "../traffic.js";

const DRAINED_BYTES = 16 * MiB;
const HAND_BACK_MS = 60_000;

/** A long outage: the link is cut, the node is killed, and then the neighbour connects but stops reading. */
export const million: Section = async (stage) => {
  const count = stage.scaled(1_000_000);
  const traffic = new Traffic(KiB);
  const { sites, servers, ...chain } = await startChain(stage, traffic.check);
  const [first, middle] = servers;
  let { send } = chain;

  let restartMs = NaN;
  let drainMs = NaN;
  const peaks = await peakMemory(servers, async () => {
    await middle.stop();
    await traffic.send(send, count);

    await first.stop("SIGKILL");
    restartMs = await timed(async () => {
      await first.start();
      send = await senderTo(sites[0], "orders@mq3");
      await traffic.send(send, 1);
    });

    await Promise.all([middle.start(), traffic.arrival(traffic.arrived + 1)]);
    middle.signal("SIGSTOP");
    await traffic.send(send, count / 10);
    await sleep(stage.quick ? 0 : 3000);
    middle.signal("SIGCONT");
    drainMs = await timed(() => traffic.arrival());
    traffic.audit();
  });

  console.error(`  Peak memory, node by node: ${peaks.map(formatSize).join(", ")}`);

  const deadline = performance.now() + HAND_BACK_MS;
  while (storeBytes(sites[0]) > DRAINED_BYTES && performance.now() < deadline) await sleep(100);
  return [
    {
      measure: "A million waiting: peak memory of any node",
      values: [Math.max(...peaks)],
      unit: "bytes",
      target: atMost(200 * MiB),
    },
    {
      measure: "A million waiting: from restart to a confirmed send",
      values: [restartMs],
      unit: "milliseconds",
      target: atMost(2000),
    },
    { measure: "A million waiting: drain", values: [perSecond(count * 1.1, drainMs)], unit: "perSecond" },
    {
      measure: "A million drained: size of the store",
      values: [storeBytes(sites[0])],
      unit: "bytes",
      target: atMost(DRAINED_BYTES),
    },
    {
      measure: "A million drained: latency against a new queue's",
      values: [await latencyAgainstNew(stage, sites, traffic, send)],
      unit: "times",
      target: atMost(1.5),
    },
  ];
};

/** The two queues take turns, so that a noisy spell falls on both. */
async function latencyAgainstNew(
  stage: Stage,
  [first, , last]: readonly [Site, Site, Site],
  used: Traffic,
  sendUsed: Send,
): Promise<number> {
  const fresh = new Traffic(KiB);
  await consume(last, "new", fresh.check);
  const sendFresh = await senderTo(first, "new@mq3");
  const ratios: number[] = [];
  while (ratios.length < stage.scaled(500))
    ratios.push((await used.carry(sendUsed, 1)) / (await fresh.carry(sendFresh, 1)));
  return median(ratios);
}
