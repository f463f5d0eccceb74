import { availableParallelism, cpus, totalmem } from "node:os";
import { join, resolve } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { formatSize } from "../../src/model/units.js";
import { formatFigures, isMet } from "./figures.js";
import type { Figure, Section } from "./figures.js";
import { hopmq } from "./hopmq.js";
import { nats, natsVersion } from "./nats.js";
import { backlog } from "./sections/backlog.js";
import { amqpBridge, mqttBridge } from "./sections/bridges.js";
import { chain } from "./sections/chain.js";
import { confirmation } from "./sections/confirmation.js";
import { crash } from "./sections/crash.js";
import { delayed } from "./sections/delayed.js";
import { idleLink, reconnect, status } from "./sections/desk.js";
import { failover } from "./sections/failover.js";
import { fullQueue } from "./sections/full-queue.js";
import { http } from "./sections/http.js";
import { hub } from "./sections/hub.js";
import { large, largeWithCuts } from "./sections/large.js";
import { latency } from "./sections/latency.js";
import { longLine } from "./sections/long-line.js";
import { manySites } from "./sections/many-sites.js";
import { million } from "./sections/million.js";
import { openGroups, patterns } from "./sections/patterns.js";
import { postgres } from "./sections/postgres.js";
import { requests } from "./sections/requests.js";
import { secure } from "./sections/secure.js";
import { slowDisk } from "./sections/slow-disk.js";
import { slowLine } from "./sections/slow-line.js";
import { subscriptions } from "./sections/subscriptions.js";
import { topicRate } from "./sections/topic-rate.js";
import { topics } from "./sections/topics.js";
import { topologyCheck } from "./sections/topology-check.js";
import { transactions, undecided } from "./sections/transactions.js";
import { urgent } from "./sections/urgent.js";
import { watched } from "./sections/watched.js";
import { Stage } from "./stage.js";

const SECTIONS: Record<string, Section> = {
  chain,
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
};

const PROFILES = "profiles";

const program = new Command("npm run bench --")
  .description("Measures hopmq, and NATS beside it if nats-server is installed. See docs/performance.md.")
  .option("--only <a,b>", `run only these of: ${Object.keys(SECTIONS).join(", ")}`, sectionNames)
  .option("--quick", "a short run of hopmq alone, which checks what arrives and judges no figure")
  .option("--profile", `write CPU profiles of the nodes to ${PROFILES}/`)
  .parse();
const { only, quick = false, profile } = program.opts<{ only?: string[]; quick?: true; profile?: true }>();
if (process.platform !== "linux") program.error("The benchmark reads /proc, so it runs on Linux only.");

const rival = quick ? undefined : natsVersion();
if (!quick && !rival) console.error("nats-server is not installed, so there will be no ratios.");

let stage: Stage | undefined;
const abandon = (reason: unknown) => {
  console.error(reason);
  void Promise.resolve(stage?.destroy()).finally(() => process.exit(1));
};
for (const event of ["uncaughtException", "SIGINT", "SIGTERM"]) process.on(event, abandon);

const figures: Figure[] = [];
for (const name of only ?? Object.keys(SECTIONS)) {
  console.error(`${name}…`);
  stage = new Stage(quick, profile && resolve(join(PROFILES, name)));
  figures.push(...(await SECTIONS[name]!(stage, rival ? [hopmq(stage), nats(stage)] : [hopmq(stage)])));
  await stage.clear();
  await stage.destroy();
}

if (quick) {
  console.log("Every message arrived once, in order and intact.");
} else {
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${formatSize(totalmem())} of memory`;
  console.log(`\n${machine}, Node ${process.versions.node}${rival ? `, NATS ${rival}` : ""}.\n`);
  console.log(formatFigures(figures));
  if (figures.some((figure) => isMet(figure) === false)) process.exitCode = 1;
}

function sectionNames(list: string): string[] {
  const names = list.split(",");
  if (names.every((name) => Object.hasOwn(SECTIONS, name))) return names;
  throw new InvalidArgumentError(`The sections are ${Object.keys(SECTIONS).join(", ")}.`);
}
