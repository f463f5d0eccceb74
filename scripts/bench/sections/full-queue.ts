import assert from "node:assert/strict";
import { HopmqError } from "hopmq";
import { KiB } from "../../../src/model/units.js";
import { until } from "../../../test/support/processes.js";
import { atLeast, median } from "../figures.js";
import type { Section } from "../figures.js";
import { consume, senderTo, startSites } from "../hopmq.js";
import { Traffic } from "../traffic.js";

const MAX_DEPTH = 100;
const ROUNDS = 3;

/** One queue is full, and its messages are held up on the way. Another beside it must not notice. */
export const fullQueue: Section = async (stage) => {
  const count = stage.scaled(50_000);
  const queues = Object.fromEntries(
    Array.from({ length: ROUNDS }, (_, round) => [`audit-${round}`, { max_depth: MAX_DEPTH }]),
  );
  const { sites } = await startSites(stage, ["store", "region", "hq"], { nodes: { hq: { queues } } });
  const [store, region, hq] = sites;
  const sales = new Traffic(KiB);
  await consume(hq, "sales", sales.check);
  const sendSale = await senderTo(store, "sales@hq");
  await sales.carry(sendSale, count);

  const shares: number[] = [];
  for (const queue of Object.keys(queues)) {
    const freeMs = await sales.carry(sendSale, count);

    const audit = new Traffic(KiB);
    const sendAudit = await senderTo(store, `${queue}@hq`);
    await audit.send(sendAudit, MAX_DEPTH);
    const local = await hq.connect();
    await until(async () => (await hq.depth(`${queue}@hq`)) === MAX_DEPTH);
    await assert.rejects(
      local.send(queue, "one too many"),
      (error) => error instanceof HopmqError && error.code === "QUEUE_FULL",
    );
    await audit.send(sendAudit, 10 * MAX_DEPTH);

    shares.push(freeMs / (await sales.carry(sendSale, count)));
    assert((await region.depth("to_hq@region")) > 0, "Nothing was waiting for the full queue.");
    await consume(hq, queue, audit.check);
    await audit.arrival();
    audit.audit();
  }
  return [
    {
      measure: "Beside a full queue: rate against normal",
      values: [median(shares)],
      unit: "times",
      target: atLeast(0.8),
    },
  ];
};
