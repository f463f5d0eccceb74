import { readFileSync } from "node:fs";
import { Command, Option } from "commander";
import { DEFAULT_ENDPOINT, formatEndpoint } from "../model/endpoint.js";
import { defineAt } from "./definitions/at-option.js";
import { defineBackups } from "./definitions/backups.js";
import { defineBridge } from "./definitions/bridge.js";
import { defineCert } from "./definitions/cert.js";
import { defineConfirmation } from "./definitions/confirmation.js";
import { defineDeadLetter } from "./definitions/dead-letter.js";
import { withHelp } from "./definitions/define.js";
import { defineLink } from "./definitions/link.js";
import { defineLooking } from "./definitions/looking.js";
import { defineMessaging } from "./definitions/messaging.js";
import { definePrepared } from "./definitions/prepared.js";
import { defineQueue } from "./definitions/queue.js";
import { defineReload } from "./definitions/reload.js";
import { defineRunning } from "./definitions/running.js";
import { defineSchedule } from "./definitions/schedule.js";
import { defineServices } from "./definitions/services.js";
import { defineStore } from "./definitions/store.js";
import { defineSubscribing } from "./definitions/subscribing.js";
import { defineToken } from "./definitions/token.js";
import { defineRoute, defineTopology } from "./definitions/topology.js";
import { DEFAULT_TOPOLOGY } from "./options.js";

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
  program.addOption(
    new Option("--tls-node <name>", "the node that must answer at HOST:PORT").env("HOPMQ_TLS_NODE"),
  );
  withHelp(program, ["init", "up", "-n mq1 send orders@mq3 hello", "-n mq3 receive orders"]);
  program.addHelpText("after", EXIT_STATUSES);
  defineRunning(program.commandsGroup("Run nodes:"));
  defineMessaging(program.commandsGroup("Send and receive:"));
  defineServices(program.commandsGroup("Ask and answer:"));
  defineSubscribing(program.commandsGroup("Subscribe and bind:"));
  defineBridge(program.commandsGroup("Connect other systems:"));
  defineLooking(program.commandsGroup("Look and manage:"));
  defineQueue(program);
  defineDeadLetter(program);
  defineLink(program);
  definePrepared(program);
  defineSchedule(program);
  defineConfirmation(program);
  defineReload(program);
  defineBackups(program.commandsGroup("Back up and restore:"));
  defineTopology(program.commandsGroup("With no node running:"));
  defineRoute(program);
  defineStore(program);
  defineCert(program);
  defineToken(program);
  return program;
}
