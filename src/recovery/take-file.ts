import { FileKind } from "../gen/hopmq/v1/recovery_pb.js";
import type { FileHead, OpenTakeFile, Section } from "../gen/hopmq/v1/recovery_pb.js";
import { HopmqError } from "../model/errors.js";
import { isToken } from "../model/random.js";
import { quote } from "../model/text.js";
import type { Run } from "../node/run.js";
import type { TransmitQueue } from "../queues/transmit-queue.js";
import { plausibleMsSince } from "../store/steady-clock.js";
import { applyReceipt } from "./receipt.js";
import { damagedFile, openFile } from "./sections.js";
import type { NewItem, OpenFile } from "./sections.js";
import { Unloader } from "./unloader.js";
import type { Unloaded } from "./unloader.js";

export interface Taken extends Unloaded {
  readonly head: FileHead;
  readonly receipt?: Iterable<NewItem>;
}

/** Takes in a file that a neighbour has made, or a salvage. It resolves once the outcome is on disk. */
export async function takeFile(
  run: Run,
  sections: AsyncIterable<Section>,
  open: OpenTakeFile,
): Promise<Taken> {
  if (open.salvaged) return takeSalvage(run, await openFile(sections, FileKind.SALVAGE));
  const file = await openFile(sections, FileKind.QUEUE, FileKind.RECEIPT);
  const queue = queueTowardsMaker(run, file.head);
  if (file.head.kind === FileKind.QUEUE) return takeQueue(run, queue, file, open.again);
  return {
    head: file.head,
    taken: await applyReceipt(run, queue, file),
    known: 0,
    left: 0,
    reason: undefined,
  };
}

/** A node on the way has no ledger to drop a second import by, so it remembers how far the first one got. */
async function takeQueue(
  run: Run,
  { tally }: TransmitQueue,
  { head, items }: OpenFile,
  again: boolean,
): Promise<Taken> {
  if (!isToken(head.token)) throw damagedFile("its head is malformed");
  const { clock } = run.scope;
  const unloader = new Unloader(run, {
    madeAt: clock.now() - plausibleMsSince(clock, Number(head.madeAtMs)),
    known: again ? 0 : tally.importedBy(head.token),
    progressed: (bundles) => tally.imported(head.token, bundles),
    admit: (bundle) => bundle,
    admitVoid: () => true,
  });
  return { ...(await unloader.unload(items)), head, receipt: unloader.receipt.answering(head) };
}

async function takeSalvage(run: Run, { head, items }: OpenFile): Promise<Taken> {
  const { node, settings } = run.plan;
  demandNetwork(run, head);
  const isOwn = head.node === node;
  if (!isOwn && !settings.transit) {
    const remedy = `Give them to a node that is not a leaf, or to the new ${head.node}.`;
    throw new HopmqError("REFUSED", `${node} is a leaf, and carries no messages of ${head.node}. ${remedy}`);
  }
  const unloader = new Unloader(run, {
    madeAt: run.scope.clock.now(),
    known: 0,
    progressed() {},
    // Arriving adds this node to the path, and here it takes the place of the one that it replaces.
    admit: ({ header, block }) => ({
      header: isOwn ? { ...header, path: header.path.slice(0, -1) } : header,
      block,
    }),
    admitVoid: () => true,
  });
  return { ...(await unloader.unload(items)), head };
}

function queueTowardsMaker(run: Run, head: FileHead): TransmitQueue {
  const { node, neighbours } = run.plan;
  demandNetwork(run, head);
  if (head.peer !== node)
    throw new HopmqError(
      "REFUSED",
      `The file is from ${head.node} for ${quote(head.peer)}, not for ${node}. Import it there.`,
    );
  const queue = neighbours.has(head.node) ? run.queues.transmit(head.node) : undefined;
  if (queue) return queue;
  const remedy = "Check that both have the same topology.";
  throw new HopmqError(
    "REFUSED",
    `The file is from ${head.node}, and ${node} has no link with it. ${remedy}`,
  );
}

function demandNetwork({ plan: { topology, node } }: Run, { network }: FileHead): void {
  if (network === topology.network) return;
  throw new HopmqError(
    "REFUSED",
    `The messages are of network ${network}, and ${node} is in ${topology.network}. Check --node.`,
  );
}
