import { availableParallelism, cpus, totalmem } from "node:os";
import { join, resolve } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { formatSize } from "../../src/model/units.js";
import type { Figure, Section } from "./figures.js";
import { hopmq } from "./hopmq.js";
import { nats, natsVersion } from "./nats.js";
import { rabbitMq, rabbitMqVersion } from "./rabbitmq.js";
import { backlog } from "./sections/backlog.js";
import { amqpBridge, mqttBridge } from "./sections/bridges.js";
import { chain, clients, oneNode } from "./sections/chain.js";
import { confirmation } from "./sections/confirmation.js";
import { crash } from "./sections/crash.js";
import { delayed } from "./sections/delayed.js";
import { idleLink, reconnect, status } from "./sections/desk.js";
import { endurance } from "./sections/endurance.js";
import { failover } from "./sections/failover.js";
import { fullQueue } from "./sections/full-queue.js";
import { http } from "./sections/http.js";
import { hub } from "./sections/hub.js";
import { large, largeWithCuts } from "./sections/large.js";
import { latency } from "./sections/latency.js";
import { longChain } from "./sections/long-chain.js";
import { longLine } from "./sections/long-line.js";
import { manySites } from "./sections/many-sites.js";
import { million } from "./sections/million.js";
import { openGroups, patterns } from "./sections/patterns.js";
import { postgres } from "./sections/postgres.js";
import { requests } from "./sections/requests.js";
import { secure } from "./sections/secure.js";
import { sendCommand } from "./sections/send-command.js";
import { slowDisk } from "./sections/slow-disk.js";
import { slowLine } from "./sections/slow-line.js";
import { subscriptions } from "./sections/subscriptions.js";
import { tenMillion } from "./sections/ten-million.js";
import { topicRate } from "./sections/topic-rate.js";
import { topics } from "./sections/topics.js";
import { topologyCheck } from "./sections/topology-check.js";
import { transactions, undecided } from "./sections/transactions.js";
import { urgent } from "./sections/urgent.js";
import { watched } from "./sections/watched.js";
import { Stage } from "./stage.js";
import { tabulate } from "./tables.js";

const SECTIONS: Record<string, Section> = {
  chain,
  clients,
  "one-node": oneNode,
  "long-chain": longChain,
  confirmation,
  secure,
  watched,
  latency,
  requests,
  http,
  transactions,
  undecided,
  patterns,
  "open-groups": openGroups,
  backlog,
  crash,
  failover,
  postgres,
  "mqtt-bridge": mqttBridge,
  "amqp-bridge": amqpBridge,
  "slow-disk": slowDisk,
  million,
  delayed,
  hub,
  "long-line": longLine,
  "slow-line": slowLine,
  urgent,
  large,
  "large-with-cuts": largeWithCuts,
  "full-queue": fullQueue,
  "topic-rate": topicRate,
  subscriptions,
  topics,
  "many-sites": manySites,
  status,
  reconnect,
  "idle-link": idleLink,
  "topology-check": topologyCheck,
  "send-command": sendCommand,
  "ten-million": tenMillion,
  endurance,
};

const RIVALS = {
  nats: { name: "NATS", findVersion: natsVersion, broker: nats },
  rabbitmq: { name: "RabbitMQ", findVersion: rabbitMqVersion, broker: rabbitMq },
} as const;

interface Options {
  readonly only?: string[];
  readonly without?: string[];
  readonly quick?: true;
  readonly profile?: true;
}

const PROFILES = "profiles";

const program = new Command("npm run bench --")
  .description(
    "Measures hopmq, and beside it NATS and RabbitMQ if they are installed. See docs/performance.md.",
  )
  .option("--only <a,b>", `run only these of: ${Object.keys(SECTIONS).join(", ")}`, namesIn(SECTIONS))
  .option("--without <a,b>", `leave out these of: ${Object.keys(RIVALS).join(", ")}`, namesIn(RIVALS))
  .option("--quick", "a short run of hopmq alone, which checks what arrives and judges no figure")
  .option("--profile", `write CPU profiles of the nodes to ${PROFILES}/`)
  .parse();
const { only, without = [], quick = false, profile } = program.opts<Options>();
if (process.platform !== "linux") program.error("The benchmark reads /proc, so it runs on Linux only.");

const rivals = Object.entries(RIVALS).flatMap(([key, { name, findVersion, broker }]) => {
  if (quick || without.includes(key)) return [];
  const version = findVersion();
  if (!version) console.error(`${name} is not installed, so it is left out, with the targets against it.`);
  return version ? [{ name, version, broker }] : [];
});

let stage: Stage | undefined;
let isAbandoned = false;
const abandon = (reason: unknown) => {
  // Killing the servers makes their clients fail, which must not end this process before the last is killed.
  if (isAbandoned) return;
  isAbandoned = true;
  console.error(reason);
  void Promise.resolve(stage?.destroy()).finally(() => process.exit(1));
};
for (const event of ["uncaughtException", "SIGINT", "SIGTERM"]) process.on(event, abandon);

const rivalNames = rivals.map(({ name }) => name);
const figures: Figure[] = [];
for (const name of only ?? Object.keys(SECTIONS)) {
  console.error(`${name}…`);
  stage = new Stage(quick, profile && resolve(join(PROFILES, name)));
  const brokers = [hopmq(stage)];
  for (const rival of rivals) brokers.push(rival.broker(stage));
  const measured = await SECTIONS[name]!(stage, brokers);
  if (!quick) console.error(tabulate(measured, rivalNames).text);
  figures.push(...measured);
  await stage.clear();
  await stage.destroy();
}

if (quick) {
  console.log("Every message arrived once, in order and intact.");
} else {
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${formatSize(totalmem())} of memory`;
  const versions = rivals.map(({ name, version }) => `, ${name} ${version}`).join("");
  const { text, allMet } = tabulate(figures, rivalNames);
  console.log(`\n${machine}, Node ${process.versions.node}${versions}.\n\n${text}`);
  if (!allMet) process.exitCode = 1;
}

function namesIn(choices: object): (list: string) => string[] {
  return (list) => {
    const names = list.split(",");
    if (names.every((name) => Object.hasOwn(choices, name))) return names;
    throw new InvalidArgumentError(`Choose from ${Object.keys(choices).join(", ")}.`);
  };
}
