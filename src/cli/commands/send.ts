import type { SendOptions } from "../../client/index.js";
import { timesOf } from "../../client/timing.js";
import { formatAddress, parseAddress } from "../../model/address.js";
import { TOPIC_PREFIX } from "../../model/binding.js";
import { systemClock } from "../../model/clock.js";
import { HopmqError } from "../../model/errors.js";
import { reportRequestOf } from "../../model/report.js";
import { plural } from "../../model/text.js";
import { parseTopic } from "../../model/topic.js";
import { connectToNode } from "../connect-to-node.js";
import { findNode } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { openInput, sizeOfFile } from "../read-input.js";
import { printResult } from "../terminal/output.js";
import { Transfer, withProgress } from "../terminal/progress.js";

interface SendFlags extends GlobalOptions, Omit<SendOptions, "headers"> {
  readonly file?: string;
  readonly lines?: true;
  readonly header?: Record<string, string>;
}

export function publish(topic: string, body: string | undefined, flags: SendFlags): Promise<void> {
  return send(TOPIC_PREFIX + parseTopic(topic), body, flags);
}

export async function send(to: string, body: string | undefined, flags: SendFlags): Promise<void> {
  const { file, header: headers, type, contentType, priority, replyTo, correlationId, orderKey, ttl } = flags;
  const options: SendOptions = {
    headers,
    type,
    contentType,
    priority,
    replyTo,
    correlationId,
    orderKey,
    idempotencyKey: flags.idempotencyKey,
    ttl,
    delay: flags.delay,
    deliverAt: flags.deliverAt,
    report: flags.report,
  };
  // A mistake is the user's to hear of whether or not the node is up, and once for all lines.
  timesOf(options, systemClock);
  reportRequestOf(flags.report ?? [], [{ replyTo: replyTo ?? "", correlationId: correlationId ?? "" }]);
  const address = formatAddress(parseAddress(to));
  if (replyTo !== undefined) parseAddress(replyTo);
  if (flags.idempotencyKey === "")
    throw new HopmqError("BAD_ARGUMENT", "--idempotency-key is empty. Give a key, or leave the flag out.");
  demandOneBody(body, flags);
  const node = await findNode(flags);
  const input = body ?? (await openInput(file));

  if (flags.lines && typeof input !== "string") {
    const { sendLines } = await import("./send-lines.js");
    return sendLines(await connectToNode(node), { address, options, input, json: flags.json === true });
  }
  const transfer = new Transfer("Sent", await sizeOfFile(file));
  const mq = await connectToNode(node);
  try {
    const sent = await (typeof input === "string"
      ? mq.send(address, input, options)
      : withProgress(
          () => transfer.progress,
          () => mq.send(address, transfer.follow(input), options),
        ));
    await printResult(
      flags,
      sent,
      sent.duplicate
        ? `Already accepted as ${sent.id} for ${address}, so nothing was stored.`
        : `Accepted ${sent.id} for ${address}${describeReach(address, sent.recipients)}.`,
    );
  } finally {
    await mq.close();
  }
}

export function demandOneBody(
  body: string | undefined,
  { file, lines }: Pick<SendFlags, "file" | "lines">,
): void {
  if (body === undefined || (file === undefined && !lines)) return;
  const flag = lines ? "--lines reads standard input or --file" : "--file gives the body";
  throw new HopmqError("BAD_ARGUMENT", `${flag}, so there can be no BODY argument. Give one or the other.`);
}

function describeReach(address: string, recipients: number): string {
  if (["queue", "service", "user"].includes(parseAddress(address).kind)) return "";
  return recipients === 0 ? ", which leads to no queue" : `, on its way to ${plural(recipients, "node")}`;
}
