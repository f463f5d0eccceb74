import { Option } from "commander";
import type { Command } from "commander";
import { DEFAULT_BRIDGE_WINDOW, MAX_BRIDGE_WINDOW, MAX_WEBHOOK_CONCURRENCY } from "../../bridges/limits.js";
import { parseDuration } from "../../model/units.js";
import { define, untilStopped } from "./define.js";
import { logLevelOption } from "./flags.js";
import { addHeader, another, wholeNumber } from "./parsers.js";

export function defineBridge(program: Command): void {
  const bridge = define(program, "bridge", "carry messages to and from MQTT and AMQP brokers, or to a URL", [
    "bridge mqtt mqtt://127.0.0.1 --name plant --in 'sensors/#'",
    "bridge webhook orders https://shop.example/hook",
  ]);

  const mqtt = define(bridge, "mqtt [url]", "carry messages between a node and an MQTT broker", [
    "bridge mqtt mqtt://127.0.0.1 --name plant --in 'sensors/#' --to readings@hq",
    "bridge mqtt mqtts://hopmq@broker.example --password-file secret --name plant --out orders --as 'hq/{topic}'",
  ])
    .option("--in <filter>", "take what is published under this filter (repeatable)", another)
    .addOption(new Option("--protocol <version>", "the version of MQTT (default: 5)").choices(["5", "3.1.1"]))
    .option("--retain", "have the broker retain what goes out");
  reaching(mapping(mqtt, "topic")).action(
    untilStopped(async () => (await import("../commands/bridge.js")).mqtt),
  );

  const amqp = define(bridge, "amqp [url]", "carry messages between a node and an AMQP 0-9-1 broker", [
    "bridge amqp amqp://127.0.0.1 --name erp --in orders --to orders@hq --out invoices",
    "bridge amqp amqp://127.0.0.1 --name erp --exchange amq.topic --in to-hopmq --bind 'prices.#'",
  ])
    .option("--in <queue>", "take the messages of this queue of the broker (repeatable)", another)
    .option(
      "--exchange <name>",
      "publish to this exchange (default: to the queue that the routing key names)",
    )
    .option("--bind <key>", "declare each queue of --in, and bind it to the exchange (repeatable)", another);
  reaching(mapping(amqp, "routing key")).action(
    untilStopped(async () => (await import("../commands/bridge.js")).amqp),
  );

  const webhook = define(bridge, "webhook <queue> [url]", "post the messages of a queue to a URL", [
    "bridge webhook orders http://127.0.0.1:8080/orders",
    "bridge webhook orders https://shop.example/hook --password-file token --concurrency 16",
  ])
    .option(
      "--concurrency <n>",
      "how many requests at once (default: 1)",
      wholeNumber(1, MAX_WEBHOOK_CONCURRENCY),
    )
    .option("--timeout <duration>", "how long to wait for an answer (default: 30s)", parseDuration)
    .option("-H, --header <name=value>", "an HTTP header for every request (repeatable)", addHeader);
  reaching(webhook).action(untilStopped(async () => (await import("../commands/bridge.js")).webhook));
}

function mapping(command: Command, topic: string): Command {
  return command
    .requiredOption("--name <name>", "a lasting name for this bridge, which no other bridge has")
    .option("--to <template>", "the address of what comes in (default: topic:{topic})")
    .option("--order-key <template>", "its order key")
    .option("--idempotency-key <template>", "its idempotency key")
    .option("--refused <queue>", "where it goes if the node refuses it for good (default: NAME.refused)")
    .option("--out <queue>", "publish the messages of this queue of the node (repeatable)", another)
    .option("--as <template>", `the ${topic} of what goes out (default: {topic})`)
    .option("--map-header <theirs=ours>", "rename a header, each way (repeatable)", addHeader)
    .option("--drop-header <name>", "leave out a header, each way (repeatable)", another)
    .option(
      "--window <n>",
      `how many messages may be unconfirmed (default: ${DEFAULT_BRIDGE_WINDOW})`,
      wholeNumber(1, MAX_BRIDGE_WINDOW),
    );
}

function reaching(command: Command): Command {
  return command
    .option("--password-file <file>", "read the password from here (default: HOPMQ_BRIDGE_PASSWORD)")
    .option("--ca <file>", "the authorities to trust, in PEM (default: the usual public ones)")
    .option("--cert <file>", "a certificate to show, in PEM")
    .option("--key <file>", "its private key")
    .addOption(logLevelOption())
    .addHelpText("after", "\nThe URL may be left out, and given in HOPMQ_BRIDGE_URL.");
}
