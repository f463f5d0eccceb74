import { ConfirmationService } from "../../gen/hopmq/v1/confirmation_pb.js";
import { formatAddress, parseQueueAddress } from "../../model/address.js";
import { HopmqError } from "../../model/errors.js";
import { plural, printable, someOf } from "../../model/text.js";
import { askNode, LONG_PATIENCE_MS } from "../ask-node.js";
import { readCounts } from "../counts.js";
import type { ConfirmOptions } from "../options.js";
import { confirm, isAttended } from "../terminal/confirm.js";
import { printResult } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

interface ReplayOptions extends ConfirmOptions {
  readonly since?: number;
  readonly wait?: number;
}

interface Replayed {
  readonly name: string;
  readonly messages: number;
  readonly origins: Record<string, number>;
  readonly silent: readonly string[];
}

const WAIT_MS = 10_000;

const LEFT_OUT =
  "A replay leaves out what was sent on the queue's own node, what has expired, and publications that came by a subscription without a group.";

export async function replay(written: string, options: ReplayOptions): Promise<void> {
  const queue = formatAddress(parseQueueAddress(written));
  const dryRun = options.dryRun === true;
  if (!dryRun && !options.yes && isAttended())
    await confirm(`replay ${describe(await ask(queue, options, true))}`);
  const result = await ask(queue, options, dryRun);
  await printResult(
    options,
    { ...result, dryRun },
    `${dryRun ? "Would replay" : "Replayed"} ${describe(result)}.${result.messages === 0 ? `\n${LEFT_OUT}` : ""}`,
  );
  if (result.silent.length === 0) return;
  throw new HopmqError(
    "TIMEOUT",
    `No answer from ${someOf(result.silent)}. A node that was reached may still be at work, and its log will say so. ` +
      `For one that was not, run "hopmq -n NODE replay ${result.name}".`,
  );
}

async function ask(queue: string, options: ReplayOptions, dryRun: boolean): Promise<Replayed> {
  const { since, wait: waitMs = WAIT_MS } = options;
  const order = { dryRun, sinceMs: since === undefined ? undefined : BigInt(since) };
  const { name, replayed, silent } = await withProgress(
    () => "Going through the copies",
    () =>
      askNode(
        options,
        ConfirmationService.method.replay,
        { queue, order, waitMs },
        waitMs + LONG_PATIENCE_MS,
      ),
  );
  const origins = Object.entries(readCounts(replayed)).filter(([, count]) => count > 0);
  const messages = origins.reduce((sum, [, count]) => sum + count, 0);
  return { name, messages, origins: Object.fromEntries(origins), silent };
}

function describe({ name, messages, origins }: Replayed): string {
  const from = messages > 0 ? ` from ${someOf(Object.keys(origins))}` : "";
  return printable(`${plural(messages, "message")}${from} to ${name}`);
}
