import * as z from "zod";
import { MAX_ADDRESS_LENGTH } from "../model/limits.js";
import { DEAD_LETTERS, INVALID_MESSAGES, isReservedQueue, parseName } from "../model/names.js";
import { isNodePattern } from "../model/node-pattern.js";
import { didYouMean } from "../model/text.js";
import { parseNodeNames } from "./node-names.js";
import { checkTopicPattern, flag, MAY_BE_EMPTY, refuse, TEXT_OR_NUMBER, value } from "./values.js";

/** In `send`, `receive` and `bind`, it stands for every address of that right. */
const EVERYTHING = "**";

/** `{node}` is the node that has the right, or at which a client uses it. `{client}` is that client's name. */
export const PLACEHOLDERS = /\{(node|client)\}/g;

const KINDS = {
  send: ["service", "user", "list", "rule"],
  receive: [],
  bind: ["service", "user", "list"],
} satisfies Record<string, string[]>;

const FORMS = {
  send: "Write QUEUE@NODE, or service:, user:, list: or rule: and a name, with * for any characters",
  receive: "Write QUEUE or QUEUE@NODE, with * for any characters",
  bind: "Write service:, user: or list: and a name, with * for any characters",
};

function parseAddressGrant(written: string, right: keyof typeof KINDS): string {
  const text = written.length > MAX_ADDRESS_LENGTH ? "" : written.normalize("NFC");
  if (text === EVERYTHING) return text;
  if (text.includes(",")) throw refuse(written, "is several addresses. Write them as a list: [a@hq, b@hq].");
  const [, kind, rest = ""] = /^(?:([^:]*):)?(.*)$/s.exec(text.replace(PLACEHOLDERS, "n")) ?? [];
  if (kind === "topic") throw refuse(written, "is a topic. Put its pattern under publish or subscribe.");
  if (right === "receive" && (kind === "service" || kind === "user"))
    throw refuse(written, "is not a queue. To let it be answered, put it under bind.");
  const kinds: readonly string[] = KINDS[right];
  const names = kind === undefined ? rest.split("@") : [rest];
  const isOfRight = kind === undefined ? right !== "bind" : kinds.includes(kind);
  if (!isOfRight || names.length > 2 || !names.every(isNodePattern))
    throw refuse(
      written,
      `does not belong in ${right}.${didYouMean(kind ?? "", kinds) || ` ${FORMS[right]}.`}`,
    );
  const [queue = ""] = names;
  const isBin = right === "receive" && [DEAD_LETTERS, INVALID_MESSAGES].includes(queue);
  if (kind === undefined && isReservedQueue(queue) && !isBin)
    throw refuse(written, "is a reserved queue. Take it out, since replies to requests need no right.");
  return kind === undefined && names.length === 1 ? `${text}@{node}` : text;
}

function parseTopicGrant(text: string): string {
  if (text.startsWith("topic:")) throw refuse(text, 'is an address. Write the pattern without "topic:".');
  checkTopicPattern(text, PLACEHOLDERS);
  return text.normalize("NFC");
}

function grants(parse: (text: string) => string, description: string): z.ZodArray<z.ZodType<string, string>> {
  return z.array(value(parse, TEXT_OR_NUMBER)).describe(description).register(MAY_BE_EMPTY);
}

export const grantsSchema = z
  .strictObject({
    send: grants(
      (text) => parseAddressGrant(text, "send"),
      'The addresses that it may send to, such as sales@hq, "*@store-*" or "service:stock".',
    ),
    publish: grants(parseTopicGrant, "Patterns of the topics that it may publish on."),
    subscribe: grants(parseTopicGrant, "Patterns that cover those that it may subscribe to or watch."),
    receive: grants((text) => parseAddressGrant(text, "receive"), "The queues that it may receive from."),
    bind: grants(
      (text) => parseAddressGrant(text, "bind"),
      "The services that it may provide, the names that it may take and the lists that it may join.",
    ),
    admin: flag.describe("Whether it may look at and manage any node. Default: false."),
  })
  .partial();

function holder(kind: "node" | "client"): z.ZodType<string, string> {
  return value((written) => {
    if (!written.includes("*"))
      return kind === "node" ? parseNodeNames(written).text : parseName(written, kind);
    const pattern = written.normalize("NFC");
    if (isNodePattern(pattern)) return pattern;
    throw refuse(written, 'is neither a name nor a pattern. Write one such as ledger or "till-*".');
  });
}

export const accessSchema = z
  .strictObject({
    nodes: z
      .record(holder("node"), grantsSchema)
      .describe("By name, pattern or range: what may enter the network at a node."),
    clients: z
      .record(holder("client"), grantsSchema)
      .describe("By name or pattern: what the holder of a client's certificate may do."),
  })
  .partial();
