import { expect } from "vitest";
import { LocateService } from "../../src/gen/hopmq/v1/locate_pb.js";
import { PREFIX } from "../../src/store/keys.js";
import { MINUTE, story } from "./story.js";
import type { Story } from "./story.js";

async function locate(net: Story, value: string, by: "id" | "idempotencyKey" = "id", host = "hq") {
  const { trails } = await net.ask(host, LocateService.method.locate, { message: { case: by, value } });
  return trails.map(({ id, logbooks, unanswered }) => ({
    id,
    now: logbooks.flatMap(({ whereabouts }) => whereabouts.map(({ queue, reason }) => `${queue}: ${reason}`)),
    events: logbooks.flatMap(({ node, lines }) => lines.map(({ event }) => `${node} ${event}`)),
    times: logbooks.flatMap(({ lines }) => lines.map(({ atMs }) => Number(atMs))),
    trimmed: logbooks.flatMap(({ node, sinceMs }) => (sinceMs === undefined ? [] : node)),
    unanswered: unanswered.map(({ node }) => node),
  }));
}

async function send(net: Story, host: string, address: string, options = {}): Promise<string> {
  return (await (await net.client(host)).send(address, "x", options)).id;
}

story("a message is followed to where it waits, and hours later to its end", "s1 - r1 - hq", async (net) => {
  net.network.cut("r1", "hq");
  await net.untilLink("r1", "hq", "DOWN");
  const [, id = ""] = await Promise.all([1, 2, 3].map(() => send(net, "s1", "sales@hq")));
  await net.until(async () => (await net.queue("to_r1@s1")).depth === 0);
  expect(await locate(net, id, "id", "s1")).toMatchObject([
    { now: [expect.stringMatching(/^to_hq@r1: The link to hq is down/)], unanswered: [] },
  ]);

  await net.pass(120 * MINUTE);
  net.network.heal("r1", "hq");
  await net.until(async () => (await net.queue("to_hq@r1")).depth === 0);
  expect((await locate(net, id))[0]?.now).toEqual(["sales@hq: Nobody is reading that queue."]);

  await net.drain("sales@hq");
  await net.settle();
  for (const site of net.sites) {
    site.crash({ silently: false, landed: false });
    await site.start();
  }
  await net.untilLink("r1", "s1", "UP");
  await net.untilLink("hq", "r1", "UP");
  const [{ now, events, times }] = await locate(net, id);
  expect(now).toEqual([]);
  expect(events).toEqual([
    "s1 queued",
    "s1 forwarded",
    "r1 queued",
    "r1 forwarded",
    "hq queued",
    "hq consumed",
  ]);
  expect(times[3] - times[2]).toBeGreaterThan(120 * MINUTE);
});

story("a message is found although its origin is away", "s1 - r1 - hq", async (net) => {
  const id = await send(net, "s1", "sales@hq");
  await net.settle();
  await net.site("s1").stop();
  await net.untilLink("r1", "s1", "DOWN");
  expect(await locate(net, id)).toMatchObject([
    { now: [expect.stringContaining("sales@hq")], unanswered: ["s1"] },
  ]);
});

story("each copy of a publication has a fate of its own", "s1 - r1 - hq, s2 - r1", async (net) => {
  const unwanted = await send(net, "hq", "topic:prices");
  expect((await locate(net, unwanted))[0]?.events).toEqual(["hq unmatched"]);
  for (const store of ["s1", "s2"]) await net.subscribe(`prices@${store}`, "prices");
  const id = await send(net, "hq", "topic:prices");
  await net.settle();
  for await (const message of (await net.client("s2")).receive("prices")) {
    await message.deadLetter("no");
    break;
  }
  expect((await locate(net, id))[0]?.now.sort()).toEqual([
    "dead-letters@s2: It was put there for REJECTED.",
    "prices@s1: Nobody is reading that queue.",
  ]);
});

story("an idempotency key leads to its message for each address", "s1 - hq", async (net) => {
  const ids = [];
  for (const address of ["a@hq", "b@hq"]) ids.push(await send(net, "s1", address, { idempotencyKey: "k" }));
  await send(net, "s1", "a@hq", { idempotencyKey: "other" });
  expect((await locate(net, "k", "idempotencyKey", "s1")).map(({ id }) => id).sort()).toEqual(ids);
  await expect(locate(net, "k", "idempotencyKey")).rejects.toMatchObject({ code: "NOT_FOUND" });
  await expect(locate(net, "k")).rejects.toMatchObject({ code: "BAD_ARGUMENT" });
});

story(
  "a logbook keeps to its size, and says how far back it goes",
  ["s1 - hq", { nodes: { s1: { max_logbook: "4KiB" }, hq: { logbook: false } } }],
  async (net) => {
    const ids = [];
    for (let count = 0; count < 300; count++) ids.push(await send(net, "s1", "sales@hq"));
    await net.settle();
    expect([net.keys("s1", PREFIX.logbookPage).length, net.keys("hq", PREFIX.logbookPage)]).toEqual([2, []]);
    expect(await locate(net, ids[0])).toMatchObject([{ events: [], trimmed: ["s1"] }]);
    expect(await locate(net, ids[299])).toMatchObject([
      { events: ["s1 queued", "s1 forwarded"], trimmed: ["s1", "hq"] },
    ]);
  },
);
