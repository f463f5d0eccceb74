import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { IPublishPacket } from "mqtt";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startFaultProxy } from "../support/fault-proxy.js";
import { Mosquitto, WITHOUT_MOSQUITTO } from "../support/mosquitto.js";
import { cleanUp, freePorts, Sites, until } from "../support/processes.js";
import { connectTo, drainInto, Load, logged, saveCertificates, startBridge, survive } from "./ordeal.js";

describe.skipIf(WITHOUT_MOSQUITTO)("a bridge to Mosquitto", () => {
  let sites: Sites;
  let broker: Mosquitto;
  let tlsPort: number;

  beforeAll(async () => {
    sites = await Sites.create("mq1");
    await saveCertificates(sites);
    tlsPort = (await freePorts(1))[0]!;
    broker = await Mosquitto.create([
      "max_packet_size 100000",
      `listener ${tlsPort} 127.0.0.1`,
      `cafile ${sites.directory}/ca.crt`,
      `certfile ${sites.directory}/server.crt`,
      `keyfile ${sites.directory}/server.key`,
      "require_certificate true",
    ]);
    await sites.start("mq1");
  });
  afterAll(async () => {
    await broker?.destroy();
    await cleanUp();
  });

  async function listen(filter: string) {
    const packets: IPublishPacket[] = [];
    const client = await broker.connect();
    client.on("message", (_topic, _body, packet) => packets.push(packet));
    await client.subscribeAsync(filter, { qos: 1 });
    return { client, packets };
  }

  test("topics, headers and fields cross each way, and nothing is echoed", async () => {
    const mq = await connectTo(sites);
    await mq.subscriptions.add("both", "plant.**");
    await mq.subscriptions.add("seen", "plant.**");
    const { client, packets } = await listen("plant/#");
    const flags =
      "--name both --in plant/# --out both --map-header Unit=unit --drop-header secret --order-key {2}";
    const bridge = await startBridge(sites, `mqtt ${broker.url} ${flags}`);
    const seen = mq.receive("seen");

    const properties = {
      userProperties: { Unit: "°C", secret: "x", twice: ["a", "b"], "hopmq-type": "reading" },
      contentType: "text/plain",
      correlationData: Buffer.from("c-1"),
      responseTopic: "answers/1",
      messageExpiryInterval: 600,
    };
    await client.publishAsync("plant/oven 1.a/heat", Buffer.from([0, 255]), { qos: 2, properties });
    const { value: arrived } = await seen.next();
    expect(arrived!.toJSON()).toMatchObject({
      topic: "plant.oven_1_a.heat",
      bodyBase64: "AP8=",
      sender: "both",
      type: "reading",
      contentType: "text/plain",
      correlationId: "c-1",
      orderKey: "oven 1.a",
      expiresAt: expect.any(String),
    });
    expect(arrived!.headers).toEqual({
      unit: "°C",
      twice: "a, b",
      "mqtt-topic": "plant/oven 1.a/heat",
      "mqtt-response-topic": "answers/1",
      "hopmq-via": "both topic:plant.oven_1_a.heat",
    });

    // An answer that copies every header is no echo.
    const options = {
      headers: { ...arrived!.headers, empty: "" },
      type: "order",
      correlationId: "c-1",
      ttl: "10m",
    };
    const { id } = await mq.publish("plant.oven.set", { heat: 200 }, options);
    await until(() => packets.length === 2);
    expect(packets[1]).toMatchObject({
      topic: "plant/oven/set",
      payload: Buffer.from('{"heat":200}'),
      properties: {
        userProperties: { Unit: "°C", empty: "", "hopmq-id": id, "hopmq-type": "order" },
        contentType: "application/json",
        correlationData: Buffer.from("c-1"),
        responseTopic: "answers/1",
        messageExpiryInterval: expect.closeTo(600, -2),
      },
    });

    // Each echo would be ahead of this.
    await client.publishAsync("plant/end", "", { qos: 0 });
    const topics = [(await seen.next()).value!.topic, (await seen.next()).value!.topic];
    expect(topics).toEqual(["plant.oven.set", "plant.end"]);
    await until(async () => (await sites.depth("both@mq1")) === 0);
    expect((await bridge.signal("SIGINT")).log.at(-1)).toMatchObject({
      in: { carried: 2, echoes: 1 },
      out: { carried: 1, echoes: 2 },
    });
    expect(packets.map(({ topic }) => topic)).toEqual(["plant/oven 1.a/heat", "plant/oven/set", "plant/end"]);
  });

  test("what cannot cross is kept with its reason, and holds nothing up", async () => {
    const mq = await connectTo(sites);
    const { client, packets } = await listen("odd-out");
    await startBridge(sites, `mqtt ${broker.url} --name odd --in odd/# --to odd-{2} --out odd-out`);
    await client.publishAsync("odd", "no second word", { qos: 1 });
    await client.publishAsync("odd/in@far,x", "fine", { qos: 1 });
    await mq.send("odd-out", "", { headers: { note: "two\nlines" } });
    await mq.send("odd-out", Buffer.alloc(200_000));
    await mq.send("odd-out", "fine");

    await until(async () => packets.length > 0 && (await sites.depth("odd-in_far_x@mq1")) === 1);
    expect(packets.map(({ payload }) => payload.toString())).toEqual(["fine"]);
    expect(await sites.json("-n mq1 queue peek odd.refused")).toMatchObject({
      body: "no second word",
      headers: { "hopmq-refused": expect.stringContaining("BAD_ADDRESS"), "mqtt-topic": "odd" },
    });
    const { stdout } = await sites.run("-n mq1 --json dead-letter list");
    expect(stdout).toMatch(/control character[^]*Packet Size/);
    await sites.run("-n mq1 dead-letter drop --all --yes");
  });

  test("with 3.1.1, what would come back is not published", async () => {
    const mq = await connectTo(sites);
    const { client, packets } = await listen("old/#");
    const flags =
      "--protocol 3.1.1 --name old --in old/in --to old-in --out old --as old/{header.to} --retain";
    await startBridge(sites, `mqtt ${broker.url} ${flags}`);
    await mq.send("old", "echo", { headers: { to: "in" } });
    await mq.send("old", "out", { headers: { to: "out" } });
    await until(() => packets.length > 0);
    await client.publishAsync("old/in", "in", { qos: 1 });
    expect((await sites.run("-n mq1 receive old-in")).stdout).toBe("in\n");
    expect((await sites.run("-n mq1 receive dead-letters")).stdout).toBe("echo\n");
    const late = await listen("old/out");
    expect(await until(() => late.packets[0])).toMatchObject({ retain: true, payload: Buffer.from("out") });
  });

  test("a password may come from a file or the environment, goes over TLS, and is never shown", async () => {
    const url = `mqtts://${broker.user}@127.0.0.1:${tlsPort}`;
    const flags = "--name tls --out tls --cert client.crt --key client.key --log-level debug";
    writeFileSync(join(sites.directory, "secret"), Buffer.from(`\ufeff${broker.password}\r\n`, "utf16le"));
    const env = { HOPMQ_BRIDGE_URL: url, HOPMQ_BRIDGE_PASSWORD: broker.password, DEBUG: "mqttjs*" };
    const runs = [
      await startBridge(sites, `mqtt ${url} ${flags} --ca ca.crt --password-file secret`),
      await startBridge(sites, `mqtt ${flags} --ca ca.crt --name other`, { env }),
      await sites.run(`-n mq1 bridge mqtt ${flags}`, { env }),
      await sites.run(`-n mq1 bridge mqtt ${broker.url.replace("sesame", "sesame2")} --name wrong --in a`),
    ];
    expect(runs.map(({ status }) => status)).toEqual([undefined, undefined, 4, 4]);
    expect(runs[2]!.stderr).toContain("--ca");
    expect(runs[3]!.stderr).toContain("its password");
    expect(runs.map(({ stderr }) => stderr).join()).not.toContain("sesame");
  });

  test("what the broker has not confirmed is sent again, by this bridge or the next", async () => {
    const proxy = await startFaultProxy(broker.port);
    onTestFinished(() => proxy.close());
    const mq = await connectTo(sites);
    const load = new Load((body) => mq.send("doubt", body));
    (await listen("doubt")).client.on("message", (_, body) => load.note(body));
    const args = `mqtt ${broker.url.replace(`:${broker.port}`, `:${proxy.port}`)} --name doubt --out doubt`;
    const bridge = await startBridge(sites, args);
    for (const isKilled of [false, true]) {
      proxy.blackhole("up");
      await load.burst(100);
      await until(async () =>
        (await sites.run("-n mq1 --json queue peek doubt")).stdout.includes('"attempt":1'),
      );
      if (isKilled) await bridge.signal("SIGKILL");
      await proxy.cut();
      await proxy.heal();
      if (isKilled) await startBridge(sites, args);
      await load.expectNoLoss();
      await until(async () => (await sites.depth("doubt@mq1")) === 0);
    }
    expect([...load.arrived]).toEqual(Array.from({ length: 200 }, (_, at) => at + 1));
  });

  test("nothing is lost when the node or the bridge is killed, or the broker restarts, under load", async () => {
    const mq = await connectTo(sites);
    const properties = { sessionExpiryInterval: 3600 };
    const client = await broker.connect({
      clientId: "device",
      clean: false,
      reconnectPeriod: 50,
      properties,
    });
    const inward = new Load((body) => client.publishAsync("load/in", body, { qos: 1 }));
    const outward = new Load((body) => mq.send("leaving", body));
    await drainInto(inward, sites, "arrived");
    client.on("message", (_, body) => outward.note(body)).on("error", () => {});
    await client.subscribeAsync("leaving", { qos: 1 });
    const args = `mqtt ${broker.url} --name load --in load/in --to arrived --out leaving`;
    const restartBroker = () => broker.stop().then(() => broker.start());
    const bridge = await survive({ sites, args, inward, outward, restartBroker });

    // Killed, Mosquitto itself loses what it has confirmed. The bridge can only carry on.
    for (const load of [inward, outward]) load.start();
    await Promise.all([inward.flowing(), outward.flowing()]);
    await broker.kill();
    await logged(bridge, "Lost connection 2");
    await broker.start();
    await logged(bridge, "take messages (connection 3)");
    await Promise.all([inward.burst(500), outward.burst(500)]);
    await Promise.all([inward.flowing(), outward.flowing()]);
    await Promise.all([inward.stop(), outward.stop()]);
    await until(async () => (await sites.depth("leaving@mq1")) === 0);
  });
});
