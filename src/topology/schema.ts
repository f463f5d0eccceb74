import * as z from "zod";
import { parseAddress } from "../model/address.js";
import { DatabaseUrl } from "../model/database-url.js";
import {
  DEFAULT_MAX_MESSAGE_BYTES,
  MAX_ATTEMPTS,
  MAX_LARGE_BYTES,
  MAX_PRIORITY,
  MAX_WEIGHT,
  MAX_TTL_MS,
} from "../model/limits.js";
import { parseName, parseQueueName } from "../model/names.js";
import { withPlainSpaces } from "../model/text.js";
import { parsePattern } from "../model/topic.js";
import { formatSize } from "../model/units.js";
import { accessSchema } from "./access-schema.js";
import { MAX_COST } from "./limits.js";
import { parseNodeNames } from "./node-names.js";
import { scheduleSchema } from "./schedule-schema.js";
import {
  checkTopicPattern,
  choice,
  duration,
  endpoint,
  flag,
  MAY_BE_EMPTY,
  nodePattern,
  rate,
  refuse,
  size,
  TEXT_OR_NUMBER,
  value,
  wholeNumber,
} from "./values.js";

const HOUR_MS = 3_600_000;

const nodeName = value((text) => parseName(text, "node"), TEXT_OR_NUMBER);
const nodeNames = value(parseNodeNames, TEXT_OR_NUMBER);
const whenFull = choice("hold", "drop-oldest", "dead-letter");

const version = value(
  (text) => {
    if (/^1(\.0)?$/.test(text)) return 1;
    throw refuse(text, "is not a version that this hopmq reads. Write 1, or upgrade hopmq.");
  },
  { type: "integer", const: 1 },
);

/** In a subscription's pattern, it stands for the name of the node. */
export const OWN_NAME = "{node}";

const address = value(parseAddress, TEXT_OR_NUMBER);
const addresses = z.array(address);
const endpoints = z.array(endpoint);
/** Compiled later, by those who need more than the nodes' addresses. */
const expression = value(withPlainSpaces, { type: ["string", "boolean"] });

const mediaType = value((text) => {
  if (/^[\w.+-]+\/([\w.+-]+|\*)$/.test(text)) return text.toLowerCase();
  throw refuse(
    text,
    "is not a content type. Write one such as application/json or image/*, with no parameters.",
  );
});

const subscribedPattern = value((text) => {
  checkTopicPattern(text, OWN_NAME);
  return text;
}, TEXT_OR_NUMBER);

const subscriptionSchema = z.strictObject({
  topic: z
    .array(subscribedPattern)
    .describe("A pattern, or several: * is one word, ** any number, and {node} this node's name."),
  ...optional({
    where: expression.describe("A CEL expression. Only the publications that pass it enter the queue."),
    group: value((text) => parseName(text, "group"), TEXT_OR_NUMBER).describe(
      "Subscriptions of one group get one copy between them, across the network.",
    ),
  }),
});

const serviceName = value((text) => parseName(text, "service"), TEXT_OR_NUMBER);

const provisionSchema = z.strictObject({
  service: serviceName.describe("The service's name."),
  ...optional({
    weight: wholeNumber(MAX_WEIGHT).describe("Its share among providers of the same priority. Default: 1."),
    priority: wholeNumber(MAX_PRIORITY, 0).describe(
      "Lower priorities get nothing while it can be reached. Default: 4.",
    ),
  }),
});

const serviceSchema = z
  .strictObject({
    affinity: choice("order-key", "origin", "none").describe(
      "What keeps messages with one provider. Default: order-key.",
    ),
    prefer: choice("local", "nearest", "any").describe(
      "Which of equal providers get the other messages. Default: local.",
    ),
  })
  .partial();

const ruleSchema = z.strictObject({
  cases: z.array(
    z.strictObject({
      where: expression.describe("A CEL expression over the message."),
      to: addresses.describe("Where a message that passes it goes."),
    }),
  ),
  ...optional({
    match: choice("first", "all").describe(
      "Whether the first case that matches counts, or all. Default: first.",
    ),
    otherwise: addresses.describe("Where a message goes if no case matches. Default: it is refused."),
  }),
});

const topicSchema = z
  .strictObject({
    keep: choice("all", "latest").describe(
      "With latest, a newer publication supersedes one that waits. Default: all.",
    ),
    priority: wholeNumber(MAX_PRIORITY, 0).describe("For publications that give none. Default: 4."),
  })
  .partial();

export const queueSchema = z
  .strictObject({
    max_depth: wholeNumber().describe("The most messages that the queue holds. Default: no limit."),
    max_bytes: size().describe("The most bytes that the queue holds, such as 2GiB. Default: no limit."),
    when_full: whenFull.describe("What a full queue does with a new message. Default: hold."),
    order: choice("arrival", "strict").describe(
      "With strict, a message that has overtaken others from its origin waits for them. Default: arrival.",
    ),
    gap_timeout: duration(10, 30 * 24 * HOUR_MS).describe(
      "How long a strict queue waits for missing messages before it goes on without them. Default: 10m.",
    ),
    keep_at_origin: duration(0, MAX_TTL_MS).describe(
      "Origins keep a copy of each message until its arrival is confirmed, and for this long after. Default: no copy.",
    ),
    lease: duration(100, MAX_TTL_MS).describe(
      "How long a consumer may hold a message without a word. Default: 30s.",
    ),
    retry: z
      .strictObject({
        attempts: wholeNumber(MAX_ATTEMPTS).describe(
          "Deliveries before a message becomes a dead letter. Default: 16.",
        ),
        backoff: z
          .array(duration(0, MAX_TTL_MS))
          .describe("The wait after each failure. The last is repeated. Default: 1s, up to 2h."),
      })
      .partial()
      .describe("What becomes of a message that fails."),
    accept: z
      .strictObject({
        content_type: z
          .array(mediaType)
          .describe("A content type such as application/json or image/*, or several."),
        where: expression.describe("A CEL expression that a message has to pass."),
      })
      .partial()
      .describe("What the queue takes. Other messages go to invalid-messages."),
    max_age: duration(1, MAX_TTL_MS).describe(
      "A message expires once it has been in the queue for this long. Default: no limit.",
    ),
    on_expiry: choice("drop", "dead-letter").describe(
      "What becomes of a message that expires. Default: drop.",
    ),
    subscribe: z
      .array(z.union([subscribedPattern, subscriptionSchema]))
      .describe("The topics whose publications enter the queue."),
    provide: z
      .array(z.union([serviceName, provisionSchema]))
      .describe("The services of which the queue is a provider."),
  })
  .partial();

export const nodeSchema = z
  .strictObject({
    address: endpoints.describe(
      "HOST:PORT where neighbours and clients dial, or several to try in turn. A node without one only dials out.",
    ),
    listen: endpoints.describe(
      "HOST:PORT to listen on, or several, of which it takes the first that it can. Default: the address, or else 127.0.0.1:7400.",
    ),
    http: endpoints.describe(
      "HOST:PORT for the HTTP API, health, metrics and the console, or several, of which it takes the first that it can. Default: none.",
    ),
    transit: flag.describe("Whether it carries other nodes' messages. Default: true if it has an address."),
    store: value((text) => new DatabaseUrl(text)).describe(
      "postgres://USER@HOST:PORT/DATABASE keeps its messages there, and allows a standby. Default: its data directory.",
    ),
    max_disk: size().describe("The most that the node stores, such as 5GiB. Default: what the disk holds."),
    max_message: size(MAX_LARGE_BYTES).describe(
      `The largest message that the node takes. Default: ${formatSize(DEFAULT_MAX_MESSAGE_BYTES)}. At most: ${formatSize(MAX_LARGE_BYTES)}.`,
    ),
    auto_create: flag.describe(
      "Whether a message or a consumer creates a queue that does not exist. Default: true.",
    ),
    idempotency_window: duration(1000, 366 * 24 * HOUR_MS).describe(
      "How long the node remembers an idempotency key of its senders. Default: 24h.",
    ),
    max_idempotency_keys: wholeNumber().describe(
      "How many it remembers, beyond which it refuses new ones. Default: 10000000.",
    ),
    logbook: flag.describe("Whether it records what becomes of each message, for locate. Default: true."),
    max_logbook: size().describe(
      "How large that record grows. Default: 32MiB, or a fiftieth of max_disk if that is less.",
    ),
    routes: z
      .record(nodePattern, z.array(nodeName))
      .describe(
        'Written routes: a destination, or a pattern such as "store-*", and the neighbours that lead there, best first.',
      ),
    queues: z.record(value(parseQueueName), queueSchema).describe("Queues on this node, by name."),
  })
  .partial();

export const linkSchema = z.strictObject({
  from: z
    .array(nodeNames)
    .describe("The end that dials: a name, a range or a list. Messages flow both ways."),
  to: z.array(nodeNames).describe("The end that is dialled: a name, a range or a list."),
  ...optional({
    address: endpoints.describe(
      "HOST:PORT to dial in place of the node's own address, such as a proxy, or several.",
    ),
    cost: wholeNumber(MAX_COST).describe("Messages take the path with the lowest total cost. Default: 1."),
    backup: flag.describe(
      "Whether it is used only when no path without a backup link is left. Default: false.",
    ),
    failover_after: duration(0, 7 * 24 * HOUR_MS).describe(
      "How long the link is down before messages take another path, if there is one. Default: 1m.",
    ),
    heartbeat: duration(10, HOUR_MS).describe("The link is down after three silent beats. Default: 10s."),
    rate: rate.describe("The most to send in each direction, such as 256KiB/s. Default: no limit."),
    compress: flag.describe("Whether to compress what crosses the link. Default: false."),
    max_lane_bytes: size().describe("The most that may wait for this link in one lane. Default: no limit."),
    when_full: whenFull.describe("What a full lane does with a new message. Default: hold."),
  }),
});

/** Every key of a topology file. Both the reader and the JSON Schema for editors follow it. */
export const fileSchema = z
  .strictObject({
    network: value((text) => parseName(text, "network"), TEXT_OR_NUMBER).describe(
      "The network's name. Nodes of different networks refuse each other.",
    ),
    nodes: z
      .record(
        value((text) => parseNodeNames(text).text),
        nodeSchema,
      )
      .describe('The nodes, by name. A range such as "store-{001..300}" or "{north,east}" declares many.'),
    ...optional({
      routing: choice("static", "auto").describe(
        "With auto, nodes learn the network from each other, and a file need name only a node and its neighbours. Default: static.",
      ),
      links: z.array(linkSchema).describe("Which node dials which."),
      lists: z
        .record(
          value((text) => parseName(text, "list")),
          z.array(address).register(MAY_BE_EMPTY),
        )
        .describe("Named sets of addresses. A message for list:NAME goes to each."),
      rules: z
        .record(
          value((text) => parseName(text, "rule")),
          ruleSchema,
        )
        .describe("A message for rule:NAME goes where its content says."),
      services: z
        .record(
          value((text) => parseName(text, "service")),
          serviceSchema,
        )
        .describe(
          "Settings for services, by name. Messages for one that is here wait while it has no provider.",
        ),
      topics: z.record(value(parsePattern), topicSchema).describe("Settings for topics, by pattern."),
      schedules: z
        .record(
          value((text) => parseName(text, "schedule")),
          scheduleSchema,
        )
        .describe("Messages that nodes send by the calendar, by name."),
      access: accessSchema.describe(
        "Who may do what. When it is present, whatever it does not allow is refused.",
      ),
      defaults: nodeSchema
        .omit({ address: true })
        .describe("Settings for every node that does not give its own."),
      tls: z
        .strictObject({
          dir: z.string().describe("The directory of ca.crt, NAME.crt and NAME.key, relative to this file."),
        })
        .describe('Mutual TLS on every link and client connection. "hopmq cert init" makes the files.'),
      insecure: flag.describe("Allows nodes to listen beyond loopback, in plain text. Default: false."),
      version: version.describe("The version of this file's format."),
      $schema: z.string().describe("Where an editor finds this schema. hopmq ignores it."),
    }),
  })
  .meta({
    title: "hopmq topology",
    description: "The nodes of a hopmq network, and the links between them.",
  });

function optional<Shape extends z.ZodRawShape>(
  shape: Shape,
): { [Key in keyof Shape]: z.ZodOptional<Shape[Key]> } {
  return z.object(shape).partial().shape;
}
