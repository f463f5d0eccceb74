import { formatAddress, parseQueueAddress, parseQueueReference } from "../model/address.js";
import type { QueueAddress } from "../model/address.js";
import { HopmqError } from "../model/errors.js";
import { DEAD_LETTERS, INVALID_MESSAGES, isReservedQueue, neighbourOfQueue } from "../model/names.js";
import { didYouMean, plural } from "../model/text.js";
import type { LocalQueue } from "../queues/local-queue.js";
import type { Queue } from "../queues/queues.js";
import type { Run } from "./run.js";

export interface Removed {
  readonly name: string;
  readonly messages: number;
}

/** The local or transmit queue that an operator has named. */
export function findQueue(run: Run, reference: string): Queue {
  const name = nameHere(run, parseQueueReference(reference));
  const neighbour = neighbourOfQueue(name);
  const queue = neighbour === undefined ? run.queues.local(name) : run.queues.transmit(neighbour);
  if (queue) return queue;
  const names = Array.from(run.queues, (known) => known.name.split("@")[0] ?? "");
  const remedy = didYouMean(name, names) || ' "hopmq queue list" shows those that it has.';
  throw new HopmqError("NOT_FOUND", `${run.plan.node} has no queue ${name}.${remedy}`);
}

/** The queue that a consumer has named, which is created if need be and the node allows it. */
export function queueToConsume(run: Run, name: string): LocalQueue {
  if (name === DEAD_LETTERS || name === INVALID_MESSAGES) return run.queues.bin(name);
  if (isReservedQueue(name)) {
    const remedy = neighbourOfQueue(name) ? ` "hopmq queue peek ${name}" shows what waits there.` : "";
    throw new HopmqError("BAD_ADDRESS", `${name} is reserved, and cannot be received from.${remedy}`);
  }
  return orThrow(run.queues.expect(name));
}

export async function createQueue(run: Run, address: string): Promise<{ name: string; created: boolean }> {
  const name = nameHere(run, parseQueueAddress(address));
  const created = run.queues.local(name) === undefined;
  const queue = orThrow(run.queues.provide(name));
  await run.context.committer.committed();
  return { name: queue.name, created };
}

export async function purgeQueue(run: Run, reference: string, dryRun: boolean): Promise<Removed> {
  const queue = findQueue(run, reference);
  const { name } = queue;
  if (dryRun) return { name, messages: depthOf(queue) - queue.inFlight };
  // Whoever empties a queue and imports a file again means to have its messages again.
  queue.tally.forgetImports();
  const messages = await queue.purge();
  run.log.info({ queue: name, messages }, `An operator purged ${plural(messages, "message")} from ${name}.`);
  return { name, messages };
}

export async function deleteQueue(run: Run, reference: string, dryRun: boolean): Promise<Removed> {
  const queue = deletable(run, findQueue(run, reference));
  const { name } = queue;
  if (dryRun) return { name, messages: depthOf(queue) };
  run.interest.unbindAll(queue.target.queue);
  const messages = await queue.purge();
  // A message or a consumer that came meanwhile would have created it anew, so then it stays.
  if (depthOf(queue) === 0 && queue.consumers === 0) run.queues.delete(queue);
  await run.context.committer.committed();
  run.log.info(
    { queue: name, messages },
    `An operator deleted ${name} and its ${plural(messages, "message")}.`,
  );
  return { name, messages };
}

/** A queue's depth as an operator sees it, with what strict order holds back. */
export function depthOf(queue: Queue): number {
  return queue.depth + (queue.kind === "local" ? queue.held : 0);
}

function deletable({ plan, queues }: Run, queue: Queue): LocalQueue {
  const refuse = (why: string): HopmqError =>
    new HopmqError("REFUSED", `${queue.name} cannot be deleted: ${why}`);
  if (queue.kind === "transmit") throw refuse("it lasts as long as its link. Purge it instead.");
  if (queue === queues.deadLetters) throw refuse("every node has one. Purge it instead.");
  if (plan.settings.queues.has(queue.target.queue))
    throw refuse("the topology declares it. Purge it instead.");
  if (queue.consumers > 0) throw refuse(`it has ${plural(queue.consumers, "consumer")}. Stop them first.`);
  return queue;
}

function orThrow(queue: LocalQueue | HopmqError): LocalQueue {
  if (queue instanceof HopmqError) throw queue;
  return queue;
}

export function nameHere({ plan }: Run, address: QueueAddress): string {
  if (address.node === undefined || address.node === plan.node) return address.queue;
  throw new HopmqError(
    "REFUSED",
    `This is ${plan.node}, and ${formatAddress(address)} is on another node. Connect to ${address.node} instead.`,
  );
}
