// A user's program. It is compiled and run outside the checkout, against the installed package.
import { connect, HopmqError } from "hopmq";
import type { Client, ErrorCode, Message } from "hopmq";
import { startNode } from "hopmq/node";
import type { RunningNode } from "hopmq/node";
import { aggregate, contentFilter, enrich, pipeline, split, translate } from "hopmq/patterns";
import { startNetwork } from "hopmq/testing";
import type { TestNetwork } from "hopmq/testing";

const node: RunningNode = await startNode({ topology: "hopmq.yaml", node: "mq1", data: "data/mq1" });
const mq: Client = await connect(node.address);
await mq.send("orders", { total: 12 });
for await (const message of mq.receive("orders", { limit: 1 })) {
  console.log((message satisfies Message).text());
  await message.ack();
}
try {
  // @ts-expect-error If the package's types had decayed to `any`, this would compile.
  await mq.send("orders", "", { priority: "high" });
} catch (error) {
  if (error instanceof HopmqError) console.log(error.code satisfies ErrorCode);
}
await mq.close();
await node.stop();

const network: TestNetwork = await startNetwork("shop - hq");
const [shop, hq] = [await network.connect("shop"), await network.connect("hq")];
network.cut("shop", "hq");
await shop.send("sales@hq", "tea");
network.heal("shop", "hq");
for await (const sale of hq.receive("sales", { limit: 1 })) {
  console.log(...sale.path);
  await sale.ack();
}

const running = pipeline<{ lines: { sku: string; cents: number }[] }>(hq, "orders")
  .pipe(split(({ lines }) => lines))
  .pipe(enrich(async ({ cents }) => ({ tax: cents / 5 })))
  .pipe(contentFilter(["tax"]))
  .via("lines")
  .pipe(aggregate({ timeout: "1m" }))
  // @ts-expect-error Each step knows the type of what the last has passed on.
  .pipe(translate(({ items }) => items.map(({ tax, sku }) => [tax satisfies number, sku])))
  .to("taxes");
await running.stop();
await network.close();
