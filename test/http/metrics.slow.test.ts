import { execFileSync } from "node:child_process";
import { describe, expect, onTestFinished, test } from "vitest";
import { MAX_METRIC_NAMES } from "../../src/server/http/limits.js";
import { CHAIN, serveNetwork } from "../console/served-network.js";
import { findProgram } from "../support/broker-process.js";
import { callAt } from "./support.js";

function promtool(words: string, input = "") {
  return execFileSync("promtool", words.split(" "), { input, encoding: "utf8", stdio: "pipe" });
}

test("queues beyond the limit, and temporary ones, are added up under one label", async () => {
  const network = await serveNetwork(CHAIN);
  onTestFinished(() => network.close());
  const client = await network.connect("mq1");
  await Promise.all(
    Array.from({ length: MAX_METRIC_NAMES + 25 }, (_, index) => client.send(`q${index}`, "")),
  );
  (await network.connect("mq2")).reply("echo", () => "");
  await client.request("echo@mq2", "");
  const depths = async () => {
    const { text } = await callAt(network.url, "GET /metrics");
    return text.split("\n").filter((line) => /^hopmq_queue_messages.*local/.test(line));
  };
  const unnumbered = async () => (await depths()).filter((line) => !line.includes('"q'));
  // The reply counts until its acknowledgement has reached the node.
  await expect
    .poll(unnumbered, { timeout: 30_000 })
    .toEqual([
      'hopmq_queue_messages{queue="dead-letters",kind="local"} 0',
      'hopmq_queue_messages{queue="(other)",kind="local"} 25',
      'hopmq_queue_messages{queue="tmp.*",kind="local"} 0',
    ]);
  expect(await depths()).toHaveLength(MAX_METRIC_NAMES + 3);
});

describe.skipIf(!findProgram("promtool") && !process.env.CI)("promtool", () => {
  test("finds nothing wrong with the metrics, as it would with a repeated type", async () => {
    const network = await serveNetwork(CHAIN);
    onTestFinished(() => network.close());
    const client = await network.connect("mq1");
    for (const address of ["заказы", "注文.1", "orders@mq3"]) await client.send(address, "");
    await client.send("orders", "", { ttl: "1ms" });
    const scrape = async () => (await callAt(network.url, "GET /metrics")).text;
    await expect.poll(scrape, { timeout: 30_000 }).toContain('reason="expired"');
    const text = await scrape();
    expect(promtool("check metrics", text)).toBe("");
    expect(() => promtool("check metrics", text + text)).toThrow("second");
  });

  test("accepts the example rules, and each fires when it should and only then", () => {
    expect(promtool("check rules --lint-fatal docs/examples/prometheus/alerts.yaml")).toContain("SUCCESS");
    expect(promtool("test rules test/http/alerts.test.yaml")).toContain("SUCCESS");
  });
});
