import { expect } from "vitest";
import { PREFIX } from "../../src/store/keys.js";
import { DAY, MINUTE, story } from "./story.js";
import type { Story } from "./story.js";

async function send(net: Story, address: string, body: string, idempotencyKey?: string) {
  return (await net.client("mq1")).send(address, body, { idempotencyKey });
}

story("a key is remembered for each address, through a power cut", "mq1 - mq2", async (net) => {
  const first = await send(net, "orders@mq2", "first", "k");
  await net.reboot("mq1");
  expect(await send(net, "orders@mq2", "again", "k")).toEqual({ ...first, duplicate: true });
  expect(await send(net, "orders", "here", "k")).toMatchObject({ duplicate: false });
  expect(await send(net, "orders@mq1", "here again", "k")).toMatchObject({ duplicate: true });
  const { messages } = await net.drain("orders@mq2");
  expect(messages.map((message) => message.toJSON())).toMatchObject([
    { id: first.id, body: "first", idempotencyKey: "k" },
  ]);
});

story("repeats within one burst name their originals", "mq1 - mq2", async (net) => {
  const before = await Promise.all(["a", "b"].map((key) => send(net, "q@mq2", key, key)));
  const keys = ["c", "a", "b", undefined, "c", "c", "d", undefined];
  const sent = await Promise.all(keys.map((key, at) => send(net, "q@mq2", `${at}`, key)));
  const repeated = [...before, sent[0], sent[0]].map((each) => each?.id);
  expect(sent.filter(({ duplicate }) => duplicate).map(({ id }) => id)).toEqual(repeated);
  const { texts, messages } = await net.drain("q@mq2");
  expect(texts).toEqual(["a", "b", "0", "3", "6", "7"]);
  expect(messages.map(({ id }) => id)).toEqual(
    [...before, ...sent].flatMap(({ id, duplicate }) => (duplicate ? [] : id)),
  );
});

story(
  "a refused send keeps its key, and a repeat needs no room",
  ["mq1", { nodes: { mq1: { queues: { q: { max_depth: 1 } } } } }],
  async (net) => {
    const burst = await Promise.allSettled(["a", "b", "b", "a"].map((key) => send(net, "q", key, key)));
    const full = { reason: { code: "QUEUE_FULL" } };
    expect(burst).toMatchObject([
      { value: { duplicate: false } },
      full,
      full,
      { value: { duplicate: true } },
    ]);
    const inbox = await net.drain("q@mq1");
    expect(await send(net, "q", "b", "b")).toMatchObject({ duplicate: false });
    await net.until(() => inbox.count === 2);
  },
);

story("a key lapses after a day, and leaves nothing on the disk", "mq1", async (net) => {
  await send(net, "q", "first", "k");
  await net.restart("mq1", () => (net.site("mq1").skewMs = DAY - MINUTE));
  expect(await send(net, "q", "repeat", "k")).toMatchObject({ duplicate: true });
  await net.pass(2 * MINUTE);
  expect([...net.keys("mq1", PREFIX.key), ...net.keys("mq1", PREFIX.keyPage)]).toEqual([]);
  expect(await send(net, "q", "second", "k")).toMatchObject({ duplicate: false });
});

story(
  "at its bound a node refuses new keys, and forgets none early",
  ["mq1", { nodes: { mq1: { idempotency_window: "1m", max_idempotency_keys: 2 } } }],
  async (net) => {
    const burst = await Promise.allSettled(["a", "b", "c"].map((key) => send(net, "topic:t", key, key)));
    expect(burst).toMatchObject([{ value: {} }, { value: {} }, { reason: { code: "LIMIT_REACHED" } }]);
    expect(await send(net, "topic:t", "a", "a")).toMatchObject({ duplicate: true, recipients: 0 });
    expect(await send(net, "q", "no key")).toMatchObject({ duplicate: false });
    await net.pass(MINUTE + 1000);
    expect(await send(net, "topic:t", "c", "c")).toMatchObject({ duplicate: false });
  },
);

story("a key that has lost characters is refused, since it could equal another", "mq1", async (net) => {
  for (const key of [Buffer.from("café", "latin1").toString(), "😀".slice(0, 1)])
    await expect(send(net, "q", "body", key)).rejects.toMatchObject({ code: "BAD_ARGUMENT" });
  await expect(send(net, "q", "body", "café😀")).resolves.toMatchObject({ duplicate: false });
});

story("an empty key is refused", "mq1", async (net) => {
  await expect(send(net, "q", "body", "")).rejects.toMatchObject({ code: "BAD_ARGUMENT" });
});
