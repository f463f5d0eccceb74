import { expect } from "vitest";
import { numbered } from "../support/messages.js";
import { DAY, MINUTE, SECOND, story } from "./story.js";
import type { Story } from "./story.js";

const SITES = "s1 - r1 - hq, s2 - r1";
const ALICE = "user:alice";

async function bind(net: Story, address: string): Promise<void> {
  await (await net.client(address.split("@")[1]!)).bind(ALICE, address);
}

story(
  "messages wait for a name, through a power cut, and come in order once it is bound",
  SITES,
  async (net) => {
    const { id } = await (await net.client("hq")).send(ALICE, "first");
    await net.send("hq", ALICE, ["stale"], { ttl: "10s" });
    await net.sendApart("hq", ALICE, numbered(200));
    await net.reboot("hq");
    await net.pass(MINUTE);
    await bind(net, "inbox@s1");
    await net.sendApart(
      "hq",
      ALICE,
      numbered(50).map((body) => `later ${body}`),
      1,
      1,
    );
    const { texts, messages } = await net.drain("inbox@s1");
    expect(texts).toEqual(["first", ...numbered(200), ...numbered(50).map((body) => `later ${body}`)]);
    expect(messages[0]).toMatchObject({ id, address: ALICE, path: ["hq", "r1", "s1"] });
    expect(await net.queueNames("hq")).not.toContain(`${ALICE}@hq`);
    expect(await net.undelivered("hq")).toEqual({ expired: 1n });
  },
);

story(
  "what comes to where a name was is passed on, once, even by a leaf",
  [SITES, { nodes: { s1: { transit: false } } }],
  async (net) => {
    await bind(net, "inbox@s1");
    await net.untilKnown("hq", ALICE, "inbox@s1 bound");
    net.network.cut("s1", "r1");
    await net.send("hq", ALICE, numbered(3));
    await net.send("hq", `${ALICE},copy@s1`, ["shared"]);
    await net.until(async () => (await net.queue("to_s1@r1")).depth === 4);
    await bind(net, "inbox@s2");
    await net.untilKnown("hq", ALICE, "inbox@s1 outbid", "inbox@s2 bound");
    await net.send("hq", ALICE, ["direct"]);
    net.network.heal("s1", "r1");
    await net.until(async () => (await net.queue("inbox@s2")).depth === 5);
    await net.reboot("s1");
    const { texts, messages } = await net.drain("inbox@s2");
    expect(texts.toSorted()).toEqual([...numbered(3), "direct", "shared"]);
    expect(messages.at(-1)).toMatchObject({
      origin: "hq",
      path: ["hq", "r1", "s1", "r1", "s2"],
      redelivered: false,
    });
    expect([await net.waiting("inbox@s1"), await net.waiting("copy@s1")]).toEqual([[], ["shared"]]);

    await (await net.client("s2")).unbind(ALICE, "inbox");
    await net.untilKnown("hq", ALICE);
  },
);

story("what has not left for where a name was goes straight to where it is", "s1 - hq - s2", async (net) => {
  await bind(net, "inbox@s1");
  await net.untilKnown("hq", ALICE, "inbox@s1 bound");
  net.network.cut("s1", "hq");
  await net.sendApart("hq", ALICE, numbered(100));
  await bind(net, "inbox@s2");
  const inbox = await net.consume("inbox@s2");
  await net.until(() => inbox.count === 100);
  expect(inbox.texts).toEqual(numbered(100));
});

story(
  "claims made apart settle the same way everywhere, and a later one wins over a wrong clock",
  SITES,
  async (net) => {
    net.site("s1").skewMs = 100 * DAY;
    net.network.cut("s1", "r1");
    await bind(net, "inbox@s1");
    await bind(net, "inbox@s2");
    net.network.heal("s1", "r1");
    for (const { host } of net.sites) await net.untilKnown(host, ALICE, "inbox@s1 bound");
    await bind(net, "inbox@hq");
    for (const { host } of net.sites) await net.untilKnown(host, ALICE, "inbox@hq bound");
  },
);

story(
  "a live client has the name while it runs, and what it leaves goes back, marked",
  SITES,
  async (net) => {
    await bind(net, "inbox@hq");
    const mq = await net.client("s1");
    const messages = mq.receive(ALICE, { prefetch: 1 });
    const first = messages.next();
    await net.untilKnown("s2", ALICE, "inbox@hq outbid", `${ALICE}@s1 bound`);
    await net.send("s2", ALICE, ["seen", "unseen"]);
    expect((await first).value?.text()).toBe("seen");
    await mq.close();
    await net.until(async () => (await net.queue("inbox@hq")).depth === 2);
    const inbox = await net.drain("inbox@hq");
    expect(inbox.messages.map((message) => [message.text(), message.attempt])).toEqual([
      ["seen", 2],
      ["unseen", 1],
    ]);
  },
);

story(
  "a client that has lost the name gets nothing, and does not take it back by connecting again",
  SITES,
  async (net) => {
    const earlier = await net.consume(`${ALICE}@s1`);
    await net.untilKnown("s2", ALICE, `${ALICE}@s1 bound`);
    await net.untilKnown("hq", ALICE, `${ALICE}@s1 bound`);
    net.network.cut("s1", "r1");
    await net.send("hq", ALICE, ["on its way"]);
    const later = await net.consume(`${ALICE}@s2`);
    await net.pass(MINUTE);
    await net.reboot("s1");
    await net.pass(10 * SECOND);
    net.network.heal("s1", "r1");
    await net.untilKnown("hq", ALICE, `${ALICE}@s1 outbid`, `${ALICE}@s2 bound`);
    await net.send("hq", ALICE, ["after"]);
    await net.until(() => later.count === 2);
    expect(earlier.count).toBe(0);
  },
);

story("a wiped node gets its name back", SITES, async (net) => {
  await bind(net, "inbox@s1");
  await net.untilKnown("hq", ALICE, "inbox@s1 bound");
  await net.restart("s1", async () => {
    net.site("s1").disk.restore(new Map());
    await net.send("hq", ALICE, ["still hers"]);
  });
  expect((await net.drain("inbox@s1")).texts).toEqual(["still hers"]);
});
