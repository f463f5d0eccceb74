import type { Client, Message, RequestOptions } from "../../client/index.js";
import { unanswered } from "../../client/requester.js";
import { formatAddress, parseAddress } from "../../model/address.js";
import { HopmqError } from "../../model/errors.js";
import { plural, printable } from "../../model/text.js";
import { connectToNode } from "../connect-to-node.js";
import { findNode } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { openInput } from "../read-input.js";
import { outputSink } from "../receiving/sinks.js";
import { remark } from "../terminal/output.js";
import { demandOneBody } from "./send.js";

interface RequestFlags extends GlobalOptions, Omit<RequestOptions, "headers"> {
  readonly file?: string;
  readonly all?: true;
  readonly header?: Record<string, string>;
}

export async function request(to: string, body: string | undefined, flags: RequestFlags): Promise<void> {
  const { file, header: headers, type, contentType, priority, orderKey, timeout } = flags;
  const options: RequestOptions = { headers, type, contentType, priority, orderKey, timeout };
  const address = formatAddress(parseAddress(to));
  demandOneBody(body, flags);
  const node = await findNode(flags);
  const bytes = body === undefined ? await openInput(file) : Buffer.from(body);
  const mq = await connectToNode(node);
  // After a failure the client is not closed. That would wait for a node that is away, to send what has expired.
  if (flags.all) await gather(mq, address, bytes, options, flags.json === true);
  else await outputSink(flags.json === true)([await mq.request(address, bytes, options)]);
  await mq.close();
}

async function gather(
  mq: Client,
  address: string,
  body: unknown,
  options: RequestOptions,
  json: boolean,
): Promise<void> {
  const sink = outputSink(json);
  let printed = Promise.resolve();
  const onReply = (reply: Message): void => {
    if (reply.error !== undefined && !json)
      return remark(printable(`${reply.origin} failed: ${reply.error}`));
    printed = printed.then(() => sink([reply]));
    printed.catch(() => {});
  };
  const { replies, complete } = await mq.requestAll(address, body, { ...options, onReply });
  await printed;
  if (replies.length === 0) throw unanswered(address, options);
  if (!complete) remark(`Time was up after ${plural(replies.length, "answer")}. Not everyone had answered.`);
  const failed = replies.filter(({ error }) => error !== undefined).length;
  if (failed > 0)
    throw new HopmqError("REQUEST_FAILED", `${failed} of ${plural(replies.length, "responder")} failed.`);
}
