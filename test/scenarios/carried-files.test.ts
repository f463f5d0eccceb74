import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { FileKind } from "../../src/gen/hopmq/v1/recovery_pb.js";
import { PREFIX } from "../../src/store/keys.js";
import { bodyOf } from "../simulation/bodies.js";
import { failure, numbered } from "../support/messages.js";
import { fileFrom, forged, importAt, salvageAt, sendLarge } from "./recovery.js";
import { MINUTE, padded, SECOND, story } from "./story.js";
import type { Story } from "./story.js";

const CHAIN = "mq1 - mq2 - mq3";
const LARGE = bodyOf(1, 600_000);

async function cut(net: Story): Promise<void> {
  net.network.cut("mq1", "mq2");
  await net.untilLink("mq1", "mq2", "DOWN");
}

const depth = async (net: Story, address: string) => (await net.queue(address)).depth;

story(
  "a backlog that is carried twice, and then sent by the link, arrives once and in order",
  CHAIN,
  async (net) => {
    await net.subscribe("prices@mq3", "prices.*");
    const [orders, prices] = [await net.consume("orders@mq3"), await net.consume("prices@mq3")];
    await cut(net);
    await net.sendApart("mq1", "orders@mq3", numbered(30), 4);
    await net.send("mq1", "topic:prices.eu", ["cheap"]);
    await sendLarge(net, "mq1", "scans@mq3", LARGE);

    const file = await fileFrom(net, "mq1", "mq2");
    expect(await importAt(net, "mq2", file)).toMatchObject({ taken: 32, known: 0, left: 0 });
    await net.until(
      async () =>
        orders.count === 30 && prices.count === 1 && (await net.queueNames("mq3")).includes("scans@mq3"),
    );
    expect(await importAt(net, "mq2", file)).toMatchObject({ taken: 0, known: 32 });
    expect(await importAt(net, "mq2", file, true)).toMatchObject({ taken: 32, known: 0 });
    await net.send("mq1", "orders@mq3", ["30"]);
    net.network.heal("mq1", "mq2");
    await net.settle();

    expect([orders.texts, prices.texts]).toEqual([numbered(31), ["cheap"]]);
    expect(orders.messages[0].path).toEqual(["mq1", "mq2", "mq3"]);
    expect(await depth(net, "scans@mq3")).toBe(1);
    for await (const scan of (await net.client("mq3")).receive("scans", { limit: 1 }))
      expect(Buffer.concat(await scan.stream().toArray()).equals(LARGE)).toBe(true);
  },
);

story("a receipt lets go of what was carried, and of nothing later", CHAIN, async (net) => {
  await cut(net);
  await net.sendApart("mq1", "orders@mq3", numbered(10));
  await sendLarge(net, "mq1", "scans@mq3", LARGE);
  const { receipt } = await importAt(net, "mq2", await fileFrom(net, "mq1", "mq2"));
  await net.send("mq1", "orders@mq3", ["10"]);

  expect(await importAt(net, "mq1", receipt)).toMatchObject({ taken: 11 });
  expect(await importAt(net, "mq1", receipt)).toMatchObject({ taken: 0 });
  expect(await net.waiting("to_mq2@mq1")).toEqual(["10"]);
  net.network.heal("mq1", "mq2");
  expect((await net.drain("orders@mq3")).texts).toEqual(numbered(11));
});

story("a receipt leaves a copy that has come to the queue again since the export", CHAIN, async (net) => {
  await cut(net);
  await net.send("mq1", "orders@mq3", ["a"]);
  const { receipt } = await importAt(net, "mq2", await fileFrom(net, "mq1", "mq2"));
  await salvageAt(net, "mq1", "mq1", net.site("mq1").disk.snapshot());

  expect(await importAt(net, "mq1", receipt)).toMatchObject({ taken: 1 });
  expect(await net.waiting("to_mq2@mq1")).toEqual(["a"]);
});

story(
  "voids are carried too, so a strict queue does not wait for what was purged",
  [CHAIN, { nodes: { mq3: { queues: { orders: { order: "strict", gap_timeout: "1d" } } } } }],
  async (net) => {
    const orders = await net.consume("orders@mq3");
    await cut(net);
    await net.send("mq1", "orders@mq3", ["a", "b"]);
    await net.ask("mq1", AdminService.method.purgeQueue, { queue: "to_mq2" });
    await net.send("mq1", "orders@mq3", ["c"]);

    await importAt(net, "mq2", await fileFrom(net, "mq1", "mq2"));
    await net.until(() => orders.count === 1, SECOND);
    expect((await net.queue("orders@mq3")).voided).toEqual({ purged: 2n });
  },
);

story("times to live and delays run on while the file is carried", CHAIN, async (net) => {
  const inbox = await net.consume("orders@mq2");
  await cut(net);
  await net.send("mq1", "orders@mq2", ["stale"], { ttl: "5m" });
  await net.send("mq1", "orders@mq2", ["due"], { delay: "11m" });
  const sentAt = net.clock.now();
  const file = await fileFrom(net, "mq1", "mq2");
  await net.pass(10 * MINUTE);
  await importAt(net, "mq2", file);

  await net.until(() => inbox.count > 0);
  expect(inbox.texts).toEqual(["due"]);
  expect(inbox.arrivalsMs[0] - sentAt).toBeCloseTo(11 * MINUTE, -3);
});

story(
  "a full queue holds back its own lane of a file, and the receipt leaves that out",
  [CHAIN, { nodes: { mq2: { queues: { narrow: { max_depth: 3 } } } } }],
  async (net) => {
    await cut(net);
    await net.sendApart("mq1", "narrow@mq2", numbered(8));
    await net.sendApart("mq1", "wide@mq2", numbered(5));
    const file = await fileFrom(net, "mq1", "mq2");

    const first = await importAt(net, "mq2", file);
    expect(first).toMatchObject({ taken: 8, left: 5, reason: { code: "QUEUE_FULL" } });
    await importAt(net, "mq1", first.receipt);
    expect(await net.waiting("to_mq2@mq1")).toEqual(numbered(8).slice(3));

    const narrow = await net.consume("narrow@mq2");
    expect(await importAt(net, "mq2", file)).toMatchObject({ known: 3, left: 0 });
    await net.until(() => narrow.count === 8);
    expect([narrow.texts, await net.waiting("wide@mq2")]).toEqual([numbered(8), numbered(5)]);
  },
);

story(
  "a message that can never fit stays with its sender, however often the file is imported",
  [CHAIN, { nodes: { mq2: { max_disk: "512KiB" } } }],
  async (net) => {
    await cut(net);
    await sendLarge(net, "mq1", "orders@mq2", LARGE);
    await net.send("mq1", "orders@mq2", ["small"]);
    const file = await fileFrom(net, "mq1", "mq2");
    await importAt(net, "mq2", file);

    const again = await importAt(net, "mq2", file);
    expect(again).toMatchObject({ left: 1, reason: { code: "TOO_LARGE" } });
    await importAt(net, "mq1", again.receipt);
    expect([await depth(net, "to_mq2@mq1"), await net.waiting("orders@mq2")]).toEqual([1, ["small"]]);
  },
);

story("an import that breaks off leaves no part of a body, and the next carries on", CHAIN, async (net) => {
  await cut(net);
  await net.sendApart("mq1", "orders@mq3", padded(4, 100_000));
  await sendLarge(net, "mq1", "orders@mq3", LARGE);
  const file = await fileFrom(net, "mq1", "mq2");

  await expect(importAt(net, "mq2", file.slice(0, -1))).rejects.toEqual(failure("BAD_ARGUMENT", "cut short"));
  await net.pass(SECOND);
  expect(net.keys("mq2", PREFIX.block)).toEqual([]);
  await net.reboot("mq2");
  expect(await importAt(net, "mq2", file)).toMatchObject({ known: 4, taken: 1 });
  await net.until(async () => (await depth(net, "orders@mq3")) === 5);
});

story(
  "what has been exported is not given to another provider",
  [
    "mq2 - mq1 - mq3",
    {
      nodes: {
        mq2: { queues: { work: { provide: { service: "work", priority: 9 } } } },
        mq3: { queues: { work: { provide: { service: "work", priority: 1 } } } },
      },
    },
  ],
  async (net) => {
    const [second, third] = [await net.consume("work@mq2"), await net.consume("work@mq3")];
    await net.pass(5 * SECOND);
    await net.ask("mq1", AdminService.method.setLinkPaused, { peer: "mq2", paused: true });
    await net.send("mq1", "service:work", ["carried"]);
    await importAt(net, "mq2", await fileFrom(net, "mq1", "mq2"));
    net.network.cut("mq1", "mq2");
    await net.pass(2 * MINUTE);
    expect([second.texts, third.texts]).toEqual([["carried"], []]);
  },
);

story("a file is refused that a link would not have brought", CHAIN, async (net) => {
  await cut(net);
  await net.send("mq1", "orders@mq2", ["a"]);
  const file = await fileFrom(net, "mq1", "mq2");
  const refuses = async (host: string, sections: Awaited<typeof file>, code: string, words: string) =>
    expect(importAt(net, host, sections)).rejects.toEqual(failure(code, words));
  const withHead = (change: object) => forged(file, (item) => item.head && Object.assign(item.head, change));

  await refuses("mq3", file, "REFUSED", 'for "mq2", not for mq3');
  await refuses("mq3", await withHead({ peer: "mq3" }), "REFUSED", "has no link with it");
  await refuses("mq2", await withHead({ network: "other" }), "REFUSED", "of network other");
  await refuses("mq2", await withHead({ kind: FileKind.SALVAGE }), "BAD_ARGUMENT", "a salvage");
  await refuses("mq2", await fileFrom(net, "mq1"), "BAD_ARGUMENT", "a backup");
  await refuses(
    "mq2",
    [{ ...file[0], content: file[0].content.map((byte) => byte ^ 1) }],
    "BAD_ARGUMENT",
    "checksum",
  );
  await refuses(
    "mq2",
    await forged(file, ({ bundle }) => bundle?.block.fill(0)),
    "PROTOCOL_ERROR",
    "checksum",
  );
  await refuses(
    "mq2",
    await forged(file, ({ bundle }) => bundle?.header?.path.pop()),
    "PROTOCOL_ERROR",
    "path",
  );
  await expect(fileFrom(net, "mq1", "mq3")).rejects.toEqual(failure("NOT_FOUND", "no link to mq3"));
  expect(await net.queueNames("mq2")).not.toContain("orders@mq2");
});
