import { openClient } from "../../src/client/client.js";
import type { Client } from "../../src/client/index.js";
import type { Story } from "../scenarios/story.js";

/** A client on a host of its own, so that `net.network.kill(host)` is the death of its process. */
export function processOn(net: Story, node: string, host: string): Promise<Client> {
  const world = { network: net.network.host(host, { machine: node }), clock: net.clock, random: net.random };
  return openClient(world, [net.site(node).endpoint], { timeout: Infinity });
}

/** Waits for this many messages in a queue, and gives all that have then come, parsed. */
export async function bodiesOf<Body = unknown>(net: Story, queue: string, count: number): Promise<Body[]> {
  return (await messagesOf(net, queue, count)).map((message) => message.json<Body>());
}

export async function messagesOf(net: Story, queue: string, count: number) {
  const depth = () =>
    net.queue(queue).then(
      ({ depth }) => depth,
      () => 0,
    );
  await net.until(async () => (await depth()) >= count);
  return net.peek(queue);
}

/** The keys that the step on a queue has a state for. */
export async function keysKept(net: Story, queue: string, node = "mq1"): Promise<string[]> {
  const pages = (await net.peek(`${queue}.state@${node}`)).filter(({ type }) => type === "hopmq.page");
  return pages.flatMap((page) => page.json<[string][]>().map(([key]) => key));
}
