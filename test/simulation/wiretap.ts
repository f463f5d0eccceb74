import { crc32 } from "node:zlib";
import { fromBinary } from "@bufbuild/protobuf";
import type { BundleHeader, Void } from "../../src/gen/hopmq/v1/bundle_pb.js";
import { FrameSchema, LinkService } from "../../src/gen/hopmq/v1/link_pb.js";
import type { Item } from "../../src/gen/hopmq/v1/recovery_pb.js";
import { unpackCargo } from "../../src/link/frames.js";
import { messageId, readHeader } from "../../src/model/bundle.js";
import { DEAD_LETTERED, flowName, flowOf } from "../../src/model/flow.js";
import { MAX_HOPS } from "../../src/model/limits.js";
import type { Sighting } from "../../src/testing/memory-network.js";
import type { World } from "./world.js";

/** A message set out over a link, whether or not it got across. */
export interface Crossing {
  readonly from: string;
  readonly to: string;
  readonly atMs: number;
  /** The nodes that this copy was for. */
  readonly nodes: readonly string[];
  /** Set if it went in a file. */
  readonly trip?: Trip;
}

/** The carrying of one file. An import that fails may still have taken a part. */
export interface Trip {
  hasFailed: boolean;
}

/** Sees every frame of a world. Decoding is dear, so it waits until somebody asks. */
export class Wiretap {
  /** A checksum of every frame, and of when and where it was sent. */
  digest = 0;
  readonly #unread: (Sighting & { atMs: number })[] = [];
  readonly #crossings = new Map<string, Crossing[]>();
  readonly #numbers = new Map<string, { flow: string; number: number }>();
  readonly #spentVoids = new Map<string, Set<string>>();

  constructor({ network, clock }: World) {
    network.inspect = (sighting) => {
      const { from, to, frame, method } = sighting;
      const atMs = clock.now();
      this.digest = crc32(`${atMs} ${from} ${to} ${crc32(frame)}`, this.digest);
      if (method === LinkService.method.session) this.#unread.push({ ...sighting, atMs });
      return undefined;
    };
  }

  crossingsOf(id: string): readonly Crossing[] {
    this.#read();
    return this.#crossings.get(id) ?? [];
  }

  /** The name of the flow in which a message set out for a node, and its number there. */
  numberOf(id: string, node: string): { flow: string; number: number } | undefined {
    this.#read();
    return this.#numbers.get(`${id} ${node}`);
  }

  /** How many messages for `NAME@NODE` were named by a void that met the hop limit. */
  voidsLostTo(queue: string): number {
    this.#read();
    return this.#spentVoids.get(queue)?.size ?? 0;
  }

  /** Whether any void or notice met the hop limit. */
  get hasLostVoids(): boolean {
    this.#read();
    return this.#spentVoids.size > 0;
  }

  /** A file crosses a link too. */
  noteCarried(from: string, to: string, atMs: number, items: readonly Item[]): Trip {
    this.#read();
    const trip = { hasFailed: false };
    for (const item of items) this.#note({ from, to, atMs, trip }, item.bundle?.header, item.void);
    return trip;
  }

  #read(): void {
    for (const { from, to, atMs, frame } of this.#unread.splice(0)) {
      for (const parcel of unpackCargo(fromBinary(FrameSchema, frame)) ?? [])
        this.#note({ from, to, atMs }, parcel.header, parcel.void);
    }
  }

  #note(way: Omit<Crossing, "nodes">, header: BundleHeader | undefined, voided: Void | undefined): void {
    if (voided && voided.node !== way.to && voided.hops + 1 >= MAX_HOPS) this.#noteSpent(voided);
    if (!header) return;
    const read = readHeader(header);
    const { origin, run, firstId, count, legs } = read;
    const nodes = legs.map(({ node }) => node);
    for (let offset = 0; offset < count; offset++) {
      const crossed = messageId(origin, run, firstId + offset);
      for (const leg of legs)
        this.#numbers.set(`${crossed} ${leg.node}`, {
          flow: flowName(flowOf(read, leg)),
          number: leg.first + offset,
        });
      this.#crossings.set(crossed, [...(this.#crossings.get(crossed) ?? []), { ...way, nodes }]);
    }
  }

  #noteSpent({ queue, node, origin, run, priority, numbers, reason }: Void): void {
    const spent = this.#spentVoids.get(`${queue}@${node}`) ?? new Set();
    this.#spentVoids.set(`${queue}@${node}`, spent);
    if (reason === DEAD_LETTERED) return;
    for (const { start, end } of numbers) {
      for (let number = start; number < end; number++) spent.add(`${origin} ${run} ${priority} ${number}`);
    }
  }
}
