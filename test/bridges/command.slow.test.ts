import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { cleanUp, freePorts, hopmq, Sites } from "../support/processes.js";
import { connectTo, Load, logged, saveCertificates } from "./ordeal.js";

afterAll(cleanUp);

test("a mistake in the command is named before anything is dialled", async () => {
  const [port] = await freePorts(1);
  const at = `me:sesame@127.0.0.1:${port}`;
  const mistakes = {
    [`mqtt mqtt://${at} --name a`]: "--in, --out or both",
    [`mqtt mqtt://${at} --name a --out a --order-key b`]: "--order-key does nothing without --in",
    [`mqtt mqtt://${at} --name a --out a --as b/#`]: "not an MQTT topic",
    [`mqtt amqp://${at} --name a --in a`]: "mqtt://",
    [`amqp amqp://${at} --name a --in a --bind b`]: "Add --exchange",
    [`amqp --name a --in a --password-file absent`]: "HOPMQ_BRIDGE_URL",
    [`webhook http://${at}/sesame a`]: "queue comes first",
    [`webhook a http://${at} -H content-length=1`]: "cannot be sent",
  };
  for (const [args, remedy] of Object.entries(mistakes)) {
    const { status, stderr } = await hopmq(`-n 127.0.0.1:${port} bridge ${args}`);
    expect([status, stderr]).toEqual([2, expect.stringContaining(remedy)]);
    expect(stderr).not.toContain("sesame");
  }
});

test("a webhook waits for its node, and loses nothing when the node, the bridge or the server is cut off", async () => {
  const sites = await Sites.create("mq1");
  const { certificate: cert, key } = await saveCertificates(sites);
  const server = createServer({ cert, key }, (request, response) => {
    const isKnown = request.headers.authorization === `Basic ${btoa("me:sesame")}`;
    buffer(request).then(
      (body) => (isKnown && load.note(body), response.end()),
      () => {},
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `https://me@127.0.0.1:${(server.address() as AddressInfo).port}/sesame`;
  const env = { HOPMQ_BRIDGE_URL: url, HOPMQ_BRIDGE_PASSWORD: "sesame" };
  const begin = () => sites.begin("-n mq1 bridge webhook out --concurrency 16 --ca ca.crt", { env });

  const first = begin();
  await logged(first, "Waiting for the node");
  await sites.start("mq1");
  const mq = await connectTo(sites);
  const load = new Load((body) => mq.send("out", body));
  load.start();
  await load.flowing();
  await sites.kill("mq1");
  await sites.start("mq1");
  await load.flowing();
  expect(load.doubled).toBe(0);
  await first.signal("SIGKILL");
  const second = begin();
  await load.flowing();
  server.closeAllConnections();
  await load.expectNoLoss();
  expect((await second.signal("SIGTERM")).status).toBe(0);
  expect(first.stderr + second.stderr).not.toContain("sesame");
});
