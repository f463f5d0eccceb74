import { ConfirmationService } from "../../src/gen/hopmq/v1/confirmation_pb.js";
import { Ranges } from "../../src/model/ranges.js";
import { readRanges } from "../../src/model/wire.js";
import type { Settings, Story } from "./story.js";

export const CHAIN = "s1 - r1 - hq";

export function keeping(time: string, more: object = {}): Settings {
  return { nodes: { hq: { queues: { sales: { keep_at_origin: time, ...more } } } } };
}

/** What `reconcile sales` at hq says, as lines such as "s1 sales: arrived 1-3; lost 4". */
export async function reconciled(net: Story): Promise<string[]> {
  const request = { queue: "sales", waitMs: 1000 };
  const { balances } = await net.ask("hq", ConfirmationService.method.reconcile, request);
  return balances.flatMap(({ origin, lane, answered, flows }) => [
    ...flows.map(({ numbers }) => {
      const fates = Object.entries(numbers).map(
        ([fate, { ranges }]) => `${fate} ${String(new Ranges(readRanges(ranges)))}`,
      );
      return `${origin} ${lane}: ${fates.sort().join("; ")}`;
    }),
    ...(answered ? [] : [`${origin} is silent`]),
  ]);
}

/** Leaves these on the disk of r1 alone, which can pass nothing on. */
export async function strand(net: Story, bodies: readonly string[], address = "sales@hq"): Promise<void> {
  net.network.blackhole("r1", "hq");
  await net.sendApart("s1", address, bodies);
  await net.until(async () => (await net.queue("to_r1@s1")).depth === 0);
  await net.pass(100);
}

/** Ends a node, and returns what its disk had. */
export function destroy(net: Story, host: string) {
  const site = net.site(host);
  site.crash({ silently: false, landed: true });
  const contents = site.disk.snapshot();
  site.disk.restore(new Map());
  return contents;
}

export async function rebuild(net: Story): Promise<void> {
  net.network.heal("r1", "hq");
  await net.site("r1").start();
}

/** Cuts short every record with this prefix, on the disk of a node that is not running. */
export function damage(net: Story, host: string, prefix: string): void {
  const contents = new Map(net.site(host).disk.snapshot());
  for (const key of net.keys(host, prefix)) contents.set(key, new Uint8Array(3));
  net.site(host).disk.restore(contents);
}
