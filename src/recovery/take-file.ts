import type { Caller } from "../access/caller.js";
import { needsOfLeg } from "../access/need.js";
import { FileKind } from "../gen/hopmq/v1/recovery_pb.js";
import type { FileHead, OpenTakeFile, Section } from "../gen/hopmq/v1/recovery_pb.js";
import { leafGuardOf } from "../link/leaf-guard.js";
import type { LeafGuard } from "../link/leaf-guard.js";
import type { Destination } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import { isToken } from "../model/random.js";
import { quote } from "../model/text.js";
import type { Run } from "../node/run.js";
import type { TransmitQueue } from "../queues/transmit-queue.js";
import { plausibleMsSince } from "../store/steady-clock.js";
import { applyReceipt } from "./receipt.js";
import { damagedFile, openFile } from "./sections.js";
import type { NewItem, OpenFile } from "./sections.js";
import { openSigned } from "./signatures.js";
import type { Keyring } from "./signatures.js";
import { Unloader } from "./unloader.js";
import type { Unloaded } from "./unloader.js";

export interface Taken extends Unloaded {
  readonly head: FileHead;
  readonly receipt?: Iterable<NewItem>;
}

/** Takes in a file that a neighbour has made, or a salvage. It resolves once the outcome is on disk. */
export async function takeFile(
  run: Run,
  { caller, keyring }: { caller: Caller; keyring: Keyring | undefined },
  sections: AsyncIterable<Section>,
  { salvaged, again }: OpenTakeFile,
): Promise<Taken> {
  if (salvaged) return takeSalvage(run, caller, await openFile(sections, FileKind.SALVAGE));
  const kinds = [FileKind.QUEUE, FileKind.RECEIPT];
  const examiner = keyring && { trust: keyring.trust, judge: run.plan.node, wallMs: run.scope.clock.wall() };
  const file = await (examiner ? openSigned(sections, examiner, ...kinds) : openFile(sections, ...kinds));
  const { head } = file;
  const queue = queueTowardsMaker(run, head);
  if (head.kind === FileKind.QUEUE) return takeQueue(run, queue, file, again);
  return { head, taken: await applyReceipt(run, queue, file), known: 0, left: 0, reason: undefined };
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
  const guard = guardOf(run, head.node);
  const unloader = new Unloader(run, {
    madeAt: clock.now() - plausibleMsSince(clock, Number(head.madeAtMs)),
    known: again ? 0 : tally.importedBy(head.token),
    progressed: (bundles) => tally.imported(head.token, bundles),
    admit: (bundle) => guard?.rebuff(bundle)?.reason ?? bundle,
    admitVoid: ({ flow }) => guard?.speaksFor(flow.origin, "a void") ?? true,
  });
  return { ...(await unloader.unload(items)), head, receipt: unloader.receipt.answering(head) };
}

/** No node vouches for it. So a caller who could not as well write to this node's disk needs the rights to send it all. */
async function takeSalvage(run: Run, caller: Caller, { head, items }: OpenFile): Promise<Taken> {
  const { node, settings } = run.plan;
  demandNetwork(run, head);
  const isOwn = head.node === node;
  if (!isOwn && !settings.transit) {
    const remedy = `Give them to a node that is not a leaf, or to the new ${head.node}.`;
    throw new HopmqError("REFUSED", `${node} is a leaf, and carries no messages of ${head.node}. ${remedy}`);
  }
  const isOperator = caller.owner === "" || caller.owner === `node:${node}`;
  const refusalOf = (legs: readonly Destination[], topics: readonly string[]): HopmqError | undefined =>
    isOperator ? undefined : caller.refusal(legs.flatMap((leg) => needsOfLeg(leg, topics)));
  const guard = isOwn ? undefined : guardOf(run, head.node);
  const unloader = new Unloader(run, {
    madeAt: run.scope.clock.now(),
    known: 0,
    progressed() {},
    admit({ header, block }) {
      const refusal = refusalOf(header.legs, header.topics) ?? guard?.rebuff({ header, block })?.reason;
      // Arriving adds this node to the path, and here it takes the place of the one that it replaces.
      return refusal ?? { header: isOwn ? { ...header, path: header.path.slice(0, -1) } : header, block };
    },
    admitVoid: ({ flow }) => !refusalOf([flow], []) && (guard?.speaksFor(flow.origin, "a void") ?? true),
  });
  return { ...(await unloader.unload(items)), head };
}

function guardOf({ plan, audit, interest }: Run, maker: string): LeafGuard | undefined {
  return leafGuardOf({ plan, audit, listings: interest.directory }, maker);
}

function queueTowardsMaker(run: Run, head: FileHead): TransmitQueue {
  const { node, neighbours } = run.plan;
  demandNetwork(run, head);
  if (head.peer !== node) {
    const meant = `The file is from ${head.node} for ${quote(head.peer)}`;
    throw new HopmqError("REFUSED", `${meant}, not for ${node}. Import it there.`);
  }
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
  const theirs = `The messages are of network ${network}`;
  throw new HopmqError("REFUSED", `${theirs}, and ${node} is in ${topology.network}. Check --node.`);
}
