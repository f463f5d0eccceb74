// Head office has each order priced, waits for its payment, and has it packed. docs/patterns.md explains it.
import { connect } from "hopmq";
import { composedProcessor, pipeline, processManager, translate } from "hopmq/patterns";

const mq = await connect(process.env.HOPMQ_NODE ?? "127.0.0.1:7410");

const questions = ({ skus }) => skus.map((sku) => ({ to: "prices@warehouse", body: { sku } }));

pipeline(mq, "orders")
  .pipe(composedProcessor(questions, { timeout: "1h" }))
  .pipe(
    translate(({ body: order, outcomes }) => {
      const prices = outcomes.map(({ reply }) => reply?.cents);
      return { ...order, cents: prices.includes(undefined) ? undefined : prices.reduce((a, b) => a + b, 0) };
    }),
  )
  .to("fulfilment", { type: "priced" });

const end = (id, status, more) => ({ state: undefined, pass: [{ id, status, ...more }] });

/** The price and the payment can come in either order. */
function onMessage(state = {}, event, { type }) {
  const { id } = event;
  if (type === "packed") return end(id, "shipped", { cents: state.priced.cents, parcel: event.parcel });
  if (type === "priced" && event.cents === undefined)
    return end(id, "not in stock", { paid: "paid" in state });
  const next = { ...state, [type]: event };
  const isReady = "priced" in next && "paid" in next && !(type in state);
  return { state: next, send: isReady ? [{ to: "picks@warehouse", body: next.priced }] : [] };
}

/** An order that the warehouse has is never given up. */
function onTimeout(state, id) {
  return state.priced && state.paid ? { state } : end(id, "cancelled", { paid: "paid" in state });
}

pipeline(mq, "fulfilment")
  .pipe(processManager({ key: ({ id }) => id, timeout: "1d", onMessage, onTimeout }))
  .to("statuses@shop");
