import { isatty } from "node:tty";
import { toHopmqError } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import type { RunningNode } from "../../server/start-node.js";

const STANDARD_STREAMS = [0, 1, 2];

/** Has SIGHUP reload the nodes of this process. One that comes while they are starting is kept until they run. */
export class HangUps {
  #isOwed = false;
  #reload = (): void => void (this.#isOwed = true);

  constructor() {
    const terminals = STANDARD_STREAMS.filter(isatty);
    process.on("SIGHUP", () => {
      if (terminals.every(isatty)) return this.#reload();
      // The terminal has been closed. The signal itself has to end the process: Node.js aborts at an exit that cannot reset it.
      process.removeAllListeners("SIGHUP").kill(process.pid, "SIGHUP");
    });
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
