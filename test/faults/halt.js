// Loaded before a program of docs/examples/orders, this stops it at one of its steps, so that a test can kill
// something exactly there. The parent names the step, is told when it is reached, and may then say "go on".
import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import pg from "pg";

const built = (file) => import(new URL(`../../dist/client/${file}`, import.meta.url).href);
const [{ Client }, { Message }] = await Promise.all([built("client.js"), built("message.js")]);

const QUERIES = {
  BEGIN: /^BEGIN/,
  "the outcome": /'commit'/,
  "the order": /^INSERT INTO orders/,
  COMMIT: /^COMMIT/,
  "the check": /'rollback'/,
  "the invoice": /^WITH fresh/,
};

let haltAt = process.env.HALT_AT;
process.on("message", (message) => {
  if (!message.haltAt) return;
  ({ haltAt } = message);
  process.send("armed");
});

async function reach(step) {
  if (step !== haltAt) return;
  haltAt = undefined;
  process.send("halted");
  while ((await once(process, "message"))[0] !== "go on");
}

/** "during" is once the call has been handed to the operating system, and before the program knows how it ended. */
async function step(name, call) {
  if (haltAt === `before ${name}`) await reach(haltAt);
  const result = call();
  result.catch(() => {});
  if (haltAt === `during ${name}`) await setImmediate().then(() => reach(`during ${name}`));
  const value = await result;
  await reach(`after ${name}`);
  return value;
}

function around(target, method, nameOf, then = (value) => value) {
  const original = target[method];
  target[method] = function (...args) {
    const name = nameOf(...args);
    const call = () => original.apply(this, args);
    return name ? step(name, call).then(then) : call();
  };
}

// A pool calls its clients with a callback, and is itself called without.
const queryName = (text, ...rest) =>
  typeof rest.at(-1) !== "function" && Object.keys(QUERIES).find((name) => QUERIES[name].test(text));
for (const { prototype } of [pg.Client, pg.Pool]) around(prototype, "query", queryName);
around(Message.prototype, "ack", () => "ack");
around(
  Client.prototype,
  "prepare",
  () => "prepare",
  (prepared) => {
    for (const decision of ["commit", "rollback"]) around(prepared, decision, () => decision);
    return prepared;
  },
);
