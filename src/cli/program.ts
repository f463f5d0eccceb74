import { readFileSync } from "node:fs";
import { Command, Option } from "commander";
import { DEFAULT_ENDPOINT, formatEndpoint } from "../model/endpoint.js";
import { MAX_PEEK } from "../model/limits.js";
import { defineAt } from "./at-option.js";
import { defineBridges } from "./define-bridges.js";
import { defineCertificates } from "./define-certificates.js";
import { defineChanging, defineReload } from "./define-changing.js";
import { defineCleaning, defineDeadLetters, destructive } from "./define-cleaning.js";
import { defineConfirmation } from "./define-confirmation.js";
import { defineLocate } from "./define-locate.js";
import { defineDoctor } from "./define-doctor.js";
import { defineMessaging, defineSubscribing, describing } from "./define-messaging.js";
import { definePrepared } from "./define-prepared.js";
import { defineBackups, defineCarrying, defineSalvage } from "./define-recovery.js";
import { defineSchedules } from "./define-schedules.js";
import { defineServices } from "./define-services.js";
import { defineStatus } from "./define-status.js";
import { defineTokens } from "./define-tokens.js";
import { define, describe, logLevelOption } from "./define.js";
import { DEFAULT_DATA, DEFAULT_TOPOLOGY, wholeNumber } from "./options.js";
import { stopSignal } from "./stop-signal.js";

// Loading every library takes several times as long as a short command runs, so each action imports its own.
const queueCommands = (): Promise<typeof import("./commands/queue.js")> => import("./commands/queue.js");
const linkCommands = (): Promise<typeof import("./commands/link.js")> => import("./commands/link.js");
const topologyCommands = (): Promise<typeof import("./commands/topology.js")> =>
  import("./commands/topology.js");

const EXIT_STATUSES = `
Exit status:
  0 done, 1 fault, 2 bad usage or topology, 3 timed out, 4 refused, 5 node unreachable`;

/** Every command and flag of `hopmq`. */
export function createProgram(): Command {
  const manifest = readFileSync(new URL("../../package.json", import.meta.url), "utf8");
  const program = new Command("hopmq")
    .description("A store-and-forward message router for sites joined by links that fail.")
    .addOption(
      new Option("--topology <file>", "the file that describes the network")
        .env("HOPMQ_TOPOLOGY")
        .default(DEFAULT_TOPOLOGY),
    )
    .addOption(
      new Option("-n, --node <node>", "the node to talk to: a name or HOST:PORT")
        .env("HOPMQ_NODE")
        .default(formatEndpoint(DEFAULT_ENDPOINT)),
    )
    .addOption(
      new Option("--identity <name>", "the certificate to show: a name in tls.dir, or FILE.crt").env(
        "HOPMQ_IDENTITY",
      ),
    )
    .option("--json", "print results and errors as JSON")
    .version((JSON.parse(manifest) as { version: string }).version, "-V, --version", "print the version")
    .helpOption("-h, --help", "show this help")
    .commandsGroup("Help:")
    .helpCommand("help [command]", "describe a command")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError() {} });
  defineAt(program);
  describe(program, ["init", "up", "-n mq1 send orders@mq3 hello", "-n mq3 receive orders"]);
  program.addHelpText("after", EXIT_STATUSES);
  defineRunning(program.commandsGroup("Run nodes:"));
  defineMessaging(program.commandsGroup("Send and receive:"));
  defineServices(program.commandsGroup("Ask and answer:"));
  defineSubscribing(program.commandsGroup("Subscribe and bind:"));
  defineBridges(program.commandsGroup("Connect other systems:"));
  defineStatus(program.commandsGroup("Look and manage:"));
  defineLocate(program);
  defineDoctor(program);
  defineQueue(program);
  defineDeadLetters(program);
  defineLink(program);
  definePrepared(program);
  defineSchedules(program);
  defineConfirmation(program);
  defineReload(program);
  defineBackups(program.commandsGroup("Back up and restore:"));
  defineOffline(program.commandsGroup("With no node running:"));
  defineCertificates(program);
  defineTokens(program);
  return program;
}

function defineRunning(program: Command): void {
  define(program, "init [file]", "write a commented starter topology", ["init", "init shops.yaml"]).action(
    async (file: string | undefined, _, command: Command) => {
      const { init } = await import("./commands/init.js");
      await init(file, command.optsWithGlobals());
    },
  );

  define(program, "serve <node>", "run one node", [
    "serve mq1",
    "serve hq --topology /etc/hopmq.yaml --data /var/lib/hopmq",
  ])
    .option("--data <dir>", "the node's own directory (default: data/NODE)")
    .addOption(logLevelOption())
    .action(async (node: string, _, command: Command) => {
      const stop = stopSignal();
      const { serve } = await import("./commands/serve.js");
      await serve(node, command.optsWithGlobals(), stop);
    });

  define(program, "up", "run every node of the topology on this machine", [
    "up",
    "up --topology shops.yaml --data trial",
  ])
    .option("--data <dir>", "each node keeps its messages in DIR/NODE", DEFAULT_DATA)
    .addOption(logLevelOption())
    .action(async (_, command: Command) => {
      const stop = stopSignal();
      const { up } = await import("./commands/up.js");
      await up(command.optsWithGlobals(), stop);
    });
}

function defineQueue(program: Command): void {
  const queue = define(program, "queue", "list, inspect, create, clean, export and import queues", [
    "-n mq1 queue list",
    "-n mq1 queue peek to_mq2",
  ]);
  const run = (name: "show" | "create" | "remove") => async (target: string, _: unknown, command: Command) =>
    (await queueCommands())[name](target, command.optsWithGlobals());

  define(queue, "list", "list the local queues and transmit queues", [
    "-n mq1 queue list",
    "queue ls --json",
  ]).action(async (_, command: Command) => (await queueCommands()).list(command.optsWithGlobals()));
  define(queue, "show <queue>", "show a queue's depth, limits and lanes", [
    "-n mq1 queue show to_mq2",
  ]).action(run("show"));
  define(queue, "peek <queue>", "show messages without taking them", [
    "-n mq3 queue peek orders",
    "-n mq3 queue peek dead-letters --count 100 --json",
  ])
    .option("--count <n>", "show at most this many", wholeNumber(1, MAX_PEEK), 10)
    .action(async (target: string, _, command: Command) => {
      const { peek } = await import("./commands/peek.js");
      await peek(target, command.optsWithGlobals());
    });
  define(queue, "create <queue>", "create a local queue, unless it exists", [
    "-n mq3 queue create orders",
  ]).action(run("create"));
  destructive(
    define(queue, "delete <queue>", "delete a local queue and its messages", [
      "-n mq3 queue delete orders --yes",
    ]),
  ).action(run("remove"));
  defineCleaning(queue);
}

function defineLink(program: Command): void {
  const link = define(program, "link", "list, pause and resume links, and carry their queues as files", [
    "-n mq2 link list",
  ]);
  const setPaused = (paused: boolean) => async (peer: string, _: unknown, command: Command) =>
    (await linkCommands()).setPaused(peer, paused, command.optsWithGlobals());

  define(link, "list", "show the state of the link to each neighbour", [
    "-n mq2 link list",
    "link ls --json",
  ]).action(async (_, command: Command) => (await linkCommands()).list(command.optsWithGlobals()));
  define(link, "pause <peer>", "hold messages back in both directions", ["-n mq1 link pause mq2"]).action(
    setPaused(true),
  );
  define(link, "resume <peer>", "let messages flow again", ["-n mq1 link resume mq2"]).action(
    setPaused(false),
  );
  defineCarrying(link);
}

function downOption(): Option {
  return new Option(
    "--down <link>",
    "suppose that the link A-B, or a node, has failed (repeatable)",
  ).argParser<string[] | undefined>((text, earlier = []) => [...earlier, text]);
}

function defineOffline(program: Command): void {
  const topology = define(program, "topology", "check, draw, compare and apply the topology", [
    "topology check",
    "topology routes mq1",
  ]);
  define(topology, "check", "report every mistake, and what one failure would cut off", [
    "topology check",
    "topology check --topology shops.yaml",
  ]).action(async (_, command: Command) => (await topologyCommands()).check(command.optsWithGlobals()));
  define(topology, "graph", "draw the nodes and their links", [
    "topology graph",
    "topology graph --format dot | dot -Tsvg > network.svg",
  ])
    .addOption(
      new Option("--format <format>", "what to draw it in")
        .choices(["text", "dot", "mermaid"])
        .default("text"),
    )
    .action(async (_, command: Command) => (await topologyCommands()).graph(command.optsWithGlobals()));
  define(topology, "routes <node>", "show one node's routing table", [
    "topology routes mq1",
    "topology routes mq1 --down mq1-mq2",
    "topology routes mq1 --live",
  ])
    .addOption(downOption())
    .addOption(new Option("--live", "ask the running node for the table that it is using").conflicts("down"))
    .action(async (node: string, _, command: Command) =>
      (await topologyCommands()).routes(node, command.optsWithGlobals()),
    );
  defineChanging(topology);

  const route = define(
    program,
    "route <address> [body]",
    "show each hop that a message would take, and why",
    [
      "route orders@mq3 --from mq1",
      "route orders@mq3 --from mq1 --down mq1-mq2",
      "route topic:prices.eu --from hq",
      `route rule:orders '{"total": 2500}' --from store-001`,
    ],
  )
    .requiredOption("--from <node>", "the node that it is sent through")
    .addOption(downOption());
  describing(route).action(async (address: string, body: string | undefined, _, command: Command) =>
    (await import("./commands/route.js")).route(address, body, command.optsWithGlobals()),
  );

  const store = define(program, "store", "examine, move or salvage a stopped node's data", [
    "store verify mq1",
  ]);
  define(store, "verify [node]", "read everything that is stored, and name any damage", [
    "store verify mq1",
    "store verify --data /var/lib/hopmq",
  ])
    .option("--data <dir>", "the node's own directory (default: the topology's store, or data/NODE)")
    .action(async (node: string | undefined, _, command: Command) => {
      const { verify } = await import("./commands/store.js");
      await verify(node, command.optsWithGlobals());
    });
  define(store, "migrate <node>", "move a store between a directory and PostgreSQL, either way", [
    "store migrate hq --to postgres://hopmq@127.0.0.1/hopmq",
    "store migrate hq --from /var/lib/hopmq",
  ])
    .option(
      "--from <place>",
      "a directory or a postgres:// URL (default: the topology's store, or data/NODE)",
    )
    .option("--to <place>", "the same, and empty (default: the same)")
    .action(async (node: string, _, command: Command) => {
      const { migrate } = await import("./commands/store.js");
      await migrate(node, command.optsWithGlobals());
    });
  defineSalvage(store);
}
