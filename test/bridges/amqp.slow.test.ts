import { promisify } from "node:util";
import type { ConfirmChannel, ConsumeMessage, Options } from "amqplib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { cleanUp, freePorts, Sites, until } from "../support/processes.js";
import { RabbitMq, WITHOUT_RABBITMQ } from "../support/rabbitmq.js";
import { connectTo, drainInto, Load, logged, saveCertificates, startBridge, survive } from "./ordeal.js";

describe.skipIf(WITHOUT_RABBITMQ)("a bridge to RabbitMQ", () => {
  let sites: Sites;
  let broker: RabbitMq;
  let tlsPort: number;
  let channel: ConfirmChannel;

  beforeAll(async () => {
    const queues = { picky: { retry: { attempts: 2, backoff: ["10ms"] } } };
    sites = await Sites.create("mq1", ({ nodes }) => Object.assign(nodes.mq1!, { queues }));
    await saveCertificates(sites, "tester");
    tlsPort = (await freePorts(1))[0]!;
    const settings = {
      max_message_size: 100_000,
      "listeners.ssl.1": `127.0.0.1:${tlsPort}`,
      "ssl_options.cacertfile": `${sites.directory}/ca.crt`,
      "ssl_options.certfile": `${sites.directory}/server.crt`,
      "ssl_options.keyfile": `${sites.directory}/server.key`,
      "ssl_options.verify": "verify_peer",
      "auth_mechanisms.1": "PLAIN",
      "auth_mechanisms.2": "EXTERNAL",
      ssl_cert_login_from: "common_name",
    };
    broker = await RabbitMq.create({ settings, plugins: ["rabbitmq_auth_mechanism_ssl"] });
    channel = await broker.channel();
    await sites.start("mq1");
  });
  afterAll(async () => {
    await broker?.destroy();
    await cleanUp();
  });

  async function publish(exchange: string, key: string, body: string, options: Options.Publish = {}) {
    await promisify(channel.publish.bind(channel))(exchange, key, Buffer.from(body), {
      persistent: true,
      ...options,
    });
  }

  async function listen(queue: string, options?: Options.AssertQueue) {
    const deliveries: ConsumeMessage[] = [];
    await channel.assertQueue(queue, options);
    await channel.consume(queue, (delivery) => deliveries.push(delivery!), { noAck: true });
    return deliveries;
  }

  test("routing keys, headers and properties cross each way, and nothing is echoed", async () => {
    const mq = await connectTo(sites);
    await mq.subscriptions.add("both", "prices.**");
    await mq.subscriptions.add("seen", "prices.**");
    const deliveries = await listen("spy");
    await channel.bindQueue("spy", "amq.topic", "prices.#");
    const flags = "--exchange amq.topic --in to-hopmq --bind prices.# --out both";
    const key = "--idempotency-key {header.amqp-message-id}";
    const bridge = await startBridge(sites, `amqp ${broker.url} --name both ${flags} ${key}`);
    const seen = mq.receive("seen");

    const fields = { type: "price", contentType: "text/plain", correlationId: "c-1" };
    const headers = { till: 4, open: true, tags: ["a", "b"], name: "grüße" };
    const options = {
      ...fields,
      headers,
      messageId: "m-1",
      replyTo: "answers",
      priority: 200,
      expiration: 600_000,
    };
    for (const _ of ["once", "again"]) await publish("amq.topic", "prices.eu", "tea", options);
    const { value: arrived } = await seen.next();
    expect(arrived!.toJSON()).toMatchObject({
      ...fields,
      topic: "prices.eu",
      body: "tea",
      priority: 9,
      expiresAt: expect.any(String),
      headers: { till: "4", open: "true", tags: '["a","b"]', name: "grüße", "amqp-reply-to": "answers" },
    });

    const answer = { ...fields, priority: 9, ttl: "10m" };
    const { id } = await mq.publish("prices.us", "jam", {
      ...answer,
      headers: { CC: "spy", "amqp-reply-to": "me" },
    });
    expect(await until(() => deliveries[2])).toMatchObject({
      fields: { routingKey: "prices.us" },
      content: Buffer.from("jam"),
      properties: {
        ...fields,
        priority: 9,
        messageId: id,
        replyTo: "me",
        deliveryMode: 2,
        expiration: expect.any(String),
      },
    });

    // Each echo would be ahead of this.
    await publish("amq.topic", "prices.end", "");
    const topics = [(await seen.next()).value!.topic, (await seen.next()).value!.topic];
    expect(topics).toEqual(["prices.us", "prices.end"]);
    await until(async () => (await sites.depth("both@mq1")) === 0);
    expect((await bridge.signal("SIGINT")).log.at(-1)).toMatchObject({
      in: { carried: 2, duplicates: 1, echoes: 1 },
      out: { carried: 1, echoes: 2 },
    });
    expect(deliveries).toHaveLength(4);
    expect(await channel.checkQueue("to-hopmq")).toMatchObject({ messageCount: 0 });
  });

  test("what the broker returns, refuses or hangs up on becomes a dead letter, and the rest arrives", async () => {
    const mq = await connectTo(sites);
    const deliveries = await listen("open");
    await channel.assertQueue("full", { maxLength: 0, arguments: { "x-overflow": "reject-publish" } });
    const send = (to: string, body: string) => mq.send("picky", body, { headers: { to } });
    await Promise.all([
      send("open", "x".repeat(200_000)),
      send("nowhere", ""),
      send("full", ""),
      send("open", "fine"),
    ]);
    await startBridge(sites, `amqp ${broker.url} --name picky --out picky --as {header.to}`);

    const reasons = [];
    for await (const letter of mq.receive("dead-letters", { limit: 3 })) {
      reasons.push(letter.reasonText);
      await letter.ack();
    }
    for (const reason of ["No queue of the broker", "has refused it", "is larger than"])
      expect(reasons).toContainEqual(expect.stringContaining(reason));
    expect(new Set(deliveries.map(({ content }) => content.toString()))).toEqual(new Set(["fine"]));
  });

  test("the broker's dead letter of what went out is not dropped as an echo", async () => {
    const mq = await connectTo(sites);
    await channel.assertQueue("hasty", { messageTtl: 0, deadLetterExchange: "amq.fanout" });
    await channel.assertQueue("failed");
    await channel.bindQueue("failed", "amq.fanout", "");
    await startBridge(sites, `amqp ${broker.url} --name back --in failed --to failed --out hasty`);
    await mq.send("hasty", "unread");
    expect((await sites.run("-n mq1 receive back.refused --wait 10s")).stdout).toBe("unread\n");
  });

  test("a publisher cannot pass for another user, or name an exchange that it did not use", async () => {
    const mq = await connectTo(sites);
    await channel.assertQueue("claims");
    await publish("", "claims", "", { headers: { "amqp-user-id": "boss", "amqp-exchange": "payroll" } });
    await startBridge(sites, `amqp ${broker.url} --name claims --in claims --to claims`);
    const { value: arrived } = await mq.receive("claims").next();
    expect(Object.keys(arrived!.headers).toSorted()).toEqual(["amqp-routing-key", "hopmq-via"]);
  });

  test("a mistake ends the command at once, but a queue that goes later is waited for", async () => {
    const refusal = async (url: string, flags: string) => {
      const { status, stderr } = await sites.run(`-n mq1 --json bridge amqp ${url} --name wrong ${flags}`);
      expect(stderr).not.toContain("sesame");
      return [status, JSON.parse(stderr).code];
    };
    expect(await refusal(broker.url.replace("sesame", "sesame2"), "--in a")).toEqual([4, "ACCESS_DENIED"]);
    expect(await refusal(`${broker.url}/elsewhere`, "--in a")).toEqual([4, "ACCESS_DENIED"]);
    expect(await refusal(`amqps://127.0.0.1:${tlsPort}`, "--in a")).toEqual([4, "BAD_CERTIFICATE"]);
    expect(await refusal(broker.url, "--in absent")).toEqual([4, "NOT_FOUND"]);
    expect(await refusal(broker.url, "--out a --exchange absent")).toEqual([4, "NOT_FOUND"]);

    await channel.assertQueue("brief");
    const tls = "--ca ca.crt --cert client.crt --key client.key";
    const bridge = await startBridge(
      sites,
      `amqp amqps://127.0.0.1:${tlsPort}/%2F ${tls} --name brief --in brief --to brief`,
    );
    await channel.deleteQueue("brief");
    await logged(bridge, "lacks a queue");
    await channel.assertQueue("brief");
    await publish("", "brief", "back");
    expect((await sites.run("-n mq1 receive brief")).stdout).toBe("back\n");
  });

  test("nothing is lost when the node, the bridge or the broker is killed under load", async () => {
    const mq = await connectTo(sites);
    const inward = new Load((body) => publish("", "load", body));
    const outward = new Load((body) => mq.send("leaving", body));
    await drainInto(inward, sites, "arrived");
    const attach = async () => {
      const own = await broker.channel();
      for (const queue of ["load", "leaving"])
        await own.assertQueue(queue, { arguments: { "x-queue-type": "quorum" } });
      await own.prefetch(1000);
      await own.consume("leaving", (delivery) => {
        outward.note(delivery!.content);
        own.ack(delivery!);
      });
      channel = own;
    };
    await attach();
    const args = `amqp ${broker.url} --name load --in load --to arrived --out leaving`;
    const restartBroker = async () => {
      await broker.kill();
      await broker.start();
      await attach();
    };
    await survive({ sites, args, inward, outward, restartBroker });
  });
});
