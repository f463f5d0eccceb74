import { GiB, KiB, MiB } from "./units.js";

/** Characters in the name of a network, node, queue or client. */
export const MAX_NAME_LENGTH = 128;

/** Characters in an address. */
export const MAX_ADDRESS_LENGTH = 4096;

/** The interval of heartbeats that a client may ask for. */
export const MIN_CLIENT_HEARTBEAT_MS = 100;
export const MAX_CLIENT_HEARTBEAT_MS = 3_600_000;

/** Priorities run from 0 to this, and this goes first. */
export const MAX_PRIORITY = 9;
export const DEFAULT_PRIORITY = 4;

/** A bundle is closed at this size: large enough to spread the cost of a frame, small enough to take turns. */
export const BUNDLE_BYTES = 256 * KiB;

/** Messages in a bundle. It bounds the state that a queue keeps for one entry. */
export const MAX_BUNDLE_MESSAGES = 1024;

/** The largest body that goes in a block, and so sits whole in memory. A larger one goes in chunks. */
export const MAX_INLINE_BYTES = 16 * MiB;

export const MIN_CHUNK_BYTES = KiB;
export const MAX_CHUNK_BYTES = 256 * KiB;

/** Chunks in one body. They are deleted in one batch. */
export const MAX_CHUNKS = 65_536;

/** The most that `max_message` may be, and its default. */
export const MAX_LARGE_BYTES = MAX_CHUNKS * MAX_CHUNK_BYTES;
export const DEFAULT_MAX_MESSAGE_BYTES = GiB;

/** Chunks that an upload or a download has on their way. */
export const CHUNKS_IN_FLIGHT = 8;

/** Large bodies that clients may be sending to one node, and reading from it. */
export const MAX_UPLOADS = 64;
export const MAX_DOWNLOADS = 128;

/** Large bodies that are crossing one link in one direction. Each is at the head of its lane. */
export const MAX_HAULS = 16;

/** Large bodies that are coming in to one node. Each may have the beginning of a chunk in memory. */
export const MAX_STAGED_BODIES = 256;

/** How long part of a body is kept for a client that has gone, or for a neighbour that is back and does not ask for it. */
export const ABANDONED_MS = 600_000;

/** How long it is kept for a neighbour that is away. */
export const AWAITED_MS = 7 * 24 * 3_600_000;

export const MAX_HEADERS = 256;

/** A message's headers and other text fields together, as UTF-8. */
export const MAX_PROPERTIES_BYTES = 64 * KiB;

/** The largest message with its properties, and room for their framing. */
export const MAX_BLOCK_BYTES = MAX_INLINE_BYTES + 2 * MAX_PROPERTIES_BYTES;

/** One gRPC message: the largest block, or many small ones, with their headers. */
export const MAX_FRAME_BYTES = MAX_INLINE_BYTES + MiB;

/** Protobuf fields in one frame or block, nested ones included. It bounds the memory that decoding takes. */
export const MAX_FIELDS = 200_000;

/** Ranges of numbers in one void on the wire. */
export const MAX_VOID_RANGES = 1024;

/** Ranges of numbers, or flows, in one signal. What does not fit is dealt with in the next. */
export const MAX_SIGNAL_ITEMS = 256;

/** Flows of one origin that wait to be confirmed, beyond which it follows only those that it keeps copies of. */
export const MAX_OPEN_FLOWS = 50_000;

/** Confirmed flows that an origin remembers of each lane, for a destination that has forgotten them. */
export const PAST_FLOWS = 16;

/** How long `reconcile` and `replay` may wait for other nodes. */
export const MAX_CALL_WAIT_MS = 3_600_000;

/** Runs of one origin that a strict queue looks back over, the message's own included. */
export const MAX_ORDERED_RUNS = 64;

/** Lanes in which a strict queue holds one flow. It takes one more for each route that has been overtaken. */
export const MAX_HELD_LANES = 64;

/** Gaps in one flow that each have their own timeout. */
export const MAX_TIMED_GAPS = 64;

/** Nodes that a message may pass. The last guard against a loop between two versions of the topology. */
export const MAX_HOPS = 32;

/** Local queues on one node. Each has a record that is read at start. */
export const MAX_QUEUES = 10_000;

/** Lanes waiting for other nodes, beyond which a node's own senders may not open another. */
export const MAX_LANES = 50_000;

/** Lanes and queues that one neighbour may have paused. */
export const MAX_PAUSES = 200_000;

/** Sending and receiving streams that clients may hold open on one node. */
export const MAX_PRODUCERS = 4096;
export const MAX_CONSUMERS = 4096;

/** A client that is away can retry its sends in doubt until this many others have connected. */
export const PRODUCER_SLOTS = 65_536;

/** Messages that one consumer may hold unacknowledged. */
export const MAX_PREFETCH = 65_536;

/** Bundles that a client may have sent and not yet seen answered. Their outcomes are stored for a retry. */
export const MAX_UNANSWERED_BUNDLES = 1024;

/** The bytes of those bundles, not counting the last. A node asks for less when it has many senders. */
export const MAX_UNANSWERED_BYTES = 4 * MiB;

/** The same for all of a node's senders together, those that have hung up included. */
export const MAX_NODE_UNANSWERED_BYTES = 256 * MiB;

/** Calls of operators that a node works on at once. A peek may hold the largest message. */
export const MAX_ADMIN_CALLS = 64;

/** A call over the links, or its answer, which may hold the largest message. It travels in parts. */
export const MAX_ERRAND_BYTES = MAX_INLINE_BYTES + MiB;
export const PART_BYTES = 4 * KiB;

/** Such calls that one node has under way, and the memory of those that it is sending or receiving. */
export const MAX_ERRANDS = 50_000;
export const MAX_ERRAND_MEMORY_BYTES = 64 * MiB;

/** How long one may wait for its answer. */
export const MAX_ERRAND_WAIT_MS = 2 * MAX_CALL_WAIT_MS;

/** Messages that one `peek` shows. */
export const MAX_PEEK = 10_000;

/** Connections to one node's port: every producer and consumer on its own, and as many again for the rest. */
export const MAX_CONNECTIONS = 2 * (MAX_PRODUCERS + MAX_CONSUMERS);

/** Calls at once on one connection. hopmq makes one, but a stock gRPC client puts all of its calls on one. */
export const MAX_CALLS_PER_CONNECTION = 256;

/** How long a connection may go without a call, or a call without its first frame. Ample for a satellite. */
export const MAX_IDLE_MS = 30_000;

/** Characters and words in a topic or a pattern. */
export const MAX_TOPIC_LENGTH = 255;
export const MAX_TOPIC_WORDS = 32;

/** Lists and rules that an address may lead through, one within another. */
export const MAX_ADDRESS_DEPTH = 8;

/** Nodes, named queues and topics that one message may go to, and the characters of all their names. */
export const MAX_RECIPIENTS = 25_000;
export const MAX_RECIPIENT_CHARACTERS = 2_000_000;

/** Subscriptions and list memberships that one node may gain at run time, and the bytes of their text. */
export const MAX_BINDINGS = 100_000;
export const MAX_BINDING_BYTES = 8 * MiB;

/** Different filters among the subscriptions of one node. */
export const MAX_FILTERS = 10_000;

/** Characters in a `where`. */
export const MAX_EXPRESSION_LENGTH = 1024;

/** The largest body that an expression looks into. */
export const MAX_EXAMINED_BYTES = MiB;

/** The states of an expression's regular expressions. */
export const MAX_REGEX_STATES = 1000;

/** The work of testing one message against one expression, where a step is to read one character. */
export const MAX_EXPRESSION_STEPS = 32_000_000;

/** The same for all the expressions that one message meets at a node. Past that, each may do only a little. */
export const MAX_MESSAGE_STEPS = 10 * MAX_EXPRESSION_STEPS;
export const MAX_LATE_STEPS = 10_000;

/** What waits for one `watch`. Beyond either, the oldest is dropped. */
export const MAX_WATCH_DEPTH = 100_000;
export const MAX_WATCH_BYTES = 64 * MiB;

/** One message about the directory, which may hold all of a node's bindings three times over. */
export const MAX_NEWS_BYTES = 6 * MAX_BINDING_BYTES;

/** A time to live: ten years. */
export const MAX_TTL_MS = 3650 * 24 * 3_600_000;

/** A delay: a hundred years. */
export const MAX_DELAY_MS = 10 * MAX_TTL_MS;

/** Characters in the correlation id of a message that asks for reports. It travels in the header. */
export const MAX_REPORTED_ID_LENGTH = 256;

/** A provider's share of its service. */
export const MAX_WEIGHT = 1000;

/** Schedules on one node, and the size of each with its body. All are in memory, and are listed in one frame. */
export const MAX_SCHEDULES = 1000;
export const MAX_SCHEDULE_BYTES = 8 * KiB;

/** Deliveries of one message that a queue may allow. An entry has one byte to count each message's. */
export const MAX_ATTEMPTS = 255;

/** Characters that are kept of a consumer's reason for refusing a message. */
export const MAX_REASON_LENGTH = 1000;

/** Order keys of one queue that may be waiting for a retry. Beyond this, other keys wait too. */
export const MAX_RETRYING_KEYS = 10_000;

/** Messages whose order keys are busy that a queue looks past, to find one whose key is not. */
export const MAX_BLOCKED_MESSAGES = 4096;

/** One line of an import. JSON can take six bytes for one of a body. */
export const MAX_IMPORT_LINE_BYTES = 128 * MiB;

/** Messages that one transaction sends, and as many that it acknowledges. With its bytes, they fit one frame. */
export const MAX_TRANSACTION_MESSAGES = 10_000;
export const MAX_TRANSACTION_BYTES = 16 * MiB;

/** Transactions, or decisions, that travel under one sequence. */
export const MAX_GROUP_TRANSACTIONS = 1024;

/** Pages of undecided transactions, which are in memory. One has up to 256 consecutive groups of one producer. */
export const MAX_UNDECIDED_PAGES = 65_536;

/** How long a node waits for a decision before it asks. */
export const DEFAULT_CHECK_AFTER_MS = 6000;
export const MAX_CHECK_AFTER_MS = 7 * 24 * 3_600_000;

/** Checks that may bring no decision before a transaction is parked. */
export const MAX_CHECKS = 15;

/** Streams that answer checks, the checks that each has at once, and for how long. */
export const MAX_CHECKERS = 4096;
export const MAX_OPEN_CHECKS = 64;
export const MAX_CHECK_WAIT_MS = 60_000;
