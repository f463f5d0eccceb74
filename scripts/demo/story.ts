import { withCommas } from "../../src/model/text.js";
import { check, command, heading, output } from "./narrate.js";
import type { Name, Sites } from "./sites.js";

const LINES = 50_000;
const PATIENCE = "60s";

/** Every command that is shown is run, and every claim is checked. */
export async function tellStory(sites: Sites): Promise<void> {
  const lines = Array.from({ length: LINES }, (_, index) => `sale ${index + 1} at till ${(index % 7) + 1}\n`);
  const log = lines.join("");
  const all = withCommas(LINES);

  const show = async (words: string): Promise<void> => {
    command(`hopmq ${words}`);
    output(await sites.run(words));
  };
  const start = async (name: Name): Promise<void> => {
    command(`hopmq serve ${name} &`);
    await sites.start(name);
    output(`${name} is process ${sites.pid(name)}, on ${sites.address(name)}.`);
  };
  const depthOf = async (queue: string, node: Name): Promise<number> => {
    const queues: { name: string; depth: number }[] = JSON.parse(
      await sites.run(`-n ${node} queue list --json`),
    );
    return queues.find(({ name }) => name === `${queue}@${node}`)?.depth ?? 0;
  };

  heading("1. Three sites in a chain, mq1 - mq2 - mq3. The middle one is down.");
  await start("mq1");
  await start("mq3");

  heading(`2. mq1 takes ${all} lines for mq3 all the same, and keeps them on its disk.`);
  command("hopmq -n mq1 send orders@mq3 --lines < sales.log");
  output(await sites.run("-n mq1 send orders@mq3 --lines", log));
  await show("-n mq1 queue list");
  check((await depthOf("to_mq2", "mq1")) === LINES, `all ${all} wait in to_mq2@mq1.`);

  heading("3. mq1 is killed, and starts again.");
  command(`kill -9 ${sites.pid("mq1")}`);
  await sites.kill("mq1");
  await start("mq1");
  check((await depthOf("to_mq2", "mq1")) === LINES, `all ${all} are still there.`);

  heading("4. mq2 starts, and the lines move on by themselves.");
  await start("mq2");
  const receive = `-n mq3 receive orders --count ${LINES}`;
  command(`hopmq ${receive}`);
  const received = await sites.run(`${receive} --wait ${PATIENCE}`);
  const arrived = received.trimEnd().split("\n");
  output([...arrived.slice(0, 2), "...", ...arrived.slice(-1)].join("\n"));
  check(received === log && (await depthOf("orders", "mq3")) === 0, "each line arrived once, and in order.");

  heading("5. A message travels back over the same links.");
  await show("-n mq3 send receipts@mq1 thanks");
  command("hopmq -n mq1 receive receipts");
  const { body, path } = JSON.parse(await sites.run(`-n mq1 receive receipts --json --wait ${PATIENCE}`));
  output(body);
  check(body === "thanks" && path.join() === "mq3,mq2,mq1", "it came from mq3 by way of mq2.");
}
