import { onTestFinished } from "vitest";
import { runBridge } from "../../src/bridges/bridge.js";
import type { Bridge } from "../../src/bridges/bridge.js";
import { startNetwork } from "../../src/testing/index.js";

/** A bridge beside a node in memory, which has these queues, for the rest of the test. */
export async function runInProcess(bridge: Bridge, queues: object = {}) {
  const network = await startNetwork({
    text: JSON.stringify({ network: "test", nodes: { mq1: { queues } } }),
  });
  const mq = await network.connect("mq1");
  const lines: string[] = [];
  const note = (_: object, line: string) => void lines.push(line);
  const stopping = new AbortController();
  const log = { debug: note, info: note, warn: note, error: note };
  const running = runBridge(bridge, () => network.connect("mq1", { timeout: Infinity }), {
    log,
    stop: stopping.signal,
  });
  const stop = () => (stopping.abort(), running);
  onTestFinished(() => stop().finally(() => network.close()));

  /** Takes messages from a queue. */
  const take = async (queue: string, limit: number) => {
    const messages = [];
    for await (const message of mq.receive(queue, { limit })) {
      messages.push(message);
      void message.ack();
    }
    return messages;
  };
  return { network, mq, take, stop, logged: (text: string) => lines.some((line) => line.includes(text)) };
}
