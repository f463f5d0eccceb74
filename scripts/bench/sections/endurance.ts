import { KiB } from "../../../src/model/units.js";
import { atLeast, atMost, formatValue, mean, perSecond, ratioFigure, sum } from "../figures.js";
import type { Figure, Section } from "../figures.js";
import { startChain, storeBytes } from "../hopmq.js";
import { Traffic } from "../traffic.js";

const PERIODS = 6;
const PERIOD_MS = 5 * 60_000;

/** The sender keeps one or two steps ahead of the consumer, so the chain never runs dry and no backlog builds up. */
const STEP = 10_000;

/** A tenth is allowed for noise. */
const ASPECTS = [
  { key: "rate", name: "rate", unit: "perSecond", target: atLeast(0.9) },
  { key: "memoryBytes", name: "memory of all nodes", unit: "bytes", target: atMost(1.1) },
  { key: "diskBytes", name: "disk of all nodes", unit: "bytes", target: atMost(1.1) },
] as const;

type Period = Record<(typeof ASPECTS)[number]["key"], number>;

/** Half an hour of all that the chain can carry. The last period is held against the second, as the first warms up. */
export const endurance: Section = async (stage) => {
  const [periodMs, step] = [stage.quick ? 100 : PERIOD_MS, stage.scaled(STEP)];
  const traffic = new Traffic(KiB);
  const { sites, servers, send } = await startChain(stage, traffic.check);

  const runPeriod = async (): Promise<Period> => {
    const [startedAt, sentBefore] = [performance.now(), traffic.sent];
    const [memory, disk]: [number[], number[]] = [[], []];
    do {
      await traffic.send(send, step);
      await traffic.arrival(traffic.sent - step);
      if (traffic.arrived < traffic.sent - step) traffic.audit();
      memory.push(sum(servers.map(({ memoryBytes }) => memoryBytes)));
      disk.push(sum(sites.map(storeBytes)));
    } while (performance.now() - startedAt < periodMs);
    const rate = perSecond(traffic.sent - sentBefore, performance.now() - startedAt);
    return { rate, memoryBytes: mean(memory), diskBytes: mean(disk) };
  };

  const periods: Period[] = [];
  while (periods.length < PERIODS) {
    const period = await runPeriod();
    const values = ASPECTS.map(({ key, name, unit }) => `${name} ${formatValue(period[key], unit)}`);
    console.error(`  Period ${periods.push(period)} of ${PERIODS}: ${values.join(", ")}`);
  }
  await traffic.arrival();
  traffic.audit();

  const [early, late] = [periods[1]!, periods.at(-1)!];
  return ASPECTS.flatMap(({ key, name, unit, target }): Figure[] => {
    const measure = `30 minutes under load: ${name}`;
    return [
      { measure, values: [late[key]], unit },
      ratioFigure(`${measure}, late against early`, late[key] / early[key], target),
    ];
  });
};
