import type { MessageInitShape } from "@bufbuild/protobuf";
import { CleaningService } from "../../gen/hopmq/v1/cleaning_pb.js";
import type { Cleaning, SelectionSchema } from "../../gen/hopmq/v1/cleaning_pb.js";
import { demand, HopmqError, toErrorCode } from "../../model/errors.js";
import type { ErrorCode } from "../../model/errors.js";
import { plural, printable } from "../../model/text.js";
import { askNode, LONG_PATIENCE_MS } from "../ask-node.js";
import type { ConfirmOptions } from "../options.js";
import { confirm, isAttended } from "../terminal/confirm.js";
import { printResult, remark } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

export interface CleanOptions extends ConfirmOptions {
  readonly where?: string;
  readonly olderThan?: number;
  readonly count?: number;
  readonly ignoreTtl?: true;
}

interface Staying {
  readonly messages: number;
  readonly id: string;
  readonly code: ErrorCode;
  readonly message: string;
}

export interface Result {
  readonly name: string;
  readonly messages: number;
  readonly staying: readonly Staying[];
  readonly found: readonly string[];
}

/** What a command does to the messages that it selects. */
export interface Job {
  readonly verb: readonly [present: string, past: string];
  /** Whether it may not go ahead unasked. */
  readonly destructive: boolean;
  describe(messages: string, queue: string): string;
  run(dryRun: boolean): Promise<Result>;
}

interface Order {
  readonly queue: string;
  readonly dryRun: boolean;
  readonly ids?: string[];
  readonly to?: string;
}

export async function askToRemove(options: CleanOptions, { queue, dryRun, ids }: Order): Promise<Result> {
  const request = { queue, dryRun, selection: selectionOf(options, ids) };
  const answer = await askNode(options, CleaningService.method.removeMessages, request, LONG_PATIENCE_MS);
  return readCleaning(answer.cleaning);
}

export async function askToMove(options: CleanOptions, { queue, to, dryRun, ids }: Order): Promise<Result> {
  const request = { queue, to, dryRun, ignoreTtl: options.ignoreTtl, selection: selectionOf(options, ids) };
  const answer = await askNode(options, CleaningService.method.moveMessages, request, LONG_PATIENCE_MS);
  return readCleaning(answer.cleaning);
}

/** Asks if it must, does the job and reports it. Fails, after that, if a selected message had to stay. */
export async function perform(options: CleanOptions, job: Job): Promise<void> {
  const [present, past] = job.verb;
  const dryRun = options.dryRun === true;
  const what = ({ messages, name }: Result): string => job.describe(plural(messages, "message"), name);
  const run = (trial: boolean): Promise<Result> =>
    withProgress(
      () => "Going through the messages",
      () => job.run(trial),
    );
  if (!dryRun && !options.yes && (job.destructive || isAttended()))
    await confirm(`${present} ${what(await run(true))}`);

  const result = await run(dryRun);
  const { name, messages, staying } = result;
  const summary = `${dryRun ? `Would ${present}` : past} ${what(result)}.`;
  await printResult(options, { name, messages, staying, dryRun }, summary);
  const last = dryRun ? undefined : staying.at(-1);
  if (!options.json) for (const each of staying) if (each !== last) remark(printable(describeStaying(each)));
  if (last) throw new HopmqError(last.code, describeStaying(last));
}

function describeStaying({ messages, id, message }: Staying): string {
  return `${messages === 1 ? `${id} stays` : `${id} and ${plural(messages - 1, "other")} stay`}. ${message}`;
}

function selectionOf(
  { where, olderThan, count }: CleanOptions,
  ids: string[] | undefined,
): MessageInitShape<typeof SelectionSchema> {
  // To the node an empty one is none at all, and would select everything.
  if (where?.trim() === "")
    throw new HopmqError("BAD_ARGUMENT", "--where is empty. Give an expression, or leave the flag out.");
  return {
    where,
    ids,
    olderThanMs: olderThan === undefined ? undefined : BigInt(olderThan),
    count: count === undefined ? undefined : BigInt(count),
  };
}

function readCleaning(cleaning: Cleaning | undefined): Result {
  demand(cleaning !== undefined, "an answer lacks its result");
  const staying = cleaning.staying.map(({ messages, id, reason }) => ({
    messages: Number(messages),
    id,
    code: toErrorCode(reason?.code ?? ""),
    message: reason?.message ?? "",
  }));
  return { name: cleaning.name, messages: Number(cleaning.messages), staying, found: cleaning.found };
}
