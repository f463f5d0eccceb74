import { AdminService } from "../../gen/hopmq/v1/admin_pb.js";
import { formatAddress, parseQueueAddress, parseQueueReference } from "../../model/address.js";
import { plural } from "../../model/text.js";
import { askNode, LONG_PATIENCE_MS } from "../ask-node.js";
import { askToMove, askToRemove, perform } from "../cleaning/job.js";
import type { CleanOptions } from "../cleaning/job.js";
import type { ConfirmOptions } from "../options.js";
import { confirm } from "../terminal/confirm.js";
import { printResult } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

const { deleteQueue, purgeQueue } = AdminService.method;

export function remove(name: string, options: ConfirmOptions): Promise<void> {
  return destroy(deleteQueue, name, options, "delete", (queue, messages) => `${queue} and its ${messages}`);
}

export function purge(name: string, options: CleanOptions): Promise<void> {
  if (options.where === undefined && options.olderThan === undefined)
    return destroy(purgeQueue, name, options, "remove", (queue, messages) => `${messages} from ${queue}`);
  const queue = formatAddress(parseQueueReference(name));
  return perform(options, {
    verb: ["remove", "Removed"],
    destructive: true,
    describe: (messages, from) => `${messages} from ${from}`,
    run: (dryRun) => askToRemove(options, { queue, dryRun }),
  });
}

export function move(from: string, target: string, options: CleanOptions): Promise<void> {
  const queue = formatAddress(parseQueueReference(from));
  const to = formatAddress(parseQueueAddress(target));
  return perform(options, {
    verb: ["move", "Moved"],
    destructive: false,
    describe: (messages, name) => `${messages} from ${name} to ${to}`,
    run: (dryRun) => askToMove(options, { queue, to, dryRun }),
  });
}

/** Unlike `perform`, it selects nothing: all that the queue holds goes. */
async function destroy(
  removal: typeof deleteQueue | typeof purgeQueue,
  name: string,
  options: ConfirmOptions,
  verb: "delete" | "remove",
  describe: (queue: string, messages: string) => string,
): Promise<void> {
  const ask = async (dryRun: boolean): Promise<{ name: string; messages: number; dryRun: boolean }> => {
    const request = { queue: formatAddress(parseQueueReference(name)), dryRun };
    const answer = await askNode<typeof removal.input, typeof removal.output>(
      options,
      removal,
      request,
      dryRun ? undefined : LONG_PATIENCE_MS,
    );
    return { name: answer.name, messages: Number(answer.messages), dryRun };
  };
  const what = (result: { name: string; messages: number }): string =>
    describe(result.name, plural(result.messages, "message"));

  const trial = await ask(true);
  if (options.dryRun) return printResult(options, trial, `Would ${verb} ${what(trial)}.`);
  if (!options.yes) await confirm(`${verb} ${what(trial)}`);
  const result = await withProgress(
    () => `Removing ${plural(trial.messages, "message")}`,
    () => ask(false),
  );
  await printResult(options, result, `${verb === "delete" ? "Deleted" : "Removed"} ${what(result)}.`);
}
