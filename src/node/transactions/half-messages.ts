import { crc32 } from "node:zlib";
import { fromBinary } from "@bufbuild/protobuf";
import { HalfMessagesSchema } from "../../gen/hopmq/store/v1/records_pb.js";
import { decodeBlock } from "../../model/block.js";
import { encode } from "../../model/encode.js";
import { membersOf } from "../../model/transaction.js";
import { KiB, MiB } from "../../model/units.js";
import type { QueueContext } from "../../queues/context.js";
import { blockKey } from "../../store/keys.js";
import { writeGroup } from "./group.js";
import type { Group } from "./group.js";

/** Where the messages of a group are. */
export interface Stowage {
  readonly block: number;
  readonly blockBytes: number;
  readonly checksum: number;
}

export const DAMAGED = "damaged";

/** Whatever could refuse them was tried when they were prepared. */
const PROMISED = { caller: "cleared", promised: true } as const;

/** Twice what one client may have unanswered, so a commit that follows its prepare closely reads nothing. */
const CACHE_BYTES = 8 * MiB;

/** About what an opened group takes up beside its bytes: for itself, and for each message. */
const GROUP_OVERHEAD_BYTES = 2 * KiB;
const MESSAGE_OVERHEAD_BYTES = 256;

/** The messages of prepared transactions. Those of a group are one block, in no lane, until all of it is decided. */
export class HalfMessages {
  readonly #context: QueueContext;
  /** By block, oldest first. */
  readonly #cache = new Map<number, { group: Group | typeof DAMAGED; weight: number }>();
  #cachedBytes = 0;

  constructor(context: QueueContext) {
    this.#context = context;
  }

  add({ parts, members }: Group): Stowage {
    const bytes = encode(HalfMessagesSchema, {
      sender: parts[0]?.sender,
      passes: parts.map(({ pass = "" }) => pass),
      group: writeGroup({ parts, members }),
    });
    const stowage = {
      block: this.#context.blocks.keep(bytes),
      blockBytes: bytes.length,
      checksum: crc32(bytes),
    };
    this.#remember(stowage, { parts: parts.map((part) => ({ ...part, ...PROMISED })), members });
    return stowage;
  }

  /** If undefined, ask again from `wake`. */
  get(stowage: Stowage, wake: () => void): Group | typeof DAMAGED | undefined {
    const known = this.#cache.get(stowage.block);
    if (known) return known.group;
    this.#context.committer.read([blockKey(stowage.block)], ([value]) => {
      this.#remember(stowage, openHalfMessages(stowage, value) ?? DAMAGED);
      wake();
    });
    return undefined;
  }

  delete({ block, blockBytes }: Stowage): void {
    this.#context.blocks.discard(block, blockBytes);
    this.#forget(block);
  }

  #remember({ block, blockBytes }: Stowage, group: Group | typeof DAMAGED): void {
    const count = group === DAMAGED ? 0 : group.members.reduce((sum, { length }) => sum + length, 0);
    const weight = blockBytes + GROUP_OVERHEAD_BYTES + count * MESSAGE_OVERHEAD_BYTES;
    this.#forget(block);
    for (const oldest of this.#cache.keys()) {
      if (this.#cachedBytes + weight <= CACHE_BYTES) break;
      this.#forget(oldest);
    }
    this.#cache.set(block, { group, weight });
    this.#cachedBytes += weight;
  }

  #forget(block: number): void {
    this.#cachedBytes -= this.#cache.get(block)?.weight ?? 0;
    this.#cache.delete(block);
  }
}

/** Undefined if the block is missing or damaged. */
export function openHalfMessages({ checksum }: Stowage, value: Uint8Array | undefined): Group | undefined {
  if (!value || crc32(value) !== checksum) return undefined;
  const { sender, passes, group } = fromBinary(HalfMessagesSchema, value);
  if (!group) return undefined;
  const parts = group.parts.map(({ address, priority, block, checksum, report, ttlMs, delayMs }, index) => ({
    sender,
    address,
    priority,
    block,
    checksum,
    report,
    expiresAt: ttlMs === undefined ? undefined : Number(ttlMs),
    dueAt: delayMs === undefined ? undefined : Number(delayMs),
    messages: decodeBlock(block),
    request: false,
    pass: passes[index] || undefined,
    ...PROMISED,
  }));
  const counts = parts.map(({ messages }) => messages.bodies.length);
  return { parts, members: membersOf(group, counts) };
}
