import type { MessageInitShape } from "@bufbuild/protobuf";
import type { GrantSchema, Haul as WireHaul } from "../gen/hopmq/v1/link_pb.js";
import type { Cancel } from "../model/clock.js";
import { demand, HopmqError } from "../model/errors.js";
import { isSameBody, readLargeBody, readPiece } from "../model/large-body.js";
import type { LargeBody } from "../model/large-body.js";
import { ABANDONED_MS, MAX_HAULS, MAX_PRIORITY } from "../model/limits.js";
import { formatSize } from "../model/units.js";
import { writeFailure } from "../model/wire.js";
import { gatheredBytes } from "../store/staging.js";
import type { Staged } from "../store/staging.js";
import type { LinkHost } from "./host.js";

type Grant = MessageInitShape<typeof GrantSchema>;

interface Haul {
  readonly id: bigint;
  /** As the neighbour has it. */
  readonly body: LargeBody;
  /** Once there is room for it. */
  staged?: Staged;
  warned?: boolean;
}

/** How often a body that has to wait for room is looked at. */
const REVIEW_MS = 1000;

/** The neighbour no longer counts a haul once its message has set out, and one of each priority may be on its way. */
const MAX_OPEN_HAULS = MAX_HAULS + MAX_PRIORITY + 1;

/** Gathers the large bodies that a neighbour sends ahead of their messages. One is begun only if all of it fits. */
export class IncomingBodies {
  readonly #host: LinkHost;
  readonly #neighbour: string;
  readonly #blockedBytes: () => number;
  readonly #wake: () => void;
  readonly #hauls = new Map<bigint, Haul>();
  readonly #grants: Grant[] = [];
  readonly #cancelSweep: Cancel;
  #cancelReview: Cancel | undefined;

  /** `blockedBytes` is how much waits here because that neighbour has no room either. */
  constructor(host: LinkHost, neighbour: string, blockedBytes: () => number, wake: () => void) {
    this.#host = host;
    this.#neighbour = neighbour;
    this.#blockedBytes = blockedBytes;
    this.#wake = wake;
    this.#cancelSweep = host.scope.clock.after(ABANDONED_MS, () => host.staging.sweep(neighbour));
  }

  receive({ id, ask, piece, withdrawn }: WireHaul): void {
    if (ask) this.#consider(id, readLargeBody(ask));
    const haul = this.#hauls.get(id);
    if (piece) this.#append(haul, readPiece(piece));
    if (withdrawn && haul) this.#drop(haul);
  }

  /** What the neighbour has not yet been told. */
  takeGrants(): Grant[] {
    return this.#grants.splice(0);
  }

  /** The body of a message that has now come. It stays staged until the caller releases it. */
  collect(body: LargeBody): Staged {
    const hauls = [...this.#hauls.values()];
    const haul = hauls.find(
      ({ body: { id }, staged }) => id === body.id && staged && isSameBody(staged.body, body),
    );
    demand(haul?.staged !== undefined, "a large message has come without its body");
    this.#hauls.delete(haul.id);
    return haul.staged;
  }

  stop(): void {
    this.#cancelSweep();
    this.#cancelReview?.();
    for (const { staged } of this.#hauls.values()) if (staged) this.#host.staging.claim(staged, undefined);
  }

  #consider(id: bigint, body: LargeBody): void {
    demand(!this.#hauls.has(id) && this.#hauls.size < MAX_OPEN_HAULS, "a haul is repeated, or one too many");
    demand(body.bytes > 0, "a large body is empty");
    const haul = { id, body };
    this.#hauls.set(id, haul);
    this.#admit(haul);
  }

  #admit(haul: Haul): void {
    const { staging, room } = this.#host;
    const { id, body } = haul;
    const refusal = room.neverFits(body.bytes);
    if (refusal) return this.#refuse(haul, refusal);
    const begun = staging
      .find(this.#neighbour, body.digest)
      .find((staged) => !staged.claim && isBeginningOf(staged, body));
    const restBytes = body.bytes - (begun?.body.bytes ?? 0);
    const fits = restBytes <= room.roomForSends;
    // Two full nodes would otherwise each wait for the other to take something first.
    const onLoan = !fits && !staging.hasLoan && room.mayBorrow(restBytes, this.#blockedBytes());
    const staged =
      (fits || onLoan) && (begun ?? staging.begin(this.#neighbour, body.digest, body.chunkBytes));
    if (!staged) return this.#wait(haul, begun);
    staging.claim(staged, { reservedBytes: body.bytes, onLoan });
    room.review();
    haul.staged = staged;
    if (restBytes === 0) this.#verify(haul, staged);
    else this.#grant({ haul: id, offset: BigInt(gatheredBytes(staged)) });
  }

  #wait(haul: Haul, begun: Staged | undefined): void {
    const { staging, scope, log, plan } = this.#host;
    // What waits for a source that has gone must not keep out what is here to be sent.
    if (!staging.evict(begun) && !haul.warned) {
      haul.warned = true;
      log.warn(
        { code: "DISK_FULL", peer: this.#neighbour },
        `A message of ${formatSize(haul.body.bytes)} waits at ${this.#neighbour} until ${plan.node} has room for ` +
          "all of it. Let its queues drain, or give it more disk.",
      );
    }
    this.#cancelReview ??= scope.clock.after(REVIEW_MS, () => {
      this.#cancelReview = undefined;
      for (const each of this.#hauls.values()) if (!each.staged) this.#admit(each);
    });
  }

  #append(haul: Haul | undefined, piece: Uint8Array): void {
    demand(haul?.staged !== undefined, "a piece belongs to no body that was granted");
    const { staged, body } = haul;
    const end = gatheredBytes(staged) + piece.length;
    demand(
      end <= Math.min(body.bytes, staged.body.bytes + body.chunkBytes),
      "a piece reaches beyond its chunk",
    );
    this.#host.staging.append(staged, piece, end === body.bytes);
    this.#host.room.review();
    if (end === body.bytes) this.#verify(haul, staged);
  }

  #verify(haul: Haul, staged: Staged): void {
    if (isSameBody(staged.body, haul.body)) return this.#grant({ haul: haul.id, whole: true });
    const fault = `The body that ${this.#host.plan.node} was sent does not match its digest`;
    this.#refuse(
      haul,
      new HopmqError("STORE_DAMAGED", `${fault}. Check the memory and disks of both nodes.`),
    );
  }

  #refuse(haul: Haul, refusal: HopmqError): void {
    this.#drop(haul);
    this.#grant({ haul: haul.id, refusal: writeFailure(refusal) });
  }

  #drop({ id, staged }: Haul): void {
    this.#hauls.delete(id);
    if (staged) this.#host.staging.release(staged);
  }

  /** It promises nothing, so it need not wait for the disk: only the acknowledgement of the message does. */
  #grant(grant: Grant): void {
    this.#grants.push(grant);
    this.#wake();
  }
}

/** A digest is only the neighbour's word for what a body is. */
function isBeginningOf(staged: Staged, whole: LargeBody): boolean {
  const { bytes, chunkBytes } = staged.body;
  const isOpen = bytes % chunkBytes === 0 && gatheredBytes(staged) < whole.bytes;
  return chunkBytes === whole.chunkBytes && (isOpen || bytes === whole.bytes);
}
