import { isatty } from "node:tty";
import { toHopmqError } from "../model/errors.js";
import type { Log } from "../model/log.js";
import type { RunningNode } from "../server/start-node.js";

const STANDARD_STREAMS = [0, 1, 2];

/** Has SIGHUP reload the nodes of this process. One that comes while they are starting is kept until they run. */
export class HangUps {
  #isOwed = false;
  #reload = (): void => void (this.#isOwed = true);

  constructor() {
    const terminals = STANDARD_STREAMS.filter(isatty);
    // The same signal says that the terminal has been closed, and a node that ran in it should not be left behind.
    process.on("SIGHUP", () =>
      terminals.every(isatty) ? this.#reload() : process.kill(process.pid, "SIGTERM"),
    );
  }

  reload(nodes: readonly RunningNode[], log: Log): void {
    const complain = (node: string, error: unknown): void => {
      const { code, message } = toHopmqError(error);
      log.error({ code }, `${node} keeps the topology that it has. ${message}`);
    };
    this.#reload = () => {
      for (const node of nodes) node.reload().catch((error: unknown) => complain(node.name, error));
    };
    if (this.#isOwed) this.#reload();
  }
}
