import { withCommas } from "../../../src/model/text.js";
import { atLeast, atMost, formatValue, mean, median, perSecond, ratioFigure, timed } from "../figures.js";
import type { Figure, Section } from "../figures.js";
import { startChain } from "../hopmq.js";
import { peakMemory } from "../server.js";
import type { Stage } from "../stage.js";
import { Traffic } from "../traffic.js";

const RESTARTS = 9;

const ASPECTS = [
  { key: "fillRate", name: "fill", unit: "perSecond", target: atLeast(0.8) },
  { key: "drainRate", name: "drain", unit: "perSecond", target: atLeast(0.8) },
  { key: "memoryBytes", name: "peak memory", unit: "bytes", target: atMost(1.2) },
  { key: "restartMs", name: "restart", unit: "milliseconds", target: atMost(1.2) },
] as const;

type Outage = Record<(typeof ASPECTS)[number]["key"], number>;

/** A backlog of ten million against one of a million, which is taken before and after, as the machine's speed wanders. */
export const tenMillion: Section = async (stage) => {
  const million = stage.quick ? 2000 : 1_000_000;
  const small = [await outage(stage, million)];
  const large = await outage(stage, 10 * million);
  if (!stage.quick) small.push(await outage(stage, million));
  return ASPECTS.flatMap(({ key, name, unit, target }): Figure[] => {
    const measure = `Ten million waiting: ${name}`;
    const ratio = large[key] / mean(small.map((each) => each[key]));
    return [
      { measure, values: [large[key]], unit },
      ratioFigure(`${measure}, against a million`, ratio, target),
    ];
  });
};

/** Messages wait at the first node, which is then killed and restarted, until the middle one is back. */
async function outage(stage: Stage, count: number): Promise<Outage> {
  const traffic = new Traffic(256);
  const { servers, send, addSender } = await startChain(stage, traffic.check);
  const [first, middle] = servers;
  await traffic.carry(send, stage.scaled(200_000));
  await middle.stop();

  const restart = async () => {
    await first.start();
    await traffic.send(await addSender(), 1);
  };
  const result = { fillRate: NaN, drainRate: NaN, memoryBytes: NaN, restartMs: NaN };
  const peaks = await peakMemory(servers, async () => {
    result.fillRate = perSecond(count, await timed(() => traffic.send(send, count)));
    const restarts: number[] = [];
    while (restarts.length < stage.scaled(RESTARTS)) {
      await first.stop("SIGKILL");
      restarts.push(await timed(restart));
    }
    result.restartMs = median(restarts);
    await Promise.all([middle.start(), traffic.arrival(traffic.arrived + 1)]);
    result.drainRate = perSecond(traffic.sent - traffic.arrived, await timed(() => traffic.arrival()));
  });
  result.memoryBytes = Math.max(...peaks);
  traffic.audit();
  await stage.clear();

  const values = ASPECTS.map(({ key, name, unit }) => `${name} ${formatValue(result[key], unit)}`);
  console.error(`  ${withCommas(count)} waiting: ${values.join(", ")}`);
  return result;
}
