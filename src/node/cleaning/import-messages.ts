import { sizesOf } from "../../model/block.js";
import type { Messages } from "../../model/block.js";
import { asDeadLetter } from "../../model/bundle.js";
import type { Bundle, Header } from "../../model/bundle.js";
import { timestamp } from "../../model/clock.js";
import { HopmqError } from "../../model/errors.js";
import { MAX_HOPS } from "../../model/limits.js";
import { DEAD_LETTERS, INVALID_MESSAGES, isReservedQueue } from "../../model/names.js";
import { plural, withCommas } from "../../model/text.js";
import { Slicer } from "../../model/work.js";
import type { Work } from "../../model/work.js";
import { allOffsets } from "../../queues/entry.js";
import type { Reason } from "../../queues/entry.js";
import type { LocalQueue } from "../../queues/local-queue.js";
import { capacityOfQueue, countFitting } from "../router/capacity.js";
import type { Run } from "../run.js";
import { screen } from "../router/screening.js";
import type { Screening } from "../router/screening.js";

export interface Imported extends Bundle {
  readonly messages: Messages;
  readonly attempt: number;
  readonly deadLetter: Reason | undefined;
}

/** The next messages of an import. cleaning.proto describes each field. */
export interface Instalment {
  readonly queue: string;
  readonly key: string;
  readonly total: number;
  readonly position: number;
  readonly again: boolean;
  readonly bundles: readonly Imported[];
}

export interface ImportProgress {
  readonly name: string;
  readonly done: number;
  readonly invalid: number;
}

/** How far the import has got is stored in the commit of its messages, so none enters twice. */
export function importMessages(run: Run, instalment: Instalment): Promise<ImportProgress> {
  const screener = new Slicer<Instalment, (Screening | undefined)[]>(run.context.clock);
  return new Promise((resolve, reject) =>
    run.do((wake) => {
      const screenings = screener.advance(instalment, () => screenAll(run, instalment), wake);
      if (!screenings) return false;
      const progress = take(run, instalment, screenings);
      run.context.committer.afterCommit(() =>
        progress instanceof HopmqError ? reject(progress) : resolve(progress),
      );
      return true;
    }),
  );
}

function* screenAll({ plan }: Run, { queue, bundles }: Instalment): Work<(Screening | undefined)[]> {
  const screenings = [];
  for (const { header, messages } of bundles)
    screenings.push(yield* screen(plan, [[queue, { topic: header.topics[0] ?? "" }]], header, messages));
  return screenings;
}

function take(
  run: Run,
  instalment: Instalment,
  screenings: readonly (Screening | undefined)[],
): ImportProgress | HopmqError {
  const { queue: name, key, again, bundles } = instalment;
  const isBin = name === DEAD_LETTERS || name === INVALID_MESSAGES;
  if (!isBin && isReservedQueue(name)) {
    const remedy = 'Import into a local queue, and pass them on with "hopmq queue move".';
    return new HopmqError("BAD_ADDRESS", `Nothing can be imported into ${name}. ${remedy}`);
  }
  const queue = isBin ? run.queues.bin(name) : run.queues.expect(name);
  if (queue instanceof HopmqError) return queue;
  let done = again ? 0 : queue.tally.importedBy(key);
  const { staging } = run.context;
  const uploads = bundles.flatMap(({ header }) => (header.large ? [staging.uploaded(header.large)] : []));
  const refusal = uploads.includes(undefined)
    ? new HopmqError(
        "NOT_FOUND",
        `${run.plan.node} does not have the body that was uploaded for a large message.`,
      )
    : refusalOf(run, queue, instalment, done);
  // A body goes only once its holders have been counted, and by then these messages are among them.
  for (const staged of uploads) if (staged) staging.release(staged);
  if (refusal) return refusal;

  let invalid = 0;
  for (const [index, bundle] of bundles.entries()) {
    const screening = screenings[index];
    if (isBin) addDeadLetters(run, queue, bundle);
    else addMessages(run, queue, bundle, screening);
    done += bundle.header.count;
    for (const { offsets } of screening?.get(name) ?? []) invalid += offsets.size;
  }
  queue.tally.imported(key, done);
  return { name: queue.name, done, invalid };
}

function refusalOf(
  { space }: Run,
  queue: LocalQueue,
  { total, position, bundles }: Instalment,
  done: number,
): HopmqError | undefined {
  const capacity = capacityOfQueue(queue);
  if (total - done > capacity.depth) {
    const room = `${queue.name} has room for ${plural(Math.max(0, capacity.depth), "more message")}`;
    return new HopmqError(
      "QUEUE_FULL",
      `${room}, not ${withCommas(total - done)}. Consume from it, or raise its max_depth.`,
    );
  }
  if (bundles.length === 0) return undefined;
  if (position !== done)
    return new HopmqError(
      "REFUSED",
      `Somebody else is importing the same file into ${queue.name}, or has purged it.`,
    );
  const bodies = bundles.flatMap(({ messages }) => sizesOf(messages));
  if (countFitting(capacity, bodies) < bodies.length) return capacity.full();
  const bytes = bundles.reduce((sum, { block }) => sum + block.length, 0);
  return bytes > space.roomForSends ? space.refusal() : undefined;
}

/** A dead letter that is imported into an ordinary queue begins again, as if it were moved there. */
function addMessages(
  { plan, moving }: Run,
  { target }: LocalQueue,
  { header, block, messages, attempt, deadLetter }: Imported,
  screening: Screening | undefined,
): void {
  const passed = [...(header.relay?.path ?? []), ...header.path];
  const revised: Header = {
    ...header,
    path: [plan.node],
    relay: {
      run: moving.run,
      path: passed.at(-1) === plan.node ? passed.slice(0, -1) : passed.slice(-MAX_HOPS),
      attempts: deadLetter ? 0 : attempt,
    },
    legs: [{ ...target, first: 1 }],
    topics: header.topics.slice(0, 1),
    // In the timetable, the later messages of its key would pass it.
    dueAt: header.keyed && attempt > 0 ? undefined : header.dueAt,
    keepLatest: undefined,
  };
  moving.router.originate({ header: revised, block }, { messages, audience: undefined, screening });
}

function addDeadLetters(
  { context, plan }: Run,
  bin: LocalQueue,
  { header, block, attempt, deadLetter }: Imported,
): void {
  const { blocks, clock } = context;
  const here = header.path.at(-1);
  // One that had reached its node has no numbers to go on with, so it is for the queue of that name on this node.
  const legs = header.legs.slice(0, 1).map((leg) => (leg.node === here ? { ...leg, node: plan.node } : leg));
  const path = here === plan.node ? header.path : [...header.path.slice(0, MAX_HOPS), plan.node];
  bin.append({
    header: { ...asDeadLetter(header), legs, path },
    block: blocks.add({ header, block }, 1),
    shared: false,
    arrivedAtMs: timestamp(clock),
    offsets: allOffsets(header),
    deadLetter: deadLetter ?? { code: "REFUSED", message: "It was imported without a reason." },
    attempts: new Uint8Array(header.count).fill(attempt),
    excused: attempt,
  });
}
