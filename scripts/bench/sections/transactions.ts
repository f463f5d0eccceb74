import type { Client } from "hopmq";
import { KiB, MiB } from "../../../src/model/units.js";
import { atLeast, atMost, percentile, ratioFigure, timed } from "../figures.js";
import type { Figure, Section } from "../figures.js";
import { consume, restart, senderTo, startSites } from "../hopmq.js";
import { peakMemory } from "../server.js";
import { Traffic, WINDOW } from "../traffic.js";
import type { Send } from "../traffic.js";

const ROUNDS = 3;

/** Prepare-and-commit and consume-and-send, each against plain sends on the same nodes. */
export const transactions: Section = async (stage) => {
  const count = stage.scaled(40_000);
  const traffic = new Traffic(KiB);
  const { sites } = await startSites(stage, ["mq1", "mq2", "mq3"]);
  const [first, , last] = sites;
  await consume(last, "orders", traffic.check);
  await consume(first, "orders", traffic.check);
  const client = await first.connect();
  const twoPhase =
    (to: string): Send =>
    (body, confirmed) =>
      void client
        .prepare([{ to, body }])
        .then((prepared) => prepared.commit())
        .then(confirmed);
  const worker = await first.connect();

  const figures: Figure[] = [];
  for (const [where, to, step] of [
    ["over the chain", "orders@mq3", "far"],
    ["on one node", "orders@mq1", "near"],
  ] as const) {
    void relay(worker, step, to);
    const senders = [await senderTo(first, to), twoPhase(to), await senderTo(first, step)];
    const times = senders.map((): number[] => []);
    for (let round = 0; round <= ROUNDS; round++) {
      for (const [index, send] of senders.entries()) {
        const ms = await traffic.carry(send, round === 0 ? count / 4 : count);
        if (round > 0) times[index]!.push(ms);
      }
    }
    const [plainMs = NaN, prepareMs = NaN, stepMs = NaN] = times.map((each) => percentile(each, 0.5));
    figures.push(
      { measure: `Prepare and commit ${where}`, values: [(1000 * count) / prepareMs], unit: "perSecond" },
      ratioFigure(`Prepare and commit ${where}: against plain sends`, plainMs / prepareMs, atLeast(0.25)),
      ratioFigure(`Send, consume and send ${where}: against plain sends`, plainMs / stepMs, atLeast(0.2)),
    );
  }
  return figures;
};

/** Two nodes do the same work in turn. One of them has undecided transactions, whose producer is away. */
export const undecided: Section = async (stage) => {
  const count = stage.scaled(100_000);
  const alone = async () => (await startSites(stage, ["mq1"])).sites[0];
  const sites = [await alone(), await alone()] as const;
  const [, laden] = sites;
  const waiting = new Traffic(KiB);
  const prepare = preparingApart(await laden.connect());
  const preparingPeaks = await peakMemory([laden.server], () => waiting.send(prepare, count));

  const runs = sites.map((site) => ({
    site,
    restarts: [] as number[],
    peaks: [] as number[],
    times: [] as number[],
  }));
  for (let round = 0; round < ROUNDS; round++) {
    for (const { site, restarts, peaks, times } of runs) {
      restarts.push(await restart(site));
      const traffic = new Traffic(KiB);
      const client = await site.connect();
      client.consume("orders", ({ body }) => traffic.check(body), { prefetch: WINDOW });
      const send: Send = (body, confirmed) => void client.send("orders", body).then(confirmed);
      const work = async () => {
        await traffic.carry(send, count / 5);
        times.push(await traffic.carry(send, count / 2));
      };
      peaks.push(...(await peakMemory([site.server], work)));
      await client.close();
    }
  }
  const [before, after] = runs.map(({ restarts, peaks, times }) =>
    [restarts, peaks, times].map((each) => percentile(each, 0.5)),
  ) as [[number, number, number], [number, number, number]];

  const client = await laden.connect();
  await consume(laden, "decided", waiting.check);
  const checkMs = await timed(async () => {
    client.onCheck("shop", () => "commit");
    await waiting.arrival();
  });
  // They are asked about as they fall due.
  waiting.reordered = 0;
  waiting.audit();

  const measure = (what: string) => `100,000 undecided: ${what}`;
  return [
    {
      measure: measure("peak memory"),
      values: [Math.max(after[1], ...preparingPeaks)],
      unit: "bytes",
      target: atMost(200 * MiB),
    },
    ratioFigure(measure("memory against none"), after[1] / before[1], atMost(1.15)),
    ratioFigure(measure("restart against none"), after[0] / before[0], atMost(1.15)),
    ratioFigure(measure("rate of other traffic against none"), before[2] / after[2], atLeast(0.85)),
    { measure: measure("checked and committed"), values: [(1000 * count) / checkMs], unit: "perSecond" },
  ];
};

/** One transaction for each message, as many at once as the prefetch allows. */
async function relay(client: Client, queue: string, to: string): Promise<void> {
  for await (const message of client.receive(queue, { prefetch: WINDOW })) {
    void client.transaction((tx) => {
      tx.ack(message);
      tx.send(to, message.body);
    });
  }
}

/** The worst case: no two that are in flight have the same terms, so each is stored by itself, as if it had come alone. */
function preparingApart(client: Client): Send {
  let sent = 0;
  return (body, confirmed) => {
    const checkAfter = 1000 + (sent++ % (2 * WINDOW));
    void client.prepare([{ to: "decided", body }], { producer: "shop", checkAfter }).then(confirmed);
  };
}
