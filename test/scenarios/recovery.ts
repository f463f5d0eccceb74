import { create } from "@bufbuild/protobuf";
import { fetchFile, handFile } from "../../src/cli/recovery/transfer.js";
import { openClient } from "../../src/client/client.js";
import { FileKind, ItemSchema } from "../../src/gen/hopmq/v1/recovery_pb.js";
import type { Item, Section } from "../../src/gen/hopmq/v1/recovery_pb.js";
import { KiB } from "../../src/model/units.js";
import { restoreBackup } from "../../src/recovery/restore.js";
import { Salvage } from "../../src/recovery/salvage.js";
import { openFile, pack } from "../../src/recovery/sections.js";
import { MemoryDisk } from "../../src/store/memory-disk.js";
import type { Contents } from "../../src/store/memory-disk.js";
import type { Standing } from "../../src/testing/memory-network.js";
import type { World } from "../simulation/world.js";

/** How an operator on a site's own machine reaches its node. */
export function operatorAt(net: World, host: string, standing?: Standing) {
  const { applications, endpoint } = net.site(host);
  const network = net.network.host(standing ? "callers/" : applications, standing ?? { machine: host });
  return { network, clock: net.clock, random: net.random, endpoints: [endpoint], preferred: 0 };
}

/** Sends a body in chunks, as one of many MiB would go. */
export async function sendLarge(net: World, host: string, address: string, body: Uint8Array): Promise<void> {
  const nodes = operatorAt(net, host);
  const client = await openClient(
    { ...nodes, chunking: { aboveBytes: KiB, chunkBytes: 16 * KiB } },
    nodes.endpoints,
  );
  await client.send(address, body);
  await client.close();
}

/** `hopmq link export` or, with no peer, `hopmq backup`. */
export function fileFrom(net: World, host: string, peer?: string): Promise<Section[]> {
  return collected(fetchFile(operatorAt(net, host), peer));
}

export function importAt(net: World, host: string, file: readonly Section[], again = false) {
  return handFile(operatorAt(net, host), file, { receipt: true, again });
}

export async function restoreAt(net: World, host: string, backup: readonly Section[]): Promise<number> {
  return restoreBackup(
    net.site(host).disk,
    await openFile(streamed(backup), FileKind.BACKUP),
    async () => {},
  );
}

export async function itemsOf(file: readonly Section[]): Promise<Item[]> {
  const { head, items } = await openFile(streamed(file), FileKind.QUEUE);
  return [create(ItemSchema, { head }), ...(await collected(items))];
}

/** A transmit queue's file with its items changed, and its checksums made to match. It is not signed. */
export async function forged(file: readonly Section[], change: (item: Item) => unknown): Promise<Section[]> {
  const changed = await itemsOf(file);
  for (const item of changed) change(item);
  return collected(pack(changed));
}

/** `hopmq store salvage` of what was on the disk of `owner`. */
export async function salvageAt(
  net: World,
  host: string,
  owner: string,
  contents: Contents,
  { again, standing }: { again?: boolean; standing?: Standing } = {},
) {
  const disk = new MemoryDisk(net.clock);
  disk.restore(contents);
  const salvage = new Salvage(
    await disk.open(),
    { network: net.site(host).topology.network, node: owner },
    again,
  );
  const handed = await handFile(operatorAt(net, host, standing), pack(salvage.items(net.clock)), {
    salvaged: true,
  });
  return { ...handed, ...salvage.findings };
}

export async function* streamed<Value>(values: readonly Value[]): AsyncGenerator<Value> {
  yield* values;
}

export async function collected<Value>(values: AsyncIterable<Value>): Promise<Value[]> {
  const all = [];
  for await (const value of values) all.push(value);
  return all;
}
