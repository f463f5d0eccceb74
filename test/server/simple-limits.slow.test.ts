import { expect } from "vitest";
import { SimpleService } from "../../src/gen/hopmq/v1/simple_pb.js";
import { MAX_RECEIPTS } from "../../src/server/simple/limits.js";
import { ask, client, dial } from "../access/callers.js";
import { story } from "../scenarios/story.js";

const { sendMessage, receiveMessage } = SimpleService.method;
const SHOP = client("shop");

story(
  "waiting receives are bounded, and one that is cancelled gives up its place",
  "s1 - hq",
  async (net) => {
    const polls = Array.from({ length: MAX_RECEIPTS }, () => dial(net, "hq", SHOP, receiveMessage));
    for (const { stream } of polls) stream.send({ queue: "q", wait: "1h" });
    await net.pass(100);
    await expect(ask(net, "hq", SHOP, receiveMessage, { queue: "q" })).rejects.toMatchObject({
      code: "LIMIT_REACHED",
    });
    for (const { stream } of polls) stream.close();
    await net.pass(100);
    await ask(net, "hq", SHOP, sendMessage, { address: "q" });
    expect((await ask(net, "hq", SHOP, receiveMessage, { queue: "q" })).message?.attempt).toBe(1);
  },
);
