import type { Message } from "../client/index.js";
import { formatAddress, parseQueueReference } from "../model/address.js";
import { parseQueueName } from "../model/names.js";
import { withCommas } from "../model/text.js";
import { invalid } from "./checks.js";
import type { Crew } from "./crew.js";
import { Effects, Lost } from "./effects.js";
import { envelopeOf, readBody } from "./envelope.js";
import type { Envelope } from "./envelope.js";
import { MAX_KEY_LENGTH } from "./limits.js";
import { numberOf, Page, pageOf, Pages } from "./pages.js";
import type { Entry } from "./pages.js";
import { relay } from "./relay.js";
import type { Stretch } from "./relay.js";
import { sendTo } from "./routers.js";
import { flow } from "./step.js";
import type { Machine, Transition } from "./step.js";

const TIMEOUT = "hopmq.timeout";

/** A message that waits for its page. */
interface Job {
  readonly message: Message;
  readonly key: string;
  readonly apply: (entry: Entry | undefined) => Transition;
  /** It was in a transaction that failed. With one of its own, it shows whether it was the cause. */
  isSuspect?: true;
}

/** The two queues that a step with state needs beside the one that it reads. */
export function queuesOf(source: string): { state: string; timers: string } {
  const { queue, node } = parseQueueReference(source);
  const beside = (suffix: string): string =>
    formatAddress({ kind: "queue", queue: parseQueueName(`${queue}.${suffix}`), node });
  return { state: beside("state"), timers: beside("timers") };
}

/**
 * Runs a stretch that begins with a machine. It works in turns: it takes the pages that waiting messages need, and makes
 * one transaction for each page, of its messages, its new states, their timers and all that they send.
 */
export class Keeper {
  readonly #crew: Crew;
  readonly #stretch: Stretch;
  readonly #machine: Machine;
  readonly #pages: Pages;
  readonly #timers: string;
  /** By page. */
  readonly #waiting = new Map<number, Job[]>();
  #isTurning = false;

  constructor(crew: Crew, stretch: Stretch, machine: Machine) {
    const { state, timers } = queuesOf(stretch.queue);
    this.#crew = crew;
    this.#stretch = stretch;
    this.#machine = machine;
    this.#pages = new Pages(crew, state);
    this.#timers = timers;
  }

  async run(): Promise<void> {
    const crew = this.#crew;
    const { queue } = this.#stretch;
    await this.#pages.establish();
    // A timer that is due goes to the end of the step's own queue, so it does not overtake what came in time.
    relay(crew, { queue: this.#timers, read: readBody, filters: [sendTo(queue)] });
    for await (const message of crew.receive(queue, { prefetch: crew.settings.prefetch })) {
      try {
        this.#enlist(this.#jobOf(message));
      } catch (error) {
        crew.fail(message, error);
      }
    }
  }

  #jobOf(message: Message): Job {
    const machine = this.#machine;
    if (message.type === TIMEOUT) {
      const { key, timer } = envelopeOf(message, readTimeout).body;
      const apply: Job["apply"] = (entry) =>
        entry?.timer === timer ? machine.timeOut(entry.state, key) : { state: entry?.state };
      return { message, key, apply };
    }
    const { queue, read } = this.#stretch;
    const event = machine.hear(message, () => envelopeOf(message, read), queue);
    return { message, key: checkKey(event.key), apply: (entry) => event.apply(entry?.state) };
  }

  #enlist(job: Job): void {
    const page = pageOf(job.key);
    const jobs = this.#waiting.get(page) ?? [];
    this.#waiting.set(page, jobs);
    jobs.push(job);
    if (!this.#isTurning) this.#crew.run(this.#turn());
  }

  async #turn(): Promise<void> {
    const crew = this.#crew;
    this.#isTurning = true;
    try {
      while (this.#waiting.size > 0 && !crew.signal.aborted) {
        const served: Promise<void>[] = [];
        for await (const page of this.#pages.take([...this.#waiting.keys()])) {
          const serving = this.#serve(page);
          crew.run(serving);
          served.push(serving);
        }
        await Promise.all(served);
      }
    } finally {
      this.#isTurning = false;
      for (const { message } of [...this.#waiting.values()].flat()) void message.retry({ delay: 0 });
      this.#waiting.clear();
    }
  }

  async #serve(held: Message): Promise<void> {
    const number = numberOf(held);
    // A message that crashes the process is a dead letter in the end, and must not take its page along.
    if (held.attempt > 1 || !this.#waiting.has(number)) return this.#pages.renew(held);
    const page = new Page(this.#pages.queue, held);
    const jobs = this.#nextJobs(number);
    const effects = new Effects(this.#crew.mq);
    const refused = new Map<Message, unknown>();
    const passed = jobs.flatMap((job) => {
      try {
        return this.#apply(job, page, effects);
      } catch (error) {
        refused.set(job.message, error);
        return [];
      }
    });
    try {
      await flow(this.#stretch.filters, passed, effects);
      effects.sends.push(page.write());
      await effects.commit([held, ...jobs.flatMap(({ message }) => (refused.has(message) ? [] : message))]);
    } catch (error) {
      effects.abandon();
      return this.#recover(held, jobs, error);
    }
    // Only now is it sure that the state which refused them was ever true.
    for (const [message, error] of refused) this.#crew.fail(message, error);
  }

  async #recover(held: Message, jobs: readonly Job[], error: unknown): Promise<void> {
    const isLost = error instanceof Lost;
    if (isLost || jobs.length === 1) for (const { message } of jobs) this.#crew.fail(message, error);
    else this.#suspect(numberOf(held), jobs);
    if (isLost) this.#pages.release(held);
    else await this.#pages.renew(held);
  }

  /** Suspects are always at the front. */
  #nextJobs(page: number): Job[] {
    const waiting = this.#waiting.get(page) ?? [];
    const jobs = waiting.splice(0, waiting[0]?.isSuspect ? 1 : Infinity);
    if (waiting.length === 0) this.#waiting.delete(page);
    return jobs;
  }

  #suspect(page: number, jobs: readonly Job[]): void {
    for (const job of jobs) job.isSuspect = true;
    this.#waiting.set(page, [...jobs, ...(this.#waiting.get(page) ?? [])]);
  }

  /** Returns what goes on to the next step. If the machine throws, nothing has changed. */
  #apply({ message, key, apply }: Job, { entries }: Page, effects: Effects): readonly Envelope[] {
    const entry = entries.get(key);
    const { state, pass = [], send = [], timeoutMs } = apply(entry);
    for (const other of send) effects.sends.push(other);
    const timer = timeoutMs === undefined ? entry?.timer : message.id;
    if (state === undefined) entries.delete(key);
    else entries.set(key, { state, timer });
    if (state !== undefined && timeoutMs !== undefined)
      effects.sends.push({ to: this.#timers, body: { key, timer }, type: TIMEOUT, delay: timeoutMs });
    return pass;
  }
}

function readTimeout(message: Message): { key: string; timer: string } {
  const { key, timer } = message.json<{ key: unknown; timer: unknown }>();
  return { key: checkKey(key), timer: String(timer) };
}

/** A key that is missing would otherwise put all such messages in one group. */
function checkKey(key: unknown): string {
  if (typeof key === "number" && Number.isFinite(key)) return String(key);
  if (typeof key === "string" && key.length <= MAX_KEY_LENGTH) return key;
  const given =
    typeof key === "string" ? `one of ${withCommas(key.length)}` : key === null ? "null" : typeof key;
  throw invalid(
    `Its key must be a number, or a string of up to ${withCommas(MAX_KEY_LENGTH)} characters, not ${given}.`,
  );
}
