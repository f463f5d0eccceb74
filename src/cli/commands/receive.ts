import { Message } from "../../client/message.js";
import { AdminService } from "../../gen/hopmq/v1/admin_pb.js";
import { formatAddress, parseQueueReference } from "../../model/address.js";
import { systemClock } from "../../model/clock.js";
import type { Cancel } from "../../model/clock.js";
import { HopmqError } from "../../model/errors.js";
import { plural, quote } from "../../model/text.js";
import { parsePattern } from "../../model/topic.js";
import { formatDuration, MiB } from "../../model/units.js";
import { askNode } from "../ask-node.js";
import { commandSink } from "../command-sink.js";
import { connectToNode } from "../connect-to-node.js";
import { findNode } from "../find-node.js";
import type { FoundNode } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { demandRunnable } from "../run-command.js";
import { directorySink, outputSink } from "../sinks.js";
import type { BodyReader, Sink } from "../sinks.js";
import { whenAborted } from "../stop-signal.js";
import { remark } from "../terminal/output.js";
import { clearProgress, Transfer, withProgress } from "../terminal/progress.js";

interface ReceiveOptions extends GlobalOptions {
  readonly count?: number;
  readonly follow?: true;
  readonly wait?: number;
  readonly out?: string;
  readonly where?: string;
}

type WatchOptions = Omit<ReceiveOptions, "follow" | "out">;

const PREFETCH = 8192;
const BATCH_BYTES = MiB;

/** Even a message that is already waiting takes a moment to arrive. */
const LEAST_WAIT_MS = 250;

export async function receive(
  name: string,
  command: readonly string[],
  options: ReceiveOptions,
  stop: AbortSignal,
): Promise<void> {
  const queue = formatAddress(parseQueueReference(name));
  const { follow, out, where, wait, count = follow ? undefined : 1 } = options;
  const json = options.json === true;
  const runs = await isCommand(command, options);
  const node = await findNode(options);
  let failures = 0;
  let transfer: Transfer | undefined;
  const read: BodyReader = async function* (message) {
    transfer = new Transfer(`${message.id}: read`, message.size);
    yield* transfer.follow(message.stream());
    transfer = undefined;
    if (out !== undefined) clearProgress();
  };
  const printing = out === undefined ? outputSink(json, read) : await directorySink(out, json, read);
  const sink = runs ? commandSink(command, () => failures++) : printing;
  const mq = await connectToNode(node);
  const taker = new Taker(sink, wait, stop);

  const messages = mq.receive(queue, {
    prefetch: runs ? 1 : PREFETCH,
    limit: count,
    where,
    signal: taker.finished,
  });
  const take = (): Promise<void> => taker.take(messages, count).finally(() => mq.close());
  // On a screen that shows the messages, a count would get in among them.
  const tally = (): string => (process.stdout.isTTY ? "" : `Received ${plural(taker.taken, "message")}`);
  await (runs || (process.stdout.isTTY && out === undefined)
    ? take()
    : withProgress(() => transfer?.progress || tally(), take));

  if (taker.waitedOut) await demandPresent(node);
  if (!follow && failures > 0) {
    const failed = `${command[0]} failed on ${failures} of ${plural(taker.taken, "message")}`;
    throw new HopmqError(
      "REQUEST_FAILED",
      `${failed}. ${queue} retries those, or has made them dead letters.`,
    );
  }
  if (!follow && !stop.aborted && taker.taken !== count) {
    const some = taker.taken > 0 ? `, after ${taker.taken} of ${count}` : "";
    throw new HopmqError(
      "TIMEOUT",
      `No message came to ${queue} within ${formatDuration(wait ?? 0)}${some}. hopmq queue list shows where messages wait.`,
    );
  }
}

/** A word too many must not be run by mistake, so a command has to follow `--`. */
async function isCommand([program, ...args]: readonly string[], { out }: ReceiveOptions): Promise<boolean> {
  // As from a variable that was not set. Printing the messages would acknowledge them with their work undone.
  if (program === "" || (program === undefined && process.argv.at(-1) === "--"))
    throw new HopmqError("BAD_ARGUMENT", "No command follows --. Name one, or leave -- out.");
  if (program === undefined) return false;
  if (process.argv.at(-args.length - 2) !== "--")
    throw new HopmqError(
      "BAD_ARGUMENT",
      `Too many arguments: ${quote(program)}. To run a command, put -- before it.`,
    );
  if (out !== undefined) throw new HopmqError("BAD_ARGUMENT", "Give either --out or a command.");
  await demandRunnable(program);
  return true;
}

export async function watch(written: string, options: WatchOptions, stop: AbortSignal): Promise<void> {
  const pattern = parsePattern(written);
  const { where, wait, count } = options;
  const node = await findNode(options);
  const mq = await connectToNode(node);
  const taker = new Taker(outputSink(options.json === true), wait, stop);
  try {
    const messages = mq.watch(pattern, { where, signal: taker.finished });
    await messages.ready;
    if (process.stderr.isTTY) remark(`Watching ${pattern}. Ctrl-C stops.`);
    await taker.take(messages, count);
  } finally {
    await mq.close();
  }
  if (taker.waitedOut) await demandPresent(node);
  if (count === undefined || stop.aborted || taker.taken === count) return;
  const silence = `Nothing more was published on ${pattern} within ${formatDuration(wait ?? 0)}`;
  throw new HopmqError(
    "TIMEOUT",
    `${silence}, after ${taker.taken} of ${count}. Check the topic, or wait longer.`,
  );
}

/** The library waits for a node that has gone, and a script must not take that silence for an empty queue. */
async function demandPresent(node: FoundNode): Promise<void> {
  await askNode(node, AdminService.method.ping, {});
}

/** Hands messages to a sink in batches, and acknowledges each batch once the sink has it. */
class Taker {
  taken = 0;
  waitedOut = false;
  readonly #sink: Sink;
  readonly #waitMs: number;
  readonly #finished = new AbortController();
  #batch: Message[] = [];
  #batchBytes = 0;
  /** Resolves when all that has been handed over is acknowledged. After a failure it stays rejected. */
  #written: Promise<void> = Promise.resolve();
  #finishing = false;
  #cancelWait: Cancel | undefined;

  constructor(sink: Sink, waitMs: number | undefined, stop: AbortSignal) {
    this.#sink = sink;
    this.#waitMs = Math.max(waitMs ?? Infinity, LEAST_WAIT_MS);
    void whenAborted(stop).then(() => this.finish());
  }

  get finished(): AbortSignal {
    return this.#finished.signal;
  }

  async take(messages: AsyncIterable<Message>, count: number | undefined): Promise<void> {
    this.#wait();
    try {
      for await (const message of messages) {
        if (this.#batch.push(message) === 1) this.#writeSoon();
        this.#batchBytes += message.size;
        // Leaving the loop gives back whatever is unacknowledged, so the last batch must be written first.
        if (++this.taken === count || this.#finishing || this.#batchBytes >= BATCH_BYTES) await this.#written;
        if (this.#finishing || this.taken === count) break;
      }
    } finally {
      await this.#written;
    }
  }

  /** Ends `take` once what it holds is written. */
  finish(): void {
    this.#finishing = true;
    const end = (): void => this.#finished.abort();
    this.#written.then(end, end);
  }

  /** The batch goes on growing until the one before it is written and nothing more is at hand. */
  #writeSoon(): void {
    this.#cancelWait?.();
    // Whatever reads the output may take longer than a lease.
    const letGo = Message.keepAlive(this.#batch);
    this.#written = this.#written.then(async () => {
      await new Promise((resolve) => setImmediate(resolve));
      const batch = this.#batch;
      [this.#batch, this.#batchBytes] = [[], 0];
      await this.#sink(batch);
      for (const message of batch) void message.ack();
      if (this.#batch.length === 0) this.#wait();
    });
    this.#written.finally(letGo).catch(() => this.finish());
  }

  #wait(): void {
    if (this.#waitMs === Infinity) return;
    this.#cancelWait = systemClock.after(this.#waitMs, () => {
      this.waitedOut = true;
      this.finish();
    });
  }
}
