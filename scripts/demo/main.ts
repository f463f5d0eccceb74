// `npm start`: tells the story of three sites on real processes, and leaves them running to be tried.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { findNode } from "../../src/cli/find-node.js";
import { commandToType, DEFAULT_TOPOLOGY } from "../../src/cli/options.js";
import { writeUpRecord } from "../../src/cli/up-record.js";
import { heading, output } from "./narrate.js";
import { choosePorts } from "./ports.js";
import { NAMES, PORT_OFFSETS, Sites } from "./sites.js";
import type { Name } from "./sites.js";
import { tellStory } from "./story.js";

const RESTART_SECONDS = 10;

const stop = new AbortController();
const stopped = once(stop.signal, "abort");
// The handlers stay: Ctrl-C arrives twice, from the terminal and from npm.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => stop.abort());
process.stdout.on("error", () => stop.abort());

const sites = new Sites(await choosePorts(PORT_OFFSETS), stop.signal);
let removeRecord: (() => void) | undefined;
try {
  await Promise.race([stopped, demonstrate()]);
} catch (error) {
  // Ctrl-C reaches the running command too, and its failure may get here first.
  await Promise.race([stopped, sleep(100)]);
  if (!stop.signal.aborted) {
    console.error(`\n${error instanceof Error ? error.message : String(error)}`);
    process.exitCode = 1;
  }
}
stop.abort();
await sites.close();
removeRecord?.();
console.log("\nThe sites have stopped, and their data is gone.");
process.exit();

async function demonstrate(): Promise<void> {
  await tellStory(sites);
  const nodes = NAMES.map((name) => ({ name, address: sites.address(name) }));
  removeRecord = writeUpRecord({ topology: sites.topology, nodes });
  await printHints();
  await Promise.all(NAMES.map(keepRunning));
}

async function printHints(): Promise<void> {
  // The record lets `-n mq1` find these sites, unless another topology or another run has that name here.
  const topology = process.env.HOPMQ_TOPOLOGY ?? DEFAULT_TOPOLOGY;
  const found = await findNode({ node: "mq1", topology }).catch(() => undefined);
  const hint = (words: string): string =>
    `npx ${commandToType(found === sites.address("mq1") ? DEFAULT_TOPOLOGY : sites.topology, words)}`;

  heading("The three sites are running. Their console is at:");
  output(`http://${sites.http}/`);
  heading("In another terminal, from this directory, try:");
  output(hint("-n mq1 send orders@mq3 hello"));
  output(hint("-n mq3 receive orders"));
  output(hint("-n mq2 link list"));
  heading(`Then take mq2 away for ${RESTART_SECONDS} seconds, and watch a message wait for it:`);
  output(`kill -9 ${sites.pid("mq2")}`);
  output(hint("-n mq1 send orders@mq3 patience"));
  output(hint("-n mq1 queue list"));
  output(hint("-n mq3 receive orders"));
  console.log(`\nTheir topology, logs and data are in ${sites.directory}`);
  console.log("Ctrl-C stops the sites and removes it.");
}

async function keepRunning(name: Name): Promise<never> {
  for (;;) {
    await sites.ended(name);
    // At Ctrl-C a site may end before the signal gets here.
    await sleep(100, undefined, { signal: stop.signal });
    console.log(`\n${name} has ended. It starts again in ${RESTART_SECONDS} seconds.`);
    await sleep(RESTART_SECONDS * 1000, undefined, { signal: stop.signal });
    await sites.start(name);
    console.log(`${name} is back, as process ${sites.pid(name)}.`);
  }
}
