// `npm run drill`: a chain of stores trades through faults and disasters on real processes, and is audited.
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { messageOf } from "../../src/model/errors.js";
import { formatDuration, parseDuration } from "../../src/model/units.js";
import { cleanUp } from "../../test/support/processes.js";
import { drill, say } from "./drill.js";
import type { Plan } from "./drill.js";
import { Estate } from "./estate.js";
import { FEWEST_STORES, layOut, wireUp } from "./layout.js";

const MOST_STORES = 99;
/** The audit keeps a record of every delivery in memory. */
const LONGEST_MS = parseDuration("1h");

const USAGE = `Runs a network of stores on real processes through faults and disasters, and audits every message.

  npm run drill -- [OPTIONS]

  --seed N        decides the faults and the messages, but not their timing (default: a random one)
  --for DURATION  begins rounds of faults for this long, up to ${formatDuration(LONGEST_MS)} (default: 3m)
  --stores N      from ${FEWEST_STORES} to ${MOST_STORES} (default: 20)
  --logs DIR      leaves the log of each node there`;

function readOptions(): Plan & { readonly logs: string | undefined } {
  const text = { type: "string" } as const;
  const { values } = parseArgs({ options: { seed: text, for: text, stores: text, logs: text } });
  const whole = (name: "seed" | "stores", least: number, most: number): number | undefined => {
    const value = values[name];
    if (value === undefined) return undefined;
    if (/^\d+$/.test(value) && Number(value) >= least && Number(value) <= most) return Number(value);
    throw new Error(`--${name} takes a whole number from ${least} to ${most}.`);
  };
  const forMs = parseDuration(values.for ?? "3m");
  if (forMs > LONGEST_MS) throw new Error(`--for takes at most ${formatDuration(LONGEST_MS)}.`);
  const seed = whole("seed", 1, Number.MAX_SAFE_INTEGER) ?? randomInt(1, 1_000_000);
  const layout = layOut(whole("stores", FEWEST_STORES, MOST_STORES) ?? 20);
  if (values.logs !== undefined) mkdirSync(values.logs, { recursive: true });
  return { seed, forMs, layout, logs: values.logs };
}

let options: ReturnType<typeof readOptions>;
try {
  options = readOptions();
} catch (error) {
  console.error(`${messageOf(error)}\n\n${USAGE}`);
  process.exit(2);
}
const { seed, layout, logs } = options;

const halt = new AbortController();
const halted = once(halt.signal, "abort").then(() => [messageOf(halt.signal.reason)]);
let isInterrupted = false;
const interrupt = (): void => {
  isInterrupted = true;
  halt.abort();
};
// The handlers stay: Ctrl-C arrives twice, from the terminal and from npm.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, interrupt);
process.stdout.on("error", interrupt);
process.on("uncaughtException", (error) => halt.abort(error));

say(
  `Seed ${seed}: ${layout.stores.length} stores, ${layout.regions.length} regions and a head office start.`,
);
const estate = new Estate(await wireUp(layout), halt);
const violations = await Promise.race([
  halted,
  drill(estate, options, halt).catch((error) => [messageOf(error)]),
]);
halt.abort();
await cleanUp();
// Ctrl-C reaches the nodes too, and the end of one may get here first.
await sleep(100);

if (isInterrupted) console.log("\nInterrupted, with no verdict.");
else if (violations.length > 0) console.log(`\nSeed ${seed} failed:\n  ${violations.join("\n  ")}`);
else console.log(`\nSeed ${seed} passed: every other message arrived once and intact.`);
if (logs !== undefined) {
  for (const [name, runs] of estate.runs)
    writeFileSync(join(logs, `${name}.log`), runs.map(({ stderr }) => stderr).join(""));
}
// The clients would wait for their nodes for ever.
process.stdout.write("", () => process.exit(isInterrupted ? 130 : Number(violations.length > 0)));
