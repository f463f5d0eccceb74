import { Socket } from "node:net";
import mqtt from "mqtt";
import type { IClientOptions, MqttClient } from "mqtt";
import type { Message } from "../client/index.js";
import { HopmqError } from "../model/errors.js";
import { quote } from "../model/text.js";
import type { Bridge } from "./bridge.js";
import { brokerBridge } from "./broker-bridge.js";
import type { BrokerOptions, Publisher } from "./broker-bridge.js";
import { CONNECT_TIMEOUT_MS, HEARTBEAT_SECONDS } from "./connection.js";
import type { Connection } from "./connection.js";
import { codeOf, explain, judgeCertificate, loginRefused } from "./failures.js";
import { gatherWrites } from "./gather-writes.js";
import type { Taker } from "./inflow.js";
import { MAX_BRIDGE_WINDOW } from "./limits.js";
import type { Departure } from "./mapping.js";
import { checkFilter, checkTopic, matches, readPublish, writeProperties } from "./mqtt-message.js";
import type { Outcome } from "./outflow.js";
import type { Remote, Scheme } from "./remote.js";

export const MQTT_SCHEMES: readonly Scheme[] = ["mqtt", "mqtts", "ws", "wss"];

export interface MqttOptions extends BrokerOptions {
  readonly protocol?: "5" | "3.1.1" | undefined;
  readonly retain?: boolean | undefined;
}

/** Reason codes, of 3.1.1 and of 5. */
const WRONG_VERSION: readonly unknown[] = [1, 132];
const WRONG_LOGIN: readonly unknown[] = [2, 4, 5, 133, 134, 135, 138, 140];

const NEVER_EXPIRES = 0xffff_ffff;
const RETAINED_IF_NEW = 1;
const QOS_1 = "QoS 1, without which nothing is confirmed";

/** The first two bytes of a PUBACK that says "success". The packet's id follows. */
const PUBACK = 0x4002_0000;

/**
 * The library reads no further until it has acknowledged a message, which would be one sync for each. Answered with an
 * error, it reads on and sends nothing. So the bridge writes its own acknowledgements.
 */
const NOT_YET = new Error("acknowledged later");

export function mqttBridge(remote: Remote, options: MqttOptions): Bridge {
  options.in?.forEach(checkFilter);
  if (remote.password() !== undefined && remote.user === undefined)
    throw new HopmqError("BAD_ARGUMENT", "There is a password, but no user. Write mqtt://USER@HOST.");
  return brokerBridge(remote, options, {
    separator: "/",
    checkTopic,
    subscribe: (taker, window) => subscribe(remote, options, taker, window),
    openPublisher: () => openPublisher(remote, options),
  });
}

/** The broker keeps the session under the bridge's name, and queues for it while the bridge is away. */
async function subscribe(
  remote: Remote,
  options: MqttOptions,
  taker: Taker,
  window: number,
): Promise<Connection> {
  const properties = { sessionExpiryInterval: NEVER_EXPIRES, receiveMaximum: window };
  const { client, opened, connection } = dial(remote, options, {
    clientId: options.name,
    clean: false,
    properties,
  });
  client.handleMessage = (packet, readOn) => {
    const { qos, messageId = 0 } = packet;
    taker.take(readPublish(packet), () => qos > 0 && client.stream.write(puback(messageId)));
    if (taker.isFull) void taker.room().then(() => readOn(NOT_YET));
    else readOn(NOT_YET);
  };
  await opened;

  for (const filter of options.in ?? []) {
    try {
      const [granted] = await client.subscribeAsync(filter, { qos: 1, rh: RETAINED_IF_NEW });
      if (granted?.qos === 0) throw notAllowed(remote, QOS_1);
    } catch (error) {
      const isDenied = !(error instanceof HopmqError) && explain(error).startsWith("Subscribe error");
      await connection.close();
      throw isDenied ? loginRefused(remote.name, `${explain(error)}, for ${quote(filter)}`) : error;
    }
  }
  return connection;
}

function puback(id: number): Buffer {
  const packet = Buffer.allocUnsafe(4);
  packet.writeUInt32BE(PUBACK + id);
  return packet;
}

/** It needs no session: the node has whatever is unconfirmed. */
async function openPublisher(remote: Remote, options: MqttOptions): Promise<Publisher> {
  const { client, opened, connection } = dial(remote, options, {
    clientId: `${options.name}-out`,
    clean: true,
  });
  await opened;
  const { receiveMaximum = MAX_BRIDGE_WINDOW, maximumQoS, retainAvailable } = client.serverProperties ?? {};
  const { retain = false } = options;
  if (maximumQoS === 0 || (retain && retainAvailable === false)) {
    await connection.close();
    throw notAllowed(remote, maximumQoS === 0 ? QOS_1 : "retained messages");
  }

  const publish = (message: Message, { topic, headers }: Departure): Promise<Outcome> => {
    const properties = options.protocol === "3.1.1" ? undefined : writeProperties(message, headers);
    if (!properties) demandNoEcho(topic, options.in ?? []);
    return new Promise((resolve, reject) => {
      client.publish(topic, message.body, { qos: 1, retain, properties }, (error) => {
        if (!error) resolve("confirmed");
        else if (typeof codeOf(error) === "number") resolve({ retry: explain(error) });
        // The library's own refusal: the packet is larger than the broker has said that it takes.
        else if (error.message.startsWith("Publish refused")) reject(error);
      });
    });
  };
  return { ...connection, window: receiveMaximum, publish };
}

function demandNoEcho(topic: string, filters: readonly string[]): void {
  const filter = filters.find((wanted) => matches(wanted, topic));
  if (filter === undefined) return;
  throw new HopmqError(
    "HOP_LIMIT",
    `${quote(topic)} would come back through --in ${quote(filter)}, and MQTT 3.1.1 has no header to know it by. ` +
      "Publish under another topic, with --as.",
  );
}

function dial(
  remote: Remote,
  { protocol }: MqttOptions,
  session: IClientOptions,
): { client: MqttClient; opened: Promise<void>; connection: Connection } {
  const client = mqtt.connect({
    ...session,
    ...remote.tls(),
    protocol: remote.scheme as IClientOptions["protocol"],
    hostname: remote.host,
    port: remote.port,
    path: remote.path(),
    username: remote.user,
    password: remote.password(),
    protocolVersion: protocol === "3.1.1" ? 4 : 5,
    keepalive: HEARTBEAT_SECONDS,
    connectTimeout: CONNECT_TIMEOUT_MS,
    reconnectPeriod: 0,
    // Its trace, which DEBUG turns on, would show the password.
    log: () => {},
  });
  if (client.stream instanceof Socket) client.stream.setNoDelay();
  gatherWrites(client.stream);
  const lost = new Promise<unknown>((resolve) => {
    client.on("error", resolve);
    client.on("disconnect", ({ reasonCode = 0 }) => resolve(`The broker says ${reasonOf(reasonCode)}.`));
    client.on("close", () =>
      resolve(`The broker hung up. It does so if another client is called ${session.clientId}.`),
    );
  });
  void lost.then(() => client.end(true));
  const opened = new Promise<void>((resolve, reject) => {
    client.once("connect", () => resolve());
    void lost.then((reason) => reject(judge(reason, remote)));
  });
  const close = async (): Promise<void> => {
    client.end();
    await lost;
  };
  return { client, opened, connection: { lost, close } };
}

function notAllowed({ name }: Remote, what: string): HopmqError {
  return new HopmqError("REFUSED", `${name} does not allow ${what}. Change its settings.`);
}

function reasonOf(code: number): string {
  return quote((mqtt.ReasonCodes as Record<number, string>)[code] ?? String(code));
}

function judge(error: unknown, { name }: Remote): unknown {
  if (WRONG_LOGIN.includes(codeOf(error))) return loginRefused(name, error);
  if (!WRONG_VERSION.includes(codeOf(error))) return judgeCertificate(error, name);
  return new HopmqError(
    "REFUSED",
    `${name} does not speak this version of MQTT. Try --protocol 3.1.1, or 5.`,
  );
}
