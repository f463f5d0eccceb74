import { createHash } from "node:crypto";
import { KeyPageSchema, KeyRecordSchema, KeysRecordSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import type { KeyPage, KeysRecord } from "../../gen/hopmq/store/v1/records_pb.js";
import { HopmqError } from "../../model/errors.js";
import { withCommas } from "../../model/text.js";
import { formatDuration } from "../../model/units.js";
import type { QueueContext } from "../../queues/context.js";
import { keyPageKey, KEYS_KEY, PREFIX } from "../../store/keys.js";
import { RecordCache } from "../../store/record-cache.js";
import { decodeRecord } from "../../store/record.js";
import type { Store } from "../../store/store.js";
import type { NodeSettings } from "../../topology/topology.js";

/** The message that first used a key. */
export interface Original {
  readonly run: string;
  readonly id: number;
  readonly recipients: number;
}

interface Use extends Original {
  readonly atMs: number;
}

interface OpenPage {
  /** The committer's, in which the page is written. */
  readonly batch: number;
  readonly digests: string[];
  atMs: number;
}

const PAGE_KEYS = 1024;

/** How many addresses of one key are looked up. */
const MAX_ORIGINALS = 16;

/** Also how often the steady time is saved, which bounds what a step of the wall clock can add to it. */
const LONGEST_REST_MS = 60_000;

const UNUSED: Use = { run: "", id: 0, recipients: 0, atMs: -Infinity };

/**
 * A use is stored under the digest of its key and then that of its address. Every record is then as small as any other,
 * and the uses of one key are found together.
 */
export function digestOf(text: string): string {
  return createHash("sha256").update(text).digest().toString("base64url", 0, 15);
}

/**
 * The idempotency keys that this node's senders have used. Each has a record, written in the same commit as its
 * message and read on demand. Numbered pages list them in the order of use, so the oldest are found without a scan.
 */
export class IdempotencyKeys {
  readonly #context: QueueContext;
  readonly #settings: NodeSettings;
  readonly #uses: RecordCache<typeof KeyRecordSchema, Use>;
  /** The pages are those from `#head` up to `#tail`, and list `#count` keys. */
  #head: number;
  #tail: number;
  #count: number;
  #open: OpenPage | undefined;

  constructor(context: QueueContext, settings: NodeSettings, record: KeysRecord | undefined) {
    this.#context = context;
    this.#settings = settings;
    this.#head = Number(record?.head ?? 0);
    this.#tail = Number(record?.tail ?? 0);
    this.#count = Number(record?.count ?? 0);
    this.#uses = new RecordCache(context.committer, context.damage, {
      prefix: PREFIX.key,
      schema: KeyRecordSchema,
      ifDamaged: "a send with that idempotency key will be taken as new",
      read: (use) => (use ? { ...use, id: Number(use.id), atMs: Number(use.atMs) } : UNUSED),
      write: ({ run, id, recipients, atMs }) => ({ run, id: BigInt(id), recipients, atMs: BigInt(atMs) }),
    });
    if (this.#head < this.#tail) this.#sweep();
  }

  /** How many more keys may be used now. */
  get room(): number {
    return Math.max(0, this.#settings.maxIdempotencyKeys - this.#count);
  }

  /** Why there is no `room`. To forget a key early instead could double a message, and nobody would know. */
  refusal(): HopmqError {
    const { name, maxIdempotencyKeys, idempotencyWindowMs } = this.#settings;
    return new HopmqError(
      "LIMIT_REACHED",
      `${name} remembers ${withCommas(maxIdempotencyKeys)} idempotency keys, each for ` +
        `${formatDuration(idempotencyWindowMs)}, and takes no new one until the oldest lapse. ` +
        "Raise its max_idempotency_keys, or shorten its idempotency_window.",
    );
  }

  /** Whether `originalOf` and `use` may be called for these. If not, ask again from `wake`. */
  ready(digests: readonly string[], wake: () => void): boolean {
    return this.#uses.ready(digests, wake);
  }

  originalOf(digest: string): Original | undefined {
    const use = this.#uses.get(digest);
    return this.#leftMs(use.atMs) > 0 ? use : undefined;
  }

  /** The messages that have a key now, for any address. */
  async originalsUnder(key: string, store: Pick<Store, "scan">): Promise<Original[]> {
    const originals: Original[] = [];
    for await (const [name, value] of store.scan(PREFIX.key + digestOf(key))) {
      const use = decodeRecord(name, KeyRecordSchema, value);
      if (use && this.#leftMs(Number(use.atMs)) > 0) originals.push({ ...use, id: Number(use.id) });
      if (originals.length === MAX_ORIGINALS) break;
    }
    return originals;
  }

  use(digest: string, original: Original): void {
    const atMs = Math.ceil(this.#context.clock.now());
    const page = this.#pageWithRoom();
    page.digests.push(digest);
    page.atMs = atMs;
    this.#uses.set(digest, { ...original, atMs });
    this.#count++;
  }

  #pageWithRoom(): OpenPage {
    const { committer, clock } = this.#context;
    if (this.#open?.batch === committer.batch && this.#open.digests.length < PAGE_KEYS) return this.#open;
    const page: OpenPage = { batch: committer.batch, digests: [], atMs: 0 };
    if (this.#head === this.#tail) clock.soon(this.#sweep);
    committer.put(keyPageKey(this.#tail++), KeyPageSchema, () => ({ ...page, atMs: BigInt(page.atMs) }));
    this.#save();
    return (this.#open = page);
  }

  #leftMs(usedAtMs: number): number {
    return usedAtMs + this.#settings.idempotencyWindowMs - this.#context.clock.now();
  }

  /** Goes on, a page at a time, for as long as there are any. */
  readonly #sweep = (): void => {
    const { committer, clock, damage, totals } = this.#context;
    const key = keyPageKey(this.#head);
    // What is added to a page after it has been read would never be swept.
    if (this.#head + 1 === this.#tail) this.#open = undefined;
    committer.read([key], ([value]) => {
      const page = value && decodeRecord(key, KeyPageSchema, value);
      if (!page) damage.report(`The record ${key} is damaged, so some idempotency keys stay on the disk.`);
      const leftMs = page ? this.#leftMs(Number(page.atMs)) : 0;
      if (leftMs <= 0) return this.#forget(page ?? { digests: [] });
      clock.after(Math.min(Math.ceil(leftMs), LONGEST_REST_MS), () => {
        totals.save();
        this.#sweep();
      });
    });
  };

  #forget(page: Pick<KeyPage, "digests">): void {
    if (!this.ready(page.digests, () => this.#forget(page))) return;
    // A key that has been used again is on a later page too.
    for (const digest of page.digests) if (!this.originalOf(digest)) this.#uses.delete(digest);
    this.#context.committer.delete(keyPageKey(this.#head++));
    this.#count = this.#head === this.#tail ? 0 : this.#count - page.digests.length;
    this.#save();
    if (this.#head < this.#tail) this.#sweep();
  }

  #save(): void {
    const { committer, totals } = this.#context;
    totals.save();
    committer.put(KEYS_KEY, KeysRecordSchema, () => ({
      head: BigInt(this.#head),
      tail: BigInt(this.#tail),
      count: BigInt(this.#count),
    }));
  }
}
