// The shop takes orders in two formats, keeps a journal, and lets no card number leave. docs/patterns.md explains it.
import { connect } from "hopmq";
import { contentFilter, normalise, pipeline, wireTap } from "hopmq/patterns";

const mq = await connect(process.env.HOPMQ_NODE ?? "127.0.0.1:7400");

const read = normalise({
  "application/json": (message) => message.json(),
  "text/csv": (message) => {
    const [id, ...skus] = message.text().trim().split(",");
    return { id, skus };
  },
});

pipeline(mq, "till", { read })
  .pipe(contentFilter(["id", "skus"]))
  .pipe(wireTap("journal"))
  .to("orders@hq");
