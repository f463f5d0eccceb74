import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import mqtt from "mqtt";
import type { IClientOptions, MqttClient } from "mqtt";
import { BrokerProcess, findProgram } from "./broker-process.js";
import { freePorts } from "./processes.js";

const PROGRAM = findProgram("mosquitto", "/usr/sbin");

/** For `describe.skipIf`. In CI nothing is skipped, so a missing server fails the suite there. */
export const WITHOUT_MOSQUITTO = PROGRAM === undefined && !process.env.CI;

/** A private Mosquitto on a free loopback port, which saves its state when it is stopped. Call `destroy` afterwards. */
export class Mosquitto {
  readonly user = "tester";
  readonly password = "open-sesame";
  readonly #directory = mkdtempSync(join(tmpdir(), "hopmq-mosquitto-"));
  readonly #process: BrokerProcess;
  readonly #clients: MqttClient[] = [];

  /** `lines` end its configuration. */
  static async create(lines: string[] = []) {
    if (PROGRAM === undefined)
      throw new Error("Mosquitto is not installed. On Debian: apt install mosquitto");
    const broker = new Mosquitto(PROGRAM, (await freePorts(1))[0]!, lines);
    await broker.start().catch(async (error: unknown) => {
      await broker.destroy();
      throw error;
    });
    return broker;
  }

  private constructor(
    program: string,
    readonly port: number,
    lines: string[],
  ) {
    const [passwords, file] = [join(this.#directory, "passwords"), join(this.#directory, "mosquitto.conf")];
    execFileSync(findProgram("mosquitto_passwd")!, ["-b", "-c", passwords, this.user, this.password]);
    const settings = [
      `user ${userInfo().username}`,
      `password_file ${passwords}`,
      "persistence true",
      `persistence_location ${this.#directory}/`,
      // By default it drops all but 1,000 of the messages that wait for a client.
      "max_queued_messages 0",
      "max_inflight_messages 1000",
      "set_tcp_nodelay true",
      `listener ${port} 127.0.0.1`,
    ];
    writeFileSync(file, [...settings, ...lines, ""].join("\n"));
    this.#process = new BrokerProcess([program, "-c", file]);
  }

  /** With the password in it. */
  get url() {
    return `mqtt://${this.user}:${this.password}@127.0.0.1:${this.port}`;
  }

  /** A client that does not reconnect, unless `options` say so. */
  async connect(options: IClientOptions = {}) {
    const client = await mqtt.connectAsync(this.url, { protocolVersion: 5, reconnectPeriod: 0, ...options });
    this.#clients.push(client);
    return client;
  }

  start() {
    return this.#process.start(() => this.#process.log.includes(" running"));
  }

  stop() {
    return this.#process.end("SIGTERM");
  }

  /** It loses all that has changed since it was last stopped. */
  kill() {
    return this.#process.end("SIGKILL");
  }

  async destroy() {
    for (const client of this.#clients.splice(0)) client.end(true);
    await this.kill();
    rmSync(this.#directory, { recursive: true, force: true });
  }
}
