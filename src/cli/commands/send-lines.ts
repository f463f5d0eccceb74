import type { Client, SendOptions, Sent } from "../../client/index.js";
import { HopmqError, toHopmqError } from "../../model/errors.js";
import { MAX_BUNDLE_MESSAGES } from "../../model/limits.js";
import { Ranges, without } from "../../model/ranges.js";
import { plural } from "../../model/text.js";
import { formatDuration, formatSize } from "../../model/units.js";
import { readLines } from "../read-lines.js";
import { stopSignal, whenAborted } from "../stop-signal.js";
import { OutputClosed, print } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

interface LineJob {
  readonly address: string;
  readonly options: SendOptions;
  readonly input: AsyncIterable<Buffer>;
  readonly json: boolean;
}

/** Batches whose outcomes are still to be noted. It holds the input back when the output is read slowly. */
const MAX_OPEN_BATCHES = 64;

export async function sendLines(mq: Client, job: LineJob): Promise<void> {
  const startedAt = performance.now();
  const sender = new LineSender(mq, job);
  void whenAborted(stopSignal()).then(() => sender.stop(new HopmqError("CLOSED", "Interrupted.")));
  await withProgress(
    () => `Accepted ${sender.describe()}`,
    () => sender.run(),
  ).finally(() => mq.close());
  if (job.json) return;
  await print(
    `Accepted ${sender.describe()} for ${job.address} in ${formatDuration(performance.now() - startedAt)}.`,
  );
}

/** Sends lines without waiting for each answer, and keeps account of every one by its number. */
class LineSender {
  readonly #mq: Client;
  readonly #job: LineJob;
  readonly #accepted = new Ranges();
  readonly #inDoubt = new Ranges();
  readonly #stopping = new AbortController();
  /** Each resolves once a batch's outcomes, and those of all before it, are noted. */
  readonly #open: Promise<void>[] = [];
  #nextLine = 1;
  #acceptedBytes = 0;
  #duplicates = 0;
  #failure: HopmqError | undefined;

  constructor(mq: Client, job: LineJob) {
    this.#mq = mq;
    this.#job = job;
  }

  async run(): Promise<void> {
    // A read from a silent pipe cannot be called off, so it is left behind.
    const readAll = await Promise.race([
      this.#sendAll().catch((error: unknown) => this.stop(toHopmqError(error))),
      whenAborted(this.#stopping.signal),
    ]);
    await this.#open.at(-1);
    const complete = readAll === true && this.#accepted.size === this.#nextLine - 1;
    if (this.#failure && !complete) throw new UnsentLines(this.#failure, this.#accepted, this.#inDoubt);
  }

  stop(why: HopmqError): void {
    this.#failure ??= why;
    this.#stopping.abort();
  }

  describe(): string {
    const repeats = this.#duplicates > 0 ? `, ${plural(this.#duplicates, "duplicate")}` : "";
    return `${plural(this.#accepted.size, "line")} (${formatSize(this.#acceptedBytes)}${repeats})`;
  }

  /** Returns whether it reached the end of the input. */
  async #sendAll(): Promise<boolean> {
    for await (const lines of readLines(this.#job.input)) {
      for (let start = 0; start < lines.length; start += MAX_BUNDLE_MESSAGES) {
        if (this.#open.length >= MAX_OPEN_BATCHES) await this.#open.shift();
        await this.#mq.ready();
        if (this.#failure) return false;
        this.#send(lines.slice(start, start + MAX_BUNDLE_MESSAGES));
      }
    }
    return true;
  }

  #send(lines: readonly Buffer[]): void {
    const { address, options } = this.#job;
    const first = this.#nextLine;
    const sizes = lines.map((line) => line.length);
    // Each line has a key of its own, so the same input can be sent again to finish an interrupted run.
    const optionsAt = (offset: number): SendOptions =>
      options.idempotencyKey === undefined
        ? options
        : { ...options, idempotencyKey: `${options.idempotencyKey}:${first + offset}` };
    const outcomes = Promise.allSettled(lines.map((line, at) => this.#mq.send(address, line, optionsAt(at))));
    this.#nextLine += lines.length;
    this.#open.push(
      Promise.all([outcomes, this.#open.at(-1)]).then(([settled]) => this.#note(first, sizes, settled)),
    );
  }

  async #note(
    first: number,
    sizes: readonly number[],
    outcomes: readonly PromiseSettledResult<Sent>[],
  ): Promise<void> {
    let report = "";
    for (const [offset, outcome] of outcomes.entries()) {
      const line = first + offset;
      if (outcome.status === "rejected") {
        const error = toHopmqError(outcome.reason);
        if (error.code === "OUTCOME_UNKNOWN") this.#inDoubt.add(line);
        this.stop(error);
        continue;
      }
      this.#accepted.add(line);
      if (outcome.value.duplicate) this.#duplicates++;
      this.#acceptedBytes += sizes[offset] ?? 0;
      if (this.#job.json) report += `\n${JSON.stringify({ line, ...outcome.value })}`;
    }
    if (report === "") return;
    await print(report.slice(1)).catch((error: unknown) => {
      const closed = error instanceof OutputClosed;
      this.stop(closed ? new HopmqError("CLOSED", "The output was closed.") : toHopmqError(error));
    });
  }
}

/** Why the sending stopped, and what became of every line, so that exactly the rest can be sent again. */
class UnsentLines extends HopmqError {
  readonly #accepted: Ranges;
  readonly #inDoubt: Ranges;

  constructor(cause: HopmqError, accepted: Ranges, inDoubt: Ranges) {
    const known = new Ranges([...accepted, ...inDoubt]);
    const rest = Math.max(1, known.end);
    const gaps = without([{ start: 1, end: rest }], known);
    const account = [
      `Lines accepted: ${accepted.toString() || "none"}.`,
      inDoubt.size > 0 ? `In doubt: ${inDoubt.toString()}.` : "",
      `Not accepted: ${gaps.size > 0 ? `${gaps.toString()}, and ` : ""}${rest} onwards.`,
    ];
    super(cause.code, [cause.message, ...account].filter(Boolean).join(" "), { cause });
    this.#accepted = accepted;
    this.#inDoubt = inDoubt;
  }

  override toJSON(): ReturnType<HopmqError["toJSON"]> & Record<"accepted" | "inDoubt", number[][]> {
    const pairs = (lines: Ranges): number[][] => Array.from(lines, ({ start, end }) => [start, end - 1]);
    return { ...super.toJSON(), accepted: pairs(this.#accepted), inDoubt: pairs(this.#inDoubt) };
  }
}
