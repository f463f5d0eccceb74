import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "amqplib";
import { BrokerProcess, findProgram } from "./broker-process.js";
import { freePorts } from "./processes.js";

export interface Installation {
  readonly program: string;
  /** A PATH on which it finds its Erlang. */
  readonly path: string | undefined;
}

/** Debian's script on the PATH would switch to the system's user and directories. */
const PROGRAM = findProgram("rabbitmq-server", "/usr/lib/rabbitmq/bin");

export const SYSTEM_RABBITMQ =
  PROGRAM === undefined ? undefined : { program: PROGRAM, path: process.env.PATH };

/** For `describe.skipIf`. In CI nothing is skipped, so a missing server fails the suite there. */
export const WITHOUT_RABBITMQ = PROGRAM === undefined && !process.env.CI;

export interface RabbitOptions {
  /** Default: the system's. */
  readonly installation?: Installation;
  /** For rabbitmq.conf. */
  readonly settings?: Record<string, string | number>;
  /** Such as "rabbitmq_shovel". */
  readonly plugins?: readonly string[];
  /** As RabbitMQ exports them: queues, shovels and so on, in the virtual host "/". */
  readonly definitions?: object;
}

/**
 * A private RabbitMQ node. It has a directory, a name and an epmd of its own, and all of its ports are free ones on
 * loopback, so any number can run side by side. Call `destroy` afterwards.
 */
export class RabbitMq {
  readonly user = "tester";
  readonly password = "open-sesame";
  readonly port: number;
  readonly #directory = mkdtempSync(join(tmpdir(), "hopmq-rabbitmq-"));
  readonly #epmd: BrokerProcess;
  readonly #server: BrokerProcess;

  static async create(options: RabbitOptions = {}) {
    const node = await RabbitMq.configure(options);
    try {
      await node.start();
    } catch (error) {
      await node.destroy();
      throw error;
    }
    return node;
  }

  /** A node that is not yet started. */
  static async configure({ installation = SYSTEM_RABBITMQ, ...options }: RabbitOptions) {
    if (!installation) throw new Error("RabbitMQ is not installed. On Debian: apt install rabbitmq-server");
    return new RabbitMq(installation, await freePorts(3), options);
  }

  private constructor(
    installation: Installation,
    [port, distribution, epmd]: number[],
    options: RabbitOptions,
  ) {
    this.port = port!;
    const path = (name: string) => join(this.#directory, name);
    const definitions = {
      users: [{ name: this.user, password: this.password, tags: "administrator" }],
      vhosts: [{ name: "/" }],
      permissions: [{ user: this.user, vhost: "/", configure: ".*", write: ".*", read: ".*" }],
      ...options.definitions,
    };
    const settings = {
      "listeners.tcp.1": `127.0.0.1:${port}`,
      load_definitions: path("definitions.json"),
      ...options.settings,
    };
    const lines = Object.entries(settings).map(([name, value]) => `${name} = ${value}\n`);
    writeFileSync(path("rabbitmq.conf"), lines.join(""));
    writeFileSync(path("definitions.json"), JSON.stringify(definitions));
    writeFileSync(path("plugins"), `[${options.plugins?.join(",") ?? ""}].\n`);
    const env = {
      PATH: installation.path,
      LANG: "C.UTF-8",
      HOME: this.#directory,
      ERL_EPMD_ADDRESS: "127.0.0.1",
      ERL_EPMD_PORT: String(epmd),
      // Every Erlang that the node starts must stay on loopback, and leave epmd to this class.
      ERL_FLAGS: "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
      RABBITMQ_NODENAME: `test-${randomUUID()}@localhost`,
      RABBITMQ_DIST_PORT: String(distribution),
      RABBITMQ_CONF_ENV_FILE: path("none"),
      RABBITMQ_CONFIG_FILE: path("rabbitmq.conf"),
      RABBITMQ_ADVANCED_CONFIG_FILE: path("none.config"),
      RABBITMQ_ENABLED_PLUGINS_FILE: path("plugins"),
      RABBITMQ_MNESIA_BASE: path("data"),
      RABBITMQ_LOG_BASE: path("log"),
      RABBITMQ_LOGS: "-",
      // Bound, the schedulers of several nodes would crowd onto the same cores.
      RABBITMQ_SCHEDULER_BIND_TYPE: "u",
      // With this the script becomes the server, instead of waiting for it. So there is one process to signal.
      RABBITMQ_ALLOW_INPUT: "true",
      RABBITMQ_SERVER_START_ARGS: "-noinput",
    };
    this.#epmd = new BrokerProcess(["epmd", "-d"], { env });
    this.#server = new BrokerProcess([installation.program], { cwd: this.#directory, env });
  }

  /** With the password in it. */
  get url() {
    return `amqp://${this.user}:${this.password}@127.0.0.1:${this.port}`;
  }

  /** Of the server, while it runs. */
  get pid() {
    return this.#server.pid;
  }

  /** A channel with confirmations, on a connection of its own, which does not outlast a restart. */
  async channel() {
    const connection = (await connect(this.url, { noDelay: true })).on("error", () => {});
    return (await connection.createConfirmChannel()).on("error", () => {});
  }

  async start() {
    if (!this.#epmd.pid) await this.#epmd.start(() => this.#epmd.log.includes("epmd running"));
    await this.#server.start(() => this.#server.log.includes("Server startup complete"));
  }

  stop() {
    return this.#server.end("SIGTERM");
  }

  kill() {
    return this.#server.end("SIGKILL");
  }

  async destroy() {
    await this.kill();
    await this.#epmd.end("SIGKILL");
    rmSync(this.#directory, { recursive: true, force: true });
  }
}
