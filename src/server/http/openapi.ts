// The description of the API that /openapi.json serves. A test holds it against the routes.
import { ERROR_CODES } from "../../model/errors.js";
import { headerNameOf } from "../../model/http-headers.js";
import { STRUCTURED } from "./cloud-events.js";
import { REQUEST_OPTIONS, SEND_OPTIONS } from "./message-headers.js";
import type { Option } from "./message-headers.js";

type Schemas = Record<string, object>;

const TEXT = { type: "string" };
const WHOLE = { type: "integer", format: "int64" };
const FLAG = { type: "boolean" };
const BYTES = { schema: { type: "string", format: "binary" } };
const BODY = { "*/*": BYTES, [STRUCTURED]: BYTES };

const OPTIONS: Record<Option, string> = {
  priority: "From 0 to 9, and the higher goes first. Default: that of the topic, or else 4.",
  type: "What the message means to the application, such as order.paid.",
  orderKey: "Messages with the same key are consumed in order.",
  idempotencyKey: "The node stores one message with this key for each address.",
  correlationId: "Ties an answer to its question.",
  replyTo: "The address that answers should go to.",
  ttl: "Unless a consumer has it by then, the message is dropped after this long, such as 1h.",
  delay: "No consumer gets it for this long.",
  deliverAt: "In place of a delay, by the node's clock, such as 2030-01-31T09:00Z.",
  report: "Events that send a report to the reply address, such as arrived, consumed.",
  timeout: "How long to wait for the reply. Default: 30s.",
};

const MESSAGE_FIELDS = {
  id: "The same in every delivery of the message.",
  origin: "The node that accepted it.",
  sender: "The client that sent it.",
  address: "Where it was sent.",
  path: "The nodes that it has passed, with commas between them.",
  createdAt: "By the origin's clock.",
  priority: "From 0 to 9.",
  attempt: "How many times it has been delivered.",
  redelivered: "true if a consumer may have seen it before.",
  topic: "The topic by which it reached its queue.",
  type: OPTIONS.type,
  orderKey: OPTIONS.orderKey,
  idempotencyKey: "As it was sent.",
  correlationId: OPTIONS.correlationId,
  replyTo: OPTIONS.replyTo,
  expiresAt: "When its time to live ends.",
  error: "Why a request failed, if this is a reply that says so.",
  reason: "Why it is a dead letter, as an error code.",
  reasonText: "The same, for people.",
  headers: "Those of its own headers that do not come as Hopmq-Header-NAME.",
};

const ADDRESS = inPath("address", "Any address, such as orders@hq or topic:prices.eu.");
const RECEIPT = inPath("receipt", "The Hopmq-Receipt of a message.");
const TRANSACTION = inPath("id", "What POST /v1/prepared answered.");
const WHY = inQuery("why", "What went wrong. A dead letter keeps the last.");
const ON_DISK = { 204: { description: "It is on the node's disk. The call is safe to repeat." } };

const MESSAGE_HEADERS = Object.fromEntries(
  Object.entries(MESSAGE_FIELDS).map(([field, description]) => [
    headerNameOf(field),
    { description, schema: TEXT },
  ]),
);

const SCHEMAS = {
  Error: object({
    code: { ...TEXT, description: `Such as ${ERROR_CODES.join(", ")}.` },
    message: TEXT,
    retryable: FLAG,
  }),
  Sent: object({ id: TEXT, duplicate: FLAG, recipients: WHOLE }),
  Queue: object({
    name: TEXT,
    kind: TEXT,
    depth: WHOLE,
    bytes: WHOLE,
    oldestMs: { ...WHOLE, nullable: true },
    consumers: WHOLE,
  }),
  Link: object({
    peer: TEXT,
    state: TEXT,
    backup: FLAG,
    failedOver: FLAG,
    sinceMs: WHOLE,
    reason: TEXT,
    bytesSent: WHOLE,
    bytesReceived: WHOLE,
  }),
  Preparation: object({ messages: listOf(named("HalfMessage")) }, { producer: TEXT, checkAfter: TEXT }),
  HalfMessage: object(
    { to: TEXT },
    {
      body: { description: "A string is the body itself. Any other value is sent as JSON." },
      bodyBase64: { ...TEXT, format: "byte" },
      headers: { type: "object", additionalProperties: TEXT },
      contentType: TEXT,
      ...Object.fromEntries(SEND_OPTIONS.map((name) => [name, { ...TEXT, description: OPTIONS[name] }])),
      priority: WHOLE,
      report: listOf(TEXT),
    },
  ),
  Prepared: object({
    id: TEXT,
    producer: TEXT,
    state: TEXT,
    preparedAt: TEXT,
    checks: WHOLE,
    nextCheckMs: { ...WHOLE, nullable: true },
    messages: WHOLE,
    bytes: WHOLE,
    addresses: listOf(TEXT),
  }),
};

const PATHS = {
  "/v1/send/{address}": {
    post: {
      ...operation(
        "send",
        "Sends a message.",
        [ADDRESS, ...optionHeaders(SEND_OPTIONS)],
        answering(named("Sent"), "It is on the node's disk."),
      ),
      requestBody: { content: BODY },
    },
  },
  "/v1/request/{address}": {
    post: {
      ...operation(
        "request",
        "Sends a request, and waits for its reply.",
        [ADDRESS, inQuery("timeout", OPTIONS.timeout), ...optionHeaders(REQUEST_OPTIONS)],
        {
          200: { description: "The reply.", headers: MESSAGE_HEADERS, content: BODY },
        },
      ),
      requestBody: { content: BODY },
    },
  },
  "/v1/queues/{queue}/receive": {
    post: operation(
      "receive",
      "Takes one message. It is delivered again unless it is settled within the queue's lease.",
      [
        inPath("queue", "A queue of this node."),
        inQuery("wait", "How long to wait for a message, such as 30s. By default it does not wait."),
        inQuery("where", "A CEL expression. Messages that do not pass it stay for others."),
      ],
      {
        200: {
          description: "A message.",
          headers: {
            "Hopmq-Receipt": { description: "What settles it.", required: true, schema: TEXT },
            ...MESSAGE_HEADERS,
          },
          content: BODY,
        },
        204: { description: "No message came in time." },
      },
    ),
  },
  "/v1/receipts/{receipt}/ack": {
    post: operation("ack", "Removes the message from its queue.", [RECEIPT], ON_DISK),
  },
  "/v1/receipts/{receipt}/retry": {
    post: operation(
      "retry",
      "Has the message delivered again.",
      [RECEIPT, inQuery("delay", "How long it waits. Default: the queue's back-off."), WHY],
      ON_DISK,
    ),
  },
  "/v1/receipts/{receipt}/dead-letter": {
    post: operation("deadLetter", "Moves the message to dead-letters.", [RECEIPT, WHY], ON_DISK),
  },
  "/v1/receipts/{receipt}/invalid": {
    post: operation("invalid", "Moves the message to invalid-messages.", [RECEIPT, WHY], ON_DISK),
  },
  "/v1/receipts/{receipt}/extend": {
    post: operation(
      "extend",
      "Keeps the message with its receiver for longer.",
      [RECEIPT, inQuery("duration", "From now. Default: the queue's lease.")],
      {
        204: { description: "The lease is extended." },
      },
    ),
  },
  "/v1/prepared": {
    post: {
      ...operation(
        "prepare",
        "Stores messages that nobody gets until they are committed.",
        [],
        answering(object({ id: TEXT }), "They are on the node's disk."),
      ),
      requestBody: { required: true, content: { "application/json": { schema: named("Preparation") } } },
    },
    get: operation(
      "listPrepared",
      "Lists the caller's undecided transactions, or everybody's for an administrator.",
      [inQuery("producer", "Only those of this producer.")],
      answering(listOf(named("Prepared")), "The oldest first."),
    ),
  },
  "/v1/prepared/{id}/commit": {
    post: operation("commit", "Sends prepared messages.", [TRANSACTION], ON_DISK),
  },
  "/v1/prepared/{id}/rollback": {
    post: operation("rollback", "Drops prepared messages.", [TRANSACTION], ON_DISK),
  },
  "/v1/queues": {
    get: operation(
      "listQueues",
      "Lists the node's queues. It needs admin.",
      [],
      answering(listOf(named("Queue")), "By name."),
    ),
  },
  "/v1/links": {
    get: operation(
      "listLinks",
      "Lists the node's links. It needs admin.",
      [],
      answering(listOf(named("Link")), "One for each neighbour."),
    ),
  },
  "/v1/route": {
    get: operation(
      "route",
      "Says which ways a message for an address could go now. It needs admin.",
      [inQuery("address", "Any address."), inQuery("from", "The node where it is sent. Default: this one.")],
      answering(
        object({
          address: TEXT,
          from: TEXT,
          hops: listOf(object({ node: TEXT, via: TEXT, reason: TEXT })),
          destinations: listOf(object({ node: TEXT, reason: TEXT }, { queue: TEXT })),
        }),
        "Nothing was sent.",
      ),
    ),
  },
  "/v1/history": {
    get: operation(
      "history",
      "Gives the last hour of the node's queues. It needs admin.",
      [],
      answering(
        object({ node: TEXT, queues: listOf(object({ name: TEXT, samples: listOf(listOf(WHOLE)) })) }),
        "Each sample is [ageMs, depth, entered, acknowledged], the oldest first.",
      ),
    ),
  },
  "/v1/admin/{call}": {
    post: {
      ...operation(
        "administer",
        "Makes a call of proto/hopmq/v1 at any node, with its request and answer in JSON. It needs admin.",
        [
          inPath("call", "GetStatus, ListQueues, GetQueue, PeekQueue or MoveMessages."),
          inQuery("at", "The node that is to answer, over the links. Default: this one."),
        ],
        answering({ type: "object" }, "Counts are numbers, and states are in small letters."),
      ),
      requestBody: { content: { "application/json": { schema: { type: "object" } } } },
    },
  },
  "/metrics": {
    get: operation("metrics", "Gives the node's metrics. With access rules, it needs admin.", [], {
      200: { description: "In Prometheus's text format.", content: { "text/plain": { schema: TEXT } } },
    }),
  },
  "/healthz": {
    get: {
      ...operation(
        "health",
        "Whether the process answers.",
        [],
        answering(object({ status: TEXT }), "It does."),
      ),
      security: [],
    },
  },
  "/readyz": {
    get: {
      ...operation(
        "readiness",
        "Whether the node has its store open.",
        [],
        answering(object({ status: TEXT, node: TEXT }), "It has."),
      ),
      security: [],
    },
  },
};

export const OPENAPI = {
  openapi: "3.0.3",
  info: {
    title: "hopmq",
    version: "1",
    description:
      "Sends and receives through one node. The values of Hopmq-* headers are percent-encoded UTF-8. A message's own " +
      "headers travel as Hopmq-Header-NAME, and CloudEvents attributes as ce-NAME.",
  },
  servers: [{ url: "/" }],
  security: [{ token: [] }, {}],
  paths: PATHS,
  components: {
    schemas: SCHEMAS,
    responses: {
      Refusal: {
        description: "An error. One that is retryable has Retry-After.",
        headers: { "Retry-After": { description: "In seconds.", schema: WHOLE } },
        content: { "application/json": { schema: named("Error") } },
      },
    },
    securitySchemes: {
      token: {
        type: "http",
        scheme: "bearer",
        description: 'From "hopmq token issue". A client certificate does as well.',
      },
    },
  },
};

function operation(operationId: string, summary: string, parameters: object[], responses: object): object {
  return {
    operationId,
    summary,
    parameters,
    responses: { ...responses, default: { $ref: "#/components/responses/Refusal" } },
  };
}

function optionHeaders(options: readonly Option[]): object[] {
  const nameOf = (option: Option): string =>
    option === "idempotencyKey" ? "Idempotency-Key" : headerNameOf(option);
  return [
    ...options.map((option) => ({ name: nameOf(option), description: OPTIONS[option] })),
    {
      name: "Hopmq-Headers",
      description: "The message's own headers, as name=value with commas between them.",
    },
    {
      name: "traceparent",
      description: "W3C Trace Context. It travels untouched, as do tracestate and baggage.",
    },
  ].map((header) => ({ ...header, in: "header", schema: TEXT }));
}

function inPath(name: string, description: string): object {
  return { name, in: "path", required: true, description, schema: TEXT };
}

function inQuery(name: string, description: string): object {
  return { name, in: "query", description, schema: TEXT };
}

function answering(schema: object, description: string): object {
  return { 200: { description, content: { "application/json": { schema } } } };
}

function object(required: Schemas, optional: Schemas = {}): object {
  return { type: "object", required: Object.keys(required), properties: { ...required, ...optional } };
}

function listOf(items: object): object {
  return { type: "array", items };
}

function named(schema: string): object {
  return { $ref: `#/components/schemas/${schema}` };
}
