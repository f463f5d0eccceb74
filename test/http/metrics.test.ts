import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { family } from "../../src/server/http/metrics/exposition.js";
import { CHAIN, serveNetwork } from "../console/served-network.js";
import { callAt } from "./support.js";

async function serve() {
  const network = await serveNetwork(CHAIN);
  onTestFinished(() => network.close());
  const scrape = async () => (await callAt(network.url, "GET /metrics")).text.split("\n");
  return { network, scrape, client: await network.connect("mq1") };
}

test("the metrics follow messages and links", async () => {
  const { network, scrape, client } = await serve();
  for (const address of ["заказы", "заказы", "заказы", "orders@mq3"]) await client.send(address, "four");
  for await (const message of client.receive("заказы", { limit: 1 })) await message.ack();
  await expect
    .poll(scrape)
    .toContain('hopmq_queue_acknowledged_messages_total{queue="to_mq2",kind="transmit"} 1');
  network.lines.cut("mq1", "mq2");
  await client.send("orders@mq3", "waits");
  await expect
    .poll(scrape)
    .toEqual(
      expect.arrayContaining([
        'hopmq_queue_messages{queue="заказы",kind="local"} 2',
        'hopmq_queue_bytes{queue="заказы",kind="local"} 8',
        'hopmq_queue_entered_messages_total{queue="заказы",kind="local"} 3',
        'hopmq_queue_acknowledged_messages_total{queue="заказы",kind="local"} 1',
        'hopmq_queue_messages{queue="to_mq2",kind="transmit"} 1',
        'hopmq_link_state{peer="mq2",state="up"} 0',
        'hopmq_link_state{peer="mq2",state="down"} 1',
      ]),
    );
});

test("a label cannot end its line or its quotes", () => {
  expect(family("a", "b", [[{ reason: 'x"} 1\nup{y="\\' }, 1]])).toBe(
    '# HELP a b\n# TYPE a gauge\na{reason="x\\"} 1\\nup{y=\\"\\\\"} 1\n',
  );
});

test("the manual lists every metric, and the example alerts use no other", async () => {
  const names = (await (await serve()).scrape()).flatMap((line) => /^# TYPE (\S+)/.exec(line)?.[1] ?? []);
  const namesIn = (file: string) => [...new Set(readFileSync(file, "utf8").match(/\b(hopmq|process)_\w+/g))];
  expect(namesIn("docs/metrics.md").sort()).toEqual(names.sort());
  expect(names).toEqual(expect.arrayContaining(namesIn("docs/examples/prometheus/alerts.yaml")));
});
