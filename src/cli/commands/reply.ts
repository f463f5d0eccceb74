import type { Message, ProviderOptions } from "../../client/index.js";
import { formatAddress, parseQueueReference } from "../../model/address.js";
import { parseTerms } from "../../model/binding.js";
import { HopmqError, messageOf } from "../../model/errors.js";
import { printable } from "../../model/text.js";
import { connectToNode } from "../connect-to-node.js";
import { findNode } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { demandRunnable, runCommand } from "../receiving/run-command.js";
import { whenAborted } from "../stop-signal.js";
import { remark } from "../terminal/output.js";

interface ReplyOptions extends GlobalOptions, ProviderOptions {
  readonly echo?: true;
  readonly body?: string;
  readonly concurrency?: number;
}

export async function reply(
  written: string,
  command: string[],
  options: ReplyOptions,
  stop: AbortSignal,
): Promise<void> {
  const { echo, body, weight, priority, concurrency = command.length > 0 ? 1 : undefined } = options;
  const address = formatAddress(parseQueueReference(written));
  parseTerms(address, options);
  if ([echo, body !== undefined, command.length > 0].filter(Boolean).length !== 1) {
    throw new HopmqError(
      "BAD_ARGUMENT",
      "Say what to answer, with one of --echo, --body TEXT and -- COMMAND.",
    );
  }
  if (command[0] !== undefined) await demandRunnable(command[0]);
  // A command that cannot be started will fail every request, so the first is the last.
  const unrunnable = new AbortController();
  const run = (request: Message): Promise<Buffer> =>
    runCommand(command, request).catch((error: unknown) => {
      if (error instanceof HopmqError) unrunnable.abort(error);
      throw error;
    });
  const onError = (error: unknown, { id }: Message): void =>
    remark(printable(`${id} failed: ${messageOf(error)}`));

  const mq = await connectToNode(await findNode(options));
  try {
    const respond = (request: Message): unknown =>
      echo ? (request.large ? request.stream() : request.body) : (body ?? run(request));
    const responder = mq.reply(address, respond, { concurrency, weight, priority, onError });
    void responder.ready.then(
      () => remark(`Answering ${address}. Ctrl-C stops.`),
      () => {},
    );
    await Promise.race([responder.done, whenAborted(stop), whenAborted(unrunnable.signal)]);
  } finally {
    await mq.close();
  }
  unrunnable.signal.throwIfAborted();
}
