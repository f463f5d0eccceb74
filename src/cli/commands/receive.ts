import { AdminService } from "../../gen/hopmq/v1/admin_pb.js";
import { formatAddress, parseQueueReference } from "../../model/address.js";
import { HopmqError } from "../../model/errors.js";
import { plural, quote } from "../../model/text.js";
import { parsePattern } from "../../model/topic.js";
import { formatDuration } from "../../model/units.js";
import { askNode } from "../ask-node.js";
import { connectToNode } from "../connect-to-node.js";
import { findNode } from "../find-node.js";
import type { FoundNode } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { commandSink } from "../receiving/command-sink.js";
import { demandRunnable } from "../receiving/run-command.js";
import { directorySink, outputSink } from "../receiving/sinks.js";
import type { BodyReader } from "../receiving/sinks.js";
import { Taker } from "../receiving/taker.js";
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
