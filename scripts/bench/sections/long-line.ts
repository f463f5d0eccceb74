import { KiB, MiB } from "../../../src/model/units.js";
import { atLeast, perSecond } from "../figures.js";
import type { Figure, Section } from "../figures.js";
import { consume, senderTo, startSites } from "../hopmq.js";
import { Traffic } from "../traffic.js";

/** A link with a round trip of 100 ms and no limit on its rate, from a standing start, each way in turn. */
export const longLine: Section = async (stage) => {
  const count = stage.scaled(200_000);
  const { sites } = await startSites(stage, ["dialler", "listener"], { shape: { delayMs: 50 } });
  const figures: Figure[] = [];
  for (const [from, to] of [sites, [sites[1], sites[0]]] as const) {
    const traffic = new Traffic(KiB);
    await consume(to, "bulk", traffic.check);
    const send = await senderTo(from, `bulk@${to.server.name}`);
    await traffic.carry(send, 1);
    figures.push({
      measure: `100 ms round trip: ${from.server.name} to ${to.server.name}`,
      values: [perSecond(count * KiB, await traffic.carry(send, count))],
      unit: "bytesPerSecond",
      target: atLeast(15 * MiB),
    });
  }
  return figures;
};
