import { isUtf8 } from "node:buffer";
import { readDelivery } from "../../client/read-delivery.js";
import type { MessageJson, MessageView } from "../../client/message-view.js";
import { AdminService } from "../../gen/hopmq/v1/admin_pb.js";
import { HopmqError } from "../../model/errors.js";
import { DEAD_LETTERS, INVALID_MESSAGES } from "../../model/names.js";
import { plural, printable, quote } from "../../model/text.js";
import { formatSize } from "../../model/units.js";
import { askNode } from "../ask-node.js";
import { askToMove, askToRemove, perform } from "../cleaning/job.js";
import type { CleanOptions, Result } from "../cleaning/job.js";
import type { GlobalOptions } from "../options.js";
import { peekPages } from "../peek-pages.js";
import { print, printResult, remark, toJson, write } from "../terminal/output.js";
import { formatFields, formatTable } from "../terminal/table.js";

interface ChoiceOptions extends CleanOptions {
  readonly all?: true;
}

interface Letter {
  /** Which of the two queues it is in. */
  readonly queue: string;
  readonly message: MessageView;
}

export async function list(options: GlobalOptions & { count: number }): Promise<void> {
  const rows: MessageJson[] = [];
  let shown = 0;
  for await (const letter of letters(options, options.count + 1)) {
    if (shown === options.count) {
      remark(
        `These are the first ${plural(shown, "message")}. --count shows more, and hopmq queue export all.`,
      );
      break;
    }
    const json = jsonOf(letter);
    // The array is written piece by piece, since the bodies may be large.
    if (options.json) await write(`${shown === 0 ? "[" : ","}${toJson(json)}`);
    else rows.push({ ...json, body: undefined, bodyBase64: undefined });
    shown++;
  }
  if (options.json) return print(shown === 0 ? "[]" : "]");
  if (shown === 0) return print("This node has no dead letters and no invalid messages.");
  await print(
    formatTable(rows, [
      { title: "ID", text: ({ id }) => id },
      { title: "REASON", text: ({ reason = "" }) => reason },
      { title: "ADDRESS", text: ({ address }) => address },
      { title: "MEANT FOR", text: ({ intendedQueue = "" }) => intendedQueue },
      { title: "PATH", text: ({ path }) => path.join(" > ") },
      { title: "ATTEMPTS", text: ({ attempt }) => String(attempt), align: "right" },
    ]),
  );
}

/** A message for several queues may have become a dead letter for each. */
export async function show(id: string, options: GlobalOptions): Promise<void> {
  let found = false;
  for await (const letter of letters(options)) {
    if (letter.message.id !== id) continue;
    await printResult(options, jsonOf(letter), (found ? "\n" : "") + describe(letter));
    found = true;
  }
  if (!found) throw notFound([id]);
}

export function retry(ids: string[], options: ChoiceOptions): Promise<void> {
  // Whoever names them has decided already.
  return perform(ids.length > 0 ? { ...options, yes: true } : options, {
    verb: ["retry", "Retried"],
    destructive: false,
    describe: (messages) => messages,
    run: inBothQueues(ids, options, askToMove),
  });
}

export function drop(ids: string[], options: ChoiceOptions): Promise<void> {
  return perform(options, {
    verb: ["drop", "Dropped"],
    destructive: true,
    describe: (messages) => messages,
    run: inBothQueues(ids, options, askToRemove),
  });
}

function inBothQueues(
  ids: string[],
  options: ChoiceOptions,
  ask: typeof askToMove,
): (dryRun: boolean) => Promise<Result> {
  if (options.all ? ids.length > 0 : ids.length === 0)
    throw new HopmqError("BAD_ARGUMENT", "Give either ids or --all. hopmq dead-letter list shows the ids.");
  const run = async (dryRun: boolean): Promise<Result> => {
    const results: Result[] = [];
    for (const queue of await binsOf(options)) results.push(await ask(options, { queue, ids, dryRun }));
    return {
      name: results[0]?.name ?? "",
      messages: results.reduce((sum, { messages }) => sum + messages, 0),
      staying: results.flatMap(({ staying }) => staying),
      found: results.flatMap(({ found }) => found),
    };
  };
  return async (dryRun) => {
    if (ids.length === 0) return run(dryRun);
    // A mistyped id changes nothing.
    const trial = await run(true);
    const found = new Set(trial.found);
    const missing = ids.filter((id) => !found.has(id));
    if (missing.length > 0) throw notFound(missing);
    return dryRun ? trial : run(false);
  };
}

/** `invalid-messages` is created with its first message. */
async function binsOf(options: GlobalOptions): Promise<string[]> {
  try {
    await askNode(options, AdminService.method.getQueue, { queue: INVALID_MESSAGES });
    return [DEAD_LETTERS, INVALID_MESSAGES];
  } catch (error) {
    if (error instanceof HopmqError && error.code === "NOT_FOUND") return [DEAD_LETTERS];
    throw error;
  }
}

async function* letters(options: GlobalOptions, count?: number): AsyncGenerator<Letter> {
  for (const queue of await binsOf(options)) {
    for await (const page of peekPages(options, queue, count))
      for (const message of page.flatMap(readDelivery)) yield { queue, message };
  }
}

function jsonOf({ queue, message }: Letter): MessageJson & { queue: string } {
  return { ...message.toJSON(), queue };
}

function describe({ queue, message }: Letter): string {
  const { id, reason, reasonText, address, intendedQueue = "", path, attempt, headers, size } = message;
  const { topic, type, contentType, expiresAt } = message;
  const fields = formatFields({
    Id: id,
    In: queue,
    Reason: `${reason}: ${reasonText}`,
    Address: address,
    ...(topic && { Topic: topic }),
    "Meant for": intendedQueue,
    Path: path.join(" > "),
    Attempts: String(attempt),
    Sent: `${message.createdAt.toISOString()} by ${message.sender}`,
    ...(expiresAt && {
      Expires: expiresAt.getTime() <= Date.now() ? "it has expired" : expiresAt.toISOString(),
    }),
    ...(type && { Type: type }),
    ...(contentType && { "Content type": contentType }),
    ...(Object.keys(headers).length > 0 && { Headers: JSON.stringify(headers) }),
    Size: formatSize(size),
  });
  const text =
    !message.large && isUtf8(message.body)
      ? message.text().replace(/[^\n\t]+/g, printable)
      : "(large, or not text: hopmq queue export gives it)";
  return `${fields}\n\n${text}`;
}

function notFound([first = "", ...others]: readonly string[]): HopmqError {
  const more = others.length > 0 ? `, nor ${plural(others.length, "other")} of those ids` : "";
  return new HopmqError(
    "NOT_FOUND",
    `No dead letter that waits on this node has the id ${quote(first)}${more}. hopmq dead-letter list shows them.`,
  );
}
