import type { Message } from "hopmq";
import { aggregate, enrich, filter, pipeline, split, translate } from "hopmq/patterns";
import { KiB } from "../../../src/model/units.js";
import { until } from "../../../test/support/processes.js";
import { atLeast, median, perSecond, timed } from "../figures.js";
import type { Figure, Section } from "../figures.js";
import { consume, senderTo, startSites } from "../hopmq.js";
import { Traffic } from "../traffic.js";
import type { Send } from "../traffic.js";

const ROUNDS = 3;
const GROUP = 10;
const EMPTY = Buffer.alloc(0);

const read = ({ body }: Message): Buffer => body;
const hasContent = filter<Buffer>((body) => body.length > 0);
const copied = translate((body: Buffer) => Buffer.from(body));

/** Pipelines at the first node of the chain, each against plain sends on the same nodes. */
export const patterns: Section = async (stage) => {
  const count = GROUP * stage.scaled(2000);
  const traffic = new Traffic(KiB);
  const { sites } = await startSites(stage, ["mq1", "mq2", "mq3"]);
  const [first, , last] = sites;
  const to = "orders@mq3";
  await consume(last, "orders", traffic.check);
  const mq = await first.connect();

  pipeline(mq, "together", { read })
    .pipe(translate((body) => ({ body })))
    .pipe(enrich(({ body }) => ({ size: body.length })))
    .pipe(translate(({ body, size }) => body.subarray(0, size)))
    .to(to);
  pipeline(mq, "apart", { read })
    .pipe(hasContent)
    .via("apart-2")
    .pipe(copied)
    .via("apart-3")
    .pipe(hasContent)
    .to(to);
  pipeline(mq, "grouped", { read })
    .pipe(aggregate({ key: () => "all", maxItems: GROUP, timeout: "1h" }))
    .pipe(split(({ items }) => items))
    .to(to);

  const senders = await Promise.all(
    [to, "together", "apart", "grouped"].map((queue) => senderTo(first, queue)),
  );
  const [plain = NaN, together = NaN, apart = NaN, grouped = NaN] = await rates(traffic, senders, count);
  const against = (measure: string, rate: number): Figure[] => [
    { measure, values: [rate], unit: "perSecond" },
    {
      measure: `${measure}: against plain sends`,
      values: [rate / plain],
      unit: "times",
      target: atLeast(0.2),
    },
  ];
  return [
    ...against("Pipeline of three steps", together),
    ...against("Pipeline of three steps, with a queue before each", apart),
    { measure: "Pipeline that aggregates by tens", values: [grouped], unit: "perSecond" },
  ];
};

/** An aggregator of pairs, which is given all the first halves before any second. */
export const openGroups: Section = async (stage) => {
  const count = stage.scaled(10_000);
  const alone = stage.scaled(100);
  const traffic = new Traffic(KiB);
  const [site] = (await startSites(stage, ["mq1"])).sites;
  await consume(site, "pairs", traffic.check);
  const mq = await site.connect();
  pipeline(mq, "halves", { read })
    .pipe(aggregate({ key: (_, { correlationId = "" }) => correlationId, maxItems: 2, timeout: "1h" }))
    .pipe(translate(({ items }) => Buffer.concat(items)))
    .to("pairs");
  const client = await site.connect();
  const half = (key: number, body: Buffer) => client.send("halves", body, { correlationId: String(key) });

  let opened = 0;
  const openMs = await timed(async () => {
    await traffic.send((body, confirmed) => void half(opened++, body).then(confirmed), count);
    await until(async () => (await site.depth("halves")) === 0, 120_000);
  });
  const singles: number[] = [];
  for (let key = 0; key < alone; key++)
    singles.push(await timed(() => Promise.all([half(key, EMPTY), traffic.arrival(key + 1)])));
  const closeMs = await timed(async () => {
    await Promise.all(Array.from({ length: count - alone }, (_, key) => half(alone + key, EMPTY)));
    await traffic.arrival();
  });
  // Different keys have no order.
  traffic.reordered = 0;
  traffic.audit();
  const measure = (what: string) => `Aggregator with 10,000 open groups: ${what}`;
  return [
    { measure: measure("opening them"), values: [perSecond(count, openMs)], unit: "perSecond" },
    { measure: measure("completing one"), values: [median(singles)], unit: "milliseconds" },
    { measure: measure("completing all"), values: [perSecond(count - alone, closeMs)], unit: "perSecond" },
  ];
};

async function rates(traffic: Traffic, senders: readonly Send[], count: number): Promise<number[]> {
  const times = senders.map((): number[] => []);
  for (let round = 0; round <= ROUNDS; round++) {
    for (const [index, send] of senders.entries()) {
      const ms = await traffic.carry(send, round === 0 ? count / 2 : count);
      if (round > 0) times[index]!.push(ms);
    }
  }
  return times.map((each) => perSecond(count, median(each)));
}
