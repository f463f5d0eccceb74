import { EventEmitter } from "node:events";
import type { Options } from "amqplib";
import { expect, test, vi } from "vitest";
import { amqpBridge } from "../../src/bridges/amqp.js";
import { Remote } from "../../src/bridges/remote.js";
import { runInProcess } from "./in-process.js";

// A broker with no queues, which confirms two messages at a time. AMQP allows that, though RabbitMQ does not do it.
vi.mock("amqplib", () => {
  const unconfirmed: (() => void)[] = [];
  const channel = Object.assign(new EventEmitter(), {
    close: async () => {},
    publish(
      _to: string,
      routingKey: string,
      _body: Buffer,
      properties: Options.Publish,
      confirm: () => void,
    ) {
      channel.emit("return", { fields: { routingKey }, properties });
      if (unconfirmed.push(confirm) === 2) for (const each of unconfirmed.splice(0)) each();
    },
  });
  const model = { createConfirmChannel: async () => channel, close: async () => {} };
  return { connect: async () => Object.assign(new EventEmitter(), model) };
});

test("two copies of a publication that the broker returns are both kept", async () => {
  const remote = new Remote("amqp://127.0.0.1", ["amqp"]);
  const once = { retry: { attempts: 1 }, subscribe: "twins" };
  const bridge = amqpBridge(remote, { name: "twins", out: ["left", "right"] });
  const { mq, take } = await runInProcess(bridge, { left: once, right: once });
  const { id } = await mq.publish("twins", "");
  expect(await take("dead-letters", 2)).toMatchObject([{ id }, { id }]);
});
