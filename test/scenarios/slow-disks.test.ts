import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { PREFIX } from "../../src/store/keys.js";
import { MINUTE, SECOND, story } from "./story.js";

story(
  "a transit node passes a message on during its own sync, and acknowledges only after",
  "a - b - c",
  async (net) => {
    const inbox = await net.consume("q@c");
    await net.pass(SECOND);
    net.site("b").disk.syncLatencyMs = () => MINUTE;
    await net.send("a", "q@c", ["early"]);
    await net.until(() => inbox.count === 1, SECOND);
    await net.pass(SECOND);
    expect(net.keys("a", PREFIX.entry)).toHaveLength(1);

    net.site("b").crash({ silently: false, landed: false });
    net.site("b").disk.syncLatencyMs = () => 2;
    await net.site("b").start();
    await net.send("a", "q@c", ["next"]);
    await net.until(() => inbox.count >= 2);
    await net.settle();
    expect(inbox.texts).toEqual(["early", "next"]);
  },
);

story(
  "an origin sends nothing before its own sync, nor what has come in behind it",
  "a - b - c",
  async (net) => {
    const inbox = await net.consume("q@c");
    await net.client("b");
    await net.pass(SECOND);
    net.site("b").disk.syncLatencyMs = () => MINUTE;
    const sent = net.send("b", "q@c", ["own"]);
    await net.send("a", "q@c", ["passing"]);
    await net.pass(SECOND);
    expect(inbox.count).toBe(0);

    net.site("b").crash({ silently: false, landed: false });
    net.site("b").disk.syncLatencyMs = () => 2;
    await Promise.all([net.site("b").start(), sent]);
    await net.until(() => inbox.count >= 2);
    await net.settle();
    expect(inbox.texts.sort()).toEqual(["own", "passing"]);
  },
);

story(
  "nothing is passed on early while a removal is not on disk, which a crash would undo",
  ["a - b - c", { nodes: { c: { queues: { q: { max_depth: 1 } } } } }],
  async (net) => {
    await net.sendApart("a", "q@c", ["0", "1"], 1, SECOND);
    net.site("b").disk.syncLatencyMs = () => MINUTE;
    net.ask("b", AdminService.method.purgeQueue, { queue: "to_c" }).catch(() => {});
    await net.pass(SECOND);
    const inbox = await net.consume("q@c");
    await net.pass(SECOND);
    await net.sendApart("a", "q@c", ["2"], 1, SECOND);

    net.site("b").crash({ silently: false, landed: false });
    net.site("b").disk.syncLatencyMs = () => 2;
    await net.site("b").start();
    await net.until(() => inbox.count === 3);
    expect(inbox.texts).toEqual(["0", "1", "2"]);
  },
);
