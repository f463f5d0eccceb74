import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { MAX_TOKEN_FILE_BYTES } from "../../src/access/limits.js";
import * as bridgeLimits from "../../src/bridges/limits.js";
import { exitStatusOf } from "../../src/cli/exit-status.js";
import { ERROR_CODES, HopmqError } from "../../src/model/errors.js";
import * as limits from "../../src/model/limits.js";
import { withCommas } from "../../src/model/text.js";
import { formatDuration, formatSize } from "../../src/model/units.js";
import * as patternLimits from "../../src/patterns/limits.js";
import * as fileLimits from "../../src/recovery/limits.js";
import * as httpLimits from "../../src/server/http/limits.js";
import * as simpleLimits from "../../src/server/simple/limits.js";
import * as standardLimits from "../../src/server/standard/limits.js";
import * as statusLimits from "../../src/server/status/limits.js";
import * as topologyLimits from "../../src/topology/limits.js";
import * as tlsLimits from "../../src/transport/tls/limits.js";

/** The cells of every row of a page's tables that begin with the column `heading`. */
function rowsOf(page: string, heading: string) {
  const text = readFileSync(new URL(`../../docs/${page}`, import.meta.url), "utf8");
  const tables = text.split("\n\n").filter((part) => part.startsWith(`| ${heading} `));
  const rows = tables.flatMap((table) => table.trim().split("\n").slice(2));
  return rows.map((row) =>
    row
      .slice(2, -2)
      .split(" | ")
      .map((cell) => cell.trim()),
  );
}

test("errors.md has every code, as it behaves, with a meaning and a remedy", () => {
  const sentence = expect.stringMatching(/\.$/);
  const rows = ERROR_CODES.map((code) => new HopmqError(code, "")).map((error) => [
    `\`${error.code}\``,
    error.retryable ? "yes" : "no",
    String(exitStatusOf(error)),
    sentence,
    sentence,
  ]);
  expect(rowsOf("errors.md", "Code")).toEqual(rows);
});

/** How the row of each limit begins. */
const ROWS: Record<string, string> = {
  MAX_LARGE_BYTES: "Body, if",
  MAX_INLINE_BYTES: "Body that is held",
  MAX_UPLOADS: "Large bodies that clients are sending",
  MAX_DOWNLOADS: "Large bodies that clients are reading",
  MAX_STAGED_BODIES: "Large bodies that are coming in",
  MAX_HAULS: "Large bodies that are crossing",
  ABANDONED_MS: "Time that a part is kept for a client",
  AWAITED_MS: "Time that a part is kept for a neighbour",
  MAX_CHUNK_BYTES: "Size of a chunk",
  MIN_CHUNK_BYTES: "Least size of a chunk",
  MAX_CHUNKS: "Chunks in",
  CHUNKS_IN_FLIGHT: "Chunks on their way",
  MAX_HEADERS: "Headers of",
  MAX_PROPERTIES_BYTES: "Headers and",
  MAX_NAME_LENGTH: "Characters in a name",
  MAX_ADDRESS_LENGTH: "Characters in an address",
  MAX_PRIORITY: "Priority",
  MAX_TTL_MS: "Time to live",
  MAX_DELAY_MS: "Delay",
  MIN_CLIENT_HEARTBEAT_MS: "Least `heartbeat` of a client",
  MAX_CLIENT_HEARTBEAT_MS: "`heartbeat` of a client",
  MAX_REPORTED_ID_LENGTH: "Correlation id",
  MAX_WEIGHT: "Weight",
  MAX_SCHEDULES: "Schedules",
  MAX_SCHEDULE_BYTES: "Size of a schedule",
  MAX_ATTEMPTS: "Attempts that",
  MAX_IMPORT_LINE_BYTES: "Line of an import",
  MAX_REASON_LENGTH: "Characters in a consumer",
  MAX_RETRYING_KEYS: "Order keys of",
  MAX_BLOCKED_MESSAGES: "Messages with busy",
  MAX_TRANSACTION_MESSAGES: "Messages that one transaction",
  MAX_TRANSACTION_BYTES: "Size of one transaction",
  MAX_GROUP_TRANSACTIONS: "Transactions that travel",
  MAX_UNDECIDED_PAGES: "Pages of undecided",
  MAX_CHECK_AFTER_MS: "Time before the first check",
  MAX_CHECKS: "Checks that bring",
  MAX_CHECKERS: "Handlers of checks",
  MAX_OPEN_CHECKS: "Checks that one handler",
  MAX_CHECK_WAIT_MS: "Time for the answer",
  MAX_HOPS: "Nodes that",
  MAX_QUEUES: "Local queues",
  MAX_LANES: "Lanes:",
  MAX_PRODUCERS: "Clients at once",
  MAX_CONSUMERS: "Receivers",
  MAX_PREFETCH: "Prefetch",
  MAX_NODE_UNANSWERED_BYTES: "Sends waiting",
  PRODUCER_SLOTS: "Clients remembered",
  MAX_ERRAND_BYTES: "A call over the links, or its answer",
  PART_BYTES: "One part of such a call",
  MAX_ERRANDS: "Such calls that one node has under way",
  MAX_ERRAND_MEMORY_BYTES: "Memory for those that a node is sending or receiving",
  MAX_ERRAND_WAIT_MS: "Time that such a call waits for its answer",
  MAX_STATUS_WAIT_MS: "Time that `status` or `trace` waits for other nodes",
  MAX_STATUS_PATTERNS: "Names and patterns given to `status`",
  MAX_REPORTED_QUEUES: "Local queues in one node's report",
  MAX_LEAF_ANSWER_BYTES: "Size of a leaf's answer",
  MAX_LEAF_ANSWER_VALUES: "Values in such an answer",
  MAX_TROUBLES: "Troubles in one status",
  MAX_LISTED: "Nodes, and links, in one status",
  MAX_REPORT_FIELDS: "Figures in the reports of one status",
  MAX_DESKS: "Administrators for whom a node remembers reports",
  MAX_TRAILS: "Destinations of one `trace`",
  MAX_ADMIN_CALLS: "Calls of operators",
  MAX_PEEK: "Messages in one peek",
  MAX_CONNECTIONS: "Connections",
  MAX_CALLS_PER_CONNECTION: "Calls at once",
  MAX_IDLE_MS: "Wait for",
  MAX_FRAME_BYTES: "Frame",
  MAX_FIELDS: "Protobuf fields",
  MAX_BLOCK_BYTES: "Block",
  MAX_BUNDLE_MESSAGES: "Messages in a bundle",
  BUNDLE_BYTES: "Bundle that",
  MAX_UNANSWERED_BUNDLES: "Bundles of",
  MAX_UNANSWERED_BYTES: "Their bytes",
  MAX_TOPIC_LENGTH: "Characters in a topic",
  MAX_TOPIC_WORDS: "Words in",
  MAX_ADDRESS_DEPTH: "Lists and rules",
  MAX_RECIPIENTS: "Nodes, named queues",
  MAX_RECIPIENT_CHARACTERS: "Characters in all",
  MAX_BINDINGS: "Subscriptions and",
  MAX_BINDING_BYTES: "Their text",
  MAX_FILTERS: "Different filters",
  MAX_EXPRESSION_LENGTH: "Characters in an expression",
  MAX_EXAMINED_BYTES: "Size of a body",
  PAGES: "Pages that hold",
  MAX_PAGE_BYTES: "Size of one page",
  MAX_GROUP_ITEMS: "Items of a group",
  MAX_KEY_LENGTH: "Characters in the key of a state",
  MAX_REGEX_STATES: "States of",
  MAX_EXPRESSION_STEPS: "Steps of work",
  MAX_MESSAGE_STEPS: "Steps for all",
  MAX_LATE_STEPS: "Steps for each further",
  MAX_WATCH_DEPTH: "Messages waiting",
  MAX_WATCH_BYTES: "Bytes waiting",
  MAX_NEWS_BYTES: "News of",
  MAX_SIGNAL_ITEMS: "Gaps or flows",
  MAX_OPEN_FLOWS: "Flows of one origin",
  PAST_FLOWS: "Confirmed flows",
  MAX_CALL_WAIT_MS: "Time that `reconcile`",
  MAX_ORDERED_RUNS: "Runs of",
  MAX_HELD_LANES: "Routes that",
  MAX_TIMED_GAPS: "Gaps in",
  MAX_VOID_RANGES: "Ranges",
  MAX_PAUSES: "Lanes paused",
  MAX_FILE_STREAMS: "Files that a node",
  SECTION_BYTES: "Content of a section",
  MAX_SECTION_BYTES: "Section with",
  SECTIONS_IN_FLIGHT: "Sections on",
  MAX_FILE_ITEM_BYTES: "One record or bundle",
  MAX_RECEIPT_RANGES: "Ranges of numbers in a receipt",
  MAX_HTTP_CONNECTIONS: "HTTP connections",
  MAX_HTTP_STRANGERS: "Of those, with no caller let in yet",
  MAX_HTTP_GREETING_MS: "Time to be let in, or to send headers",
  MAX_HTTP_IDLE_MS: "Time between HTTP requests",
  MAX_HTTP_HEADER_BYTES: "HTTP request line and headers",
  MAX_HTTP_HEADERS: "HTTP headers",
  MAX_HTTP_PIPELINED: "HTTP requests sent ahead",
  MAX_HTTP_STALL_MS: "Stall in an HTTP body or answer",
  MIN_HTTP_RATE_BYTES: "Least of an HTTP body in a second",
  MAX_HTTP_BODIES_BYTES: "HTTP bodies in memory",
  HTTP_LINGER_MS: "Time to finish a refused body",
  HTTP_FAREWELL_MS: "Time for answers to leave a stopping node",
  MAX_HTTP_PREPARED: "Transactions in an HTTP listing",
  MAX_HTTP_ADMIN_BYTES: "Body of an administrative call",
  MAX_HTTP_PEEKED_BYTES: "Of each body, in a peek over HTTP",
  HISTORY_SAMPLE_MS: "Time between two samples of a queue",
  MAX_HISTORY_SAMPLES: "Samples of one queue",
  MAX_HISTORY_QUEUES: "Queues that are sampled",
  MAX_METRIC_NAMES: "Local queues, or neighbours, in the metrics",
  MAX_TOKEN_FILE_BYTES: "File of tokens",
  MAX_WAIT_MS: "`wait` of a receive, or `timeout` of a request",
  MAX_RECEIPTS: "Waiting receives and open receipts",
  MAX_RECEIPT_BYTES: "Bodies behind open receipts",
  MAX_SETTLED_RECEIPTS: "Settled receipts that are remembered",
  MAX_OPEN_REQUESTS: "Requests that wait for replies",
  MAX_AGENTS: "Different callers that are sending at once",
  AGENT_PATIENCE_MS: "Time that a send waits for the store to reopen",
  MAX_HEALTH_WATCHES: "Open watches of health",
  MAX_REFLECTIONS: "Open calls of each version",
  MAX_STANDARD_REQUEST_BYTES: "One request for health",
  MAX_UNREAD_REFLECTION_BYTES: "Unread answers",
  MAX_BRIDGE_WINDOW: "Window of a bridge",
  MAX_BRIDGE_HELD_BYTES: "Bodies that a bridge",
  MAX_WEBHOOK_CONCURRENCY: "Requests of a webhook",
  MAX_RETRY_AFTER_MS: "`Retry-After` of",
  BRIDGE_STOP_MS: "Time that a stopping bridge",
  MAX_BRIDGE_URL_LENGTH: "Characters in a bridge",
  MAX_TEMPLATE_LENGTH: "Characters in a template",
  MAX_SECRET_FILE_BYTES: "A bridge's file",
  IMPORT_PATIENCE_MS: "Time that an import",
};

function written(name: string, value: number) {
  return (name.endsWith("_BYTES") ? formatSize : name.endsWith("_MS") ? formatDuration : withCommas)(value);
}

test("limits.md has every limit with its value, and no others", () => {
  const rows = rowsOf("limits.md", "What");
  const fixed = Object.entries({
    ...limits,
    ...fileLimits,
    ...patternLimits,
    ...httpLimits,
    ...simpleLimits,
    ...standardLimits,
    ...statusLimits,
    MAX_TOKEN_FILE_BYTES,
    ...bridgeLimits,
  }).filter(([name]) => !name.startsWith("DEFAULT_"));
  for (const [name, value] of fixed) {
    const row = rows.find(([what]) => what!.startsWith(ROWS[name] ?? name));
    expect(row?.[1], name).toBe(written(name, value));
  }
  expect(rows).toHaveLength(fixed.length);
});

/** The page that states a limit of its own subject, and how its row begins. */
const ELSEWHERE = {
  MAX_FILE_BYTES: ["topology.md", "File"],
  MAX_ELEMENTS: ["topology.md", "Keys and values"],
  MAX_NESTING: ["topology.md", "Keys and values"],
  MAX_NODES: ["topology.md", "Nodes, with"],
  MAX_LINKS: ["topology.md", "Links, with"],
  MAX_QUEUES_AND_ROUTES: ["topology.md", "Declared queues, subscriptions"],
  MAX_ROUTE_PATTERNS: ["topology.md", "Different route patterns"],
  MAX_ROUTE_HOPS: ["topology.md", "Hops in one"],
  MAX_ADDRESSES: ["topology.md", "Addresses in one"],
  MAX_FAILURE_SEARCH: ["topology.md", "Nodes times kinds"],
  MAX_PROBLEMS: ["topology.md", "Mistakes in"],
  MAX_CASES: ["topology.md", "Cases in all"],
  MAX_ACCESS_NAMES: ["topology.md", "Nodes, or clients"],
  MAX_VERSION_BYTES: ["changing.md", "An applied topology"],
  MAX_HANDSHAKES: ["tls.md", "Connections that"],
  MAX_TLS_HANDSHAKE_MS: ["tls.md", "Time for which"],
  MAX_HANDSHAKE_RATE: ["tls.md", "Handshakes in"],
  MAX_CHAIN_LENGTH: ["tls.md", "Certificates in"],
  MAX_PEM_BYTES: ["tls.md", "Size of a file"],
  MAX_REVOCATIONS: ["tls.md", "Revocations in"],
  MAX_SHARED_LISTS: ["tls.md", "Revocation lists"],
};

test("the pages on topologies and TLS have their own limits, with their values", () => {
  // The first is the bound of a setting. Nobody can reach the second, and the third limits nothing.
  const unlisted = ["MAX_COST", "MAX_SERIAL", "EXPIRY_WARNING_MS"];
  const fixed = Object.entries({ ...topologyLimits, ...tlsLimits }).filter(
    ([name]) => !unlisted.includes(name),
  );
  expect(fixed.map(([name]) => name).sort()).toEqual(Object.keys(ELSEWHERE).sort());
  for (const [name, value] of fixed) {
    const [page, start] = ELSEWHERE[name];
    const row = [...rowsOf(page, "What"), ...rowsOf(page, "Of")].find(([what]) => what!.startsWith(start));
    expect(row?.[1]!.split(/, nested | deep/), name).toContain(written(name, value));
  }
});
