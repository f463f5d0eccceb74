import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { createSecureContext } from "node:tls";
import type { AmqpOptions } from "../../bridges/amqp.js";
import { runBridge } from "../../bridges/bridge.js";
import type { Bridge } from "../../bridges/bridge.js";
import type { BrokerOptions } from "../../bridges/broker-bridge.js";
import { MAX_SECRET_FILE_BYTES } from "../../bridges/limits.js";
import type { MqttOptions } from "../../bridges/mqtt.js";
import { Remote } from "../../bridges/remote.js";
import type { RemoteTls, Scheme } from "../../bridges/remote.js";
import type { WebhookOptions } from "../../bridges/webhook.js";
import { openClient } from "../../client/client.js";
import type { Client } from "../../client/client.js";
import { decodeText } from "../../model/decode-text.js";
import { HopmqError, messageOf } from "../../model/errors.js";
import { quote } from "../../model/text.js";
import { formatSize } from "../../model/units.js";
import { nodesAt } from "../connect-to-node.js";
import { fileError } from "../file-error.js";
import { findNode } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { createLog } from "../terminal/log.js";
import type { LogOptions } from "../terminal/log.js";

/** The certificates are files here. */
interface Flags extends GlobalOptions, LogOptions, RemoteTls {
  readonly name?: string;
  readonly passwordFile?: string;
}

export async function mqtt(
  url: string | undefined,
  flags: Flags & MqttOptions,
  stop: AbortSignal,
): Promise<void> {
  checkDirections(flags, { retain: "out" });
  const { MQTT_SCHEMES, mqttBridge } = await import("../../bridges/mqtt.js");
  const remote = await findRemote(url, MQTT_SCHEMES, flags);
  await run(mqttBridge(remote, flags), remote, flags, stop);
}

export async function amqp(
  url: string | undefined,
  flags: Flags & AmqpOptions,
  stop: AbortSignal,
): Promise<void> {
  checkDirections(flags, { bind: "in", exchange: flags.bind ? "in" : "out" });
  const { AMQP_SCHEMES, amqpBridge } = await import("../../bridges/amqp.js");
  const remote = await findRemote(url, AMQP_SCHEMES, flags);
  await run(amqpBridge(remote, flags), remote, flags, stop);
}

export async function webhook(
  queue: string,
  url: string | undefined,
  flags: Flags & WebhookOptions,
  stop: AbortSignal,
): Promise<void> {
  if (queue.includes("://")) throw misuse("The queue comes first. Write bridge webhook QUEUE URL.");
  const { WEBHOOK_SCHEMES, webhookBridge } = await import("../../bridges/webhook.js");
  const remote = await findRemote(url, WEBHOOK_SCHEMES, flags);
  await run(webhookBridge(remote, queue, flags), remote, flags, stop);
}

function run(bridge: Bridge, remote: Remote, flags: Flags, stop: AbortSignal): Promise<void> {
  const log = createLog(flags);
  if (remote.exposesPassword) log.warn(`The password goes to ${remote.name} as plain text. Use TLS.`);
  const connect = async (): Promise<Client> => {
    const node = await findNode(flags);
    // A send that waits for ever is never in doubt, and so is not doubled by a crash of the node.
    return openClient(nodesAt(node), node.endpoints, { name: flags.name ?? "webhook", timeout: Infinity });
  };
  return runBridge(bridge, connect, { log, stop });
}

type Direction = "in" | "out";

/** A flag that would have no effect is most likely half of what was meant. */
function checkDirections(flags: BrokerOptions, own: Record<string, Direction>): void {
  if (!flags.in && !flags.out) throw misuse("Say what to carry, with --in, --out or both.");
  const needs = { to: "in", orderKey: "in", idempotencyKey: "in", refused: "in", as: "out", ...own } as const;
  for (const [name, direction] of Object.entries<Direction>(needs)) {
    const flag = name.replace(/[A-Z]/, (letter) => `-${letter.toLowerCase()}`);
    if (name in flags && !flags[direction])
      throw misuse(`--${flag} does nothing without --${direction}. Add that.`);
  }
}

async function findRemote(
  written: string | undefined,
  schemes: readonly Scheme[],
  flags: Flags,
): Promise<Remote> {
  const url = written ?? process.env["HOPMQ_BRIDGE_URL"]?.trim();
  if (!url) throw misuse(`Give a URL, such as ${schemes[0]}://127.0.0.1, or set HOPMQ_BRIDGE_URL.`);
  const [saved, ca, cert, key] = await Promise.all(
    [flags.passwordFile, flags.ca, flags.cert, flags.key].map(readSecret),
  );
  const password = saved?.replace(/[\r\n]+$/, "") ?? (process.env["HOPMQ_BRIDGE_PASSWORD"] || undefined);
  if (password === "" || /[\r\n]/.test(password ?? ""))
    throw misuse("The password must be one line, and not empty.");
  checkCertificates({ ca, cert, key });
  return new Remote(url, schemes, { password, ca, cert, key });
}

function checkCertificates({ ca, cert, key }: RemoteTls): void {
  if (ca?.includes("-----BEGIN ") === false) throw misuse("--ca has no certificate. Give a file in PEM.");
  if ((cert === undefined) !== (key === undefined)) throw misuse("Give --cert and --key together.");
  try {
    if (cert !== undefined) createSecureContext({ cert, key });
  } catch (error) {
    throw misuse(
      `--cert and --key cannot be used (${messageOf(error)}). Give a pair in PEM, with no passphrase.`,
    );
  }
}

async function readSecret(file: string | undefined): Promise<string | undefined> {
  if (file === undefined) return undefined;
  const bytes = await buffer(createReadStream(file, { end: MAX_SECRET_FILE_BYTES })).catch(
    (error: unknown) => {
      throw fileError(`read ${quote(file)}`, error);
    },
  );
  if (bytes.length <= MAX_SECRET_FILE_BYTES) return decodeText(bytes);
  throw misuse(`${quote(file)} has over ${formatSize(MAX_SECRET_FILE_BYTES)}. Check the path.`);
}

function misuse(message: string): HopmqError {
  return new HopmqError("BAD_ARGUMENT", message);
}
