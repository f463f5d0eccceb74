import type { DescMethod, MessageInitShape } from "@bufbuild/protobuf";
import { expect } from "vitest";
import { Settlement, SimpleService } from "../../src/gen/hopmq/v1/simple_pb.js";
import { ask, client } from "../access/callers.js";
import { MINUTE, story } from "../scenarios/story.js";
import type { Story } from "../scenarios/story.js";

const { sendMessage, requestReply, receiveMessage, settleMessage, extendLease } = SimpleService.method;
const SHOP = client("shop");

function call<Method extends DescMethod>(
  net: Story,
  method: Method,
  request: MessageInitShape<Method["input"]>,
) {
  return ask(net, "hq", SHOP, method, request);
}

story("unary calls send, receive, extend and settle", "s1 - hq", async (net) => {
  const message = { body: new Uint8Array([1, 2]), headers: { orderId: "7" }, type: "paid" };
  const precedence = { case: "priority", value: 0 } as const;
  const { id } = await ask(net, "s1", SHOP, sendMessage, {
    address: "q@hq",
    ttl: "1h",
    precedence,
    ...message,
  });
  const first = await call(net, receiveMessage, { queue: "q", wait: "1m" });
  expect(first.message).toMatchObject({
    ...message,
    id,
    priority: 0,
    sender: "shop",
    path: ["s1", "hq"],
    attempt: 1,
  });

  await call(net, extendLease, { receipt: first.receipt, duration: "10m" });
  expect(await call(net, receiveMessage, { queue: "q", wait: "5m" })).toMatchObject({ receipt: "" });
  await expect(call(net, settleMessage, { receipt: first.receipt })).rejects.toThrow("set settlement");
  await call(net, settleMessage, { receipt: first.receipt, settlement: Settlement.RETRY, delay: "1s" });
  const { receipt, message: again } = await call(net, receiveMessage, { queue: "q", wait: "1m" });
  expect(again).toMatchObject({ id, attempt: 2, redelivered: true });
  await call(net, settleMessage, { receipt, settlement: Settlement.ACK });
  expect(await net.waiting("q@hq")).toEqual([]);
});

story("a unary request gets its reply, also after the caller has rested", "s1 - hq", async (net) => {
  await (await net.client("s1")).reply("q", (message) => message.text().toUpperCase()).ready;
  for (const text of ["a", "b"]) {
    const { reply } = await call(net, requestReply, { address: "q@s1", body: Buffer.from(text) });
    expect(Buffer.from(reply!.body).toString()).toBe(text.toUpperCase());
    await net.pass(21 * MINUTE);
    expect((await net.queueNames("hq")).filter((name) => name.startsWith("tmp."))).toEqual([]);
  }
});

story(
  "a unary send whose write fails is stored once, whether or not that write landed",
  "s1 - hq",
  async (net) => {
    await call(net, sendMessage, { address: "q", body: Buffer.from("first") });
    for (const landed of [true, false]) {
      await net.settle();
      net.site("hq").disk.failNextWrite(landed);
      await call(net, sendMessage, { address: "q", body: Buffer.from(String(landed)) });
    }
    expect(await net.waiting("q@hq")).toEqual(["first", "true", "false"]);
  },
);

story(
  "a node that stops finishes its unary sends, and says which calls it left in doubt",
  "s1 - hq",
  async (net) => {
    const request = call(net, requestReply, { address: "idle", timeout: "1h" }).catch(
      (error: unknown) => error,
    );
    await net.pass(100);
    net.site("hq").disk.syncLatencyMs = () => 200;
    const sent = call(net, sendMessage, { address: "q", body: Buffer.from("a") });
    await net.pass(100);
    await net.restart("hq");
    expect([await sent, await request]).toMatchObject([{ recipients: 1 }, { code: "OUTCOME_UNKNOWN" }]);
  },
);
