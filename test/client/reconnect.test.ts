import { describe, expect, test } from "vitest";
import { Dice } from "../simulation/dice.js";
import { startSites } from "../support/memory-sites.js";
import type { MemorySites } from "../support/memory-sites.js";
import { failure, numbered, outcomesOf, sendAll, take, takeTexts } from "../support/messages.js";

/** Runs `send`, and crashes mq1 in the middle of the write that follows. */
async function crashDuring<Sending>(sites: MemorySites, send: () => Sending, landed = true) {
  sites.disk("mq1").syncLatencyMs = () => 100;
  const sending = send();
  await sites.pass(50);
  sites.crash("mq1", { landed });
  return { sending };
}

describe.each([true, false])("a send whose write has landed (%s)", (landed) => {
  test("goes through a crash once, under the id that it is told", async () => {
    const sites = await startSites();
    const mq = await sites.connect();
    const { sending } = await crashDuring(sites, () => sendAll(mq, "q", numbered(3)), landed);
    await sites.start("mq1");
    const ids = (await sending).map(({ id }) => id);
    expect(await sites.queue("q@mq1")).toMatchObject({ depth: 3 });
    expect((await take(mq, "q", 3)).map(({ id }) => id)).toEqual(ids);
  });

  test("goes through a failed write once", async () => {
    const sites = await startSites();
    const mq = await sites.connect();
    sites.disk("mq1").failNextWrite(landed);
    await sendAll(mq, "q", numbered(3));
    expect(sites.logged).toContainEqual(expect.objectContaining({ code: "STORE_FAILED" }));
    expect(await sites.queue("q@mq1")).toMatchObject({ depth: 3 });
  });
});

test("a partial acceptance is repeated after a crash, not decided anew", async () => {
  const sites = await startSites({ mq1: { queues: { q: { max_depth: 2 } } } });
  const mq = await sites.connect();
  const { sending } = await crashDuring(sites, () => outcomesOf(numbered(3).map((n) => mq.send("q", n))));
  await sites.start("mq1");
  expect(await sending).toEqual(["sent", "sent", "QUEUE_FULL"]);
});

test.each([1, 2, 3])(
  "a steady sender loses and doubles nothing through many faults (seed %i)",
  async (seed) => {
    const { random } = new Dice(seed);
    const sites = await startSites();
    const mq = await sites.connect();
    sites.network.shape("app", "mq1", { delayMs: 7 });
    sites.disk("mq1").syncLatencyMs = () => random() * 30;
    const sends = [];
    for (const body of numbered(300)) {
      sends.push(mq.send("q", body));
      await sites.pass(random() * 40);
      const fault = random();
      if (fault < 0.02) sites.disk("mq1").failNextWrite(random() < 0.5);
      if (fault < 0.96) continue;
      sites.crash("mq1", { landed: random() < 0.5 });
      // A failed write at the start is a failure to start.
      await sites.start("mq1").catch(() => sites.start("mq1"));
    }
    await Promise.all(sends);
    expect(await sites.queue("q@mq1")).toMatchObject({ depth: 300 });
    expect(await takeTexts(mq, "q", 300)).toEqual(numbered(300));
  },
);

describe("a send in doubt ends as OUTCOME_UNKNOWN, and later ones work,", () => {
  test.each(["wiped", "restored"])("when the store was %s", async (fate) => {
    const sites = await startSites();
    const mq = await sites.connect();
    const backup = fate === "wiped" ? new Map() : sites.disk("mq1").snapshot();
    await mq.send("q", "answered");
    const { sending } = await crashDuring(sites, () => mq.send("q", "in doubt"));
    sites.disk("mq1").restore(backup);
    await sites.pass(1);
    const later = mq.send("q", "later");
    void sites.start("mq1");
    await expect(sending).rejects.toEqual(failure("OUTCOME_UNKNOWN", "its store was replaced"));
    await later;
    expect(await sites.queue("q@mq1")).toMatchObject({ depth: 1 });
  });

  test("when another node of the list takes over", async () => {
    const sites = await startSites({ mq1: {}, mq2: {} });
    const mq = await sites.connect(["mq1", "mq2"]);
    const { sending } = await crashDuring(sites, () => mq.send("q@mq2", "in doubt"));
    await expect(sending).rejects.toEqual(failure("OUTCOME_UNKNOWN", "mq2 does not know this client"));
    expect((await mq.send("q@mq2", "later")).id).toMatch(/^mq2\./);
    await sites.start("mq1");
    expect(await takeTexts(mq, "q", 2)).toEqual(["later", "in doubt"]);
  });

  test("when the node stays away, while one that never left is UNREACHABLE", async () => {
    const sites = await startSites();
    const mq = await sites.connect("mq1", { timeout: "5s" });
    const { sending } = await crashDuring(sites, () => mq.send("q", "in doubt"));
    await sites.pass(1);
    const began = sites.clock.now();
    expect(await outcomesOf([sending, mq.send("q", "unsent")])).toEqual(["OUTCOME_UNKNOWN", "UNREACHABLE"]);
    expect(Math.floor((sites.clock.now() - began) / 1000)).toBe(5);
    await sites.start("mq1");
    await mq.send("q", "later");
    expect(await takeTexts(mq, "q", 2)).toEqual(["in doubt", "later"]);
  });
});

test("a line that falls silent is noticed, and what it swallowed is sent once", async () => {
  const sites = await startSites();
  const mq = await sites.connect();
  sites.network.blackhole("mq1", "app", { oneWay: true });
  const sending = mq.send("q", "x");
  await sites.pass(1000);
  sites.network.heal("mq1", "app");
  await sending;
  expect(await sites.queue("q@mq1")).toMatchObject({ depth: 1 });
});

describe("of a list of nodes", () => {
  test("the first that answers is used", async () => {
    const sites = await startSites({ mq1: {}, mq2: {}, mq3: {} });
    sites.crash("mq1");
    sites.network.blackhole("app", "mq2");
    const mq = await sites.connect(["mq1", "mq2", "mq3"]);
    expect((await mq.send("q", "")).id).toMatch(/^mq3\./);
  });

  test("each is named if none answers", async () => {
    const sites = await startSites();
    await expect(sites.connect(["a", "b"])).rejects.toEqual(failure("UNREACHABLE", /a:7400.*b:7400/));
    await expect(sites.connect([])).rejects.toEqual(failure("BAD_ARGUMENT", "empty"));
  });

  test("the one that has a queue serves its receiver, and a bare name still means the node that takes sends", async () => {
    const sites = await startSites({ mq1: {}, mq2: {} });
    const mq = await sites.connect(["mq1", "mq2"]);
    await sendAll(mq, "q@mq2", ["far"]);
    await sendAll(mq, "q", ["near"]);
    expect(await takeTexts(mq, "q@mq2", 1)).toEqual(["far"]);
    await mq.send("q@mq2", "not this one");
    expect(await takeTexts(mq, "q", 1)).toEqual(["near"]);
    await expect(take(mq, "q@mq3", 1)).rejects.toEqual(failure("REFUSED", "Connect to mq3"));
  });
});
