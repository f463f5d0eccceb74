// The warehouse quotes prices, picks each line by itself, and packs when it has them all. docs/patterns.md explains it.
import { connect } from "hopmq";
import { aggregate, enrich, pipeline, split, translate } from "hopmq/patterns";

const mq = await connect(process.env.HOPMQ_NODE ?? "127.0.0.1:7420");

const STOCK = new Map([
  ["tea", { cents: 260, shelf: "A1" }],
  ["jam", { cents: 340, shelf: "B7" }],
]);

mq.reply("prices", (request) => ({ cents: STOCK.get(request.json().sku)?.cents }));

pipeline(mq, "picks")
  .pipe(split(({ id, skus }) => skus.map((sku) => ({ id, sku }))))
  .pipe(enrich(({ sku }) => STOCK.get(sku)))
  .via("packing")
  .pipe(aggregate({ timeout: "1h" }))
  .pipe(
    translate(({ items }) => ({ id: items[0].id, parcel: items.map(({ sku, shelf }) => `${sku} ${shelf}`) })),
  )
  .to("fulfilment@hq", { type: "packed" });
