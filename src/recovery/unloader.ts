import type { CarriedBundle, Item } from "../gen/hopmq/v1/recovery_pb.js";
import { readCargoHeader, readCargoVoid } from "../link/read-cargo.js";
import { formatTarget, isIntact } from "../model/bundle.js";
import type { Bundle, Header } from "../model/bundle.js";
import { demand, HopmqError, toErrorCode } from "../model/errors.js";
import { laneName } from "../model/flow.js";
import type { Void } from "../model/flow.js";
import { isSameBody } from "../model/large-body.js";
import type { LargeBody } from "../model/large-body.js";
import { MAX_REASON_LENGTH } from "../model/limits.js";
import { FAN_OUT } from "../model/names.js";
import type { Run } from "../node/run.js";
import { CLIENT } from "../store/staging.js";
import type { Staged } from "../store/staging.js";
import { IMPORT_PATIENCE_MS } from "./limits.js";
import { Receipt } from "./receipt.js";

/** Where a file comes from, and what follows from that. */
export interface Source {
  /** By the run's clock, when the file's times to live and delays count from. */
  readonly madeAt: number;
  /** How many of its bundles, from the first, an earlier import has taken. */
  readonly known: number;
  /** Called in the commit of a bundle or later, while all up to that one have been taken. */
  progressed(bundles: number): void;
  /** The bundle as a link would have brought it, or why a link would have refused it. */
  admit(bundle: Bundle): Bundle | HopmqError;
  admitVoid(cargo: Void): boolean;
}

export interface Unloaded {
  readonly taken: number;
  readonly known: number;
  readonly left: number;
  readonly reason: HopmqError | undefined;
}

/** A bundle, and what is to become of it once any large body has come. */
interface Incoming extends Bundle {
  readonly deadLetter: HopmqError | undefined;
  readonly fate: "taken" | "known" | HopmqError;
  staged?: Staged | undefined;
  arrivedBytes: number;
}

const REVIEW_MS = 50;

/** Does for a file what a link's receiver does for a session: checks each bundle, and hands it to the intake. */
export class Unloader {
  readonly receipt = new Receipt();
  readonly #run: Run;
  readonly #source: Source;
  readonly #counts = { taken: 0, known: 0, left: 0 };
  /** Lanes of which a bundle has been left. The later ones must not pass it. */
  readonly #heldLanes = new Map<string, HopmqError>();
  #reason: HopmqError | undefined;
  #bundles = 0;
  /** The bundle whose large body is coming. */
  #hauled: Incoming | undefined;

  constructor(run: Run, source: Source) {
    this.#run = run;
    this.#source = source;
  }

  /** Resolves once all that it has taken is on disk. */
  async unload(items: AsyncIterable<Item>): Promise<Unloaded> {
    try {
      for await (const item of items) {
        if (this.#hauled) await this.#haul(this.#hauled, item);
        else if (item.bundle) await this.#begin(item.bundle);
        else if (item.void) await this.#takeVoid(readCargoVoid(item.void));
        else demand(item.end !== undefined, "a file has something that is neither a bundle nor a void");
      }
    } finally {
      this.#letGo(this.#hauled);
    }
    await this.#run.context.committer.committed();
    return { ...this.#counts, reason: this.#reason };
  }

  async #takeVoid(cargo: Void): Promise<void> {
    if (!this.#source.admitVoid(cargo)) return;
    this.#run.takeIn(cargo, () => {});
    await this.#inTurn(() => {});
  }

  async #begin({ header: wire, block, deadLetter }: CarriedBundle): Promise<void> {
    const carried = { header: readCargoHeader(wire, this.#source.madeAt), block };
    demand(isIntact(carried), "a bundle does not match its checksum");
    const admitted = this.#source.admit(carried);
    const isKnown = this.#bundles++ < this.#source.known;
    const incoming: Incoming = {
      ...(admitted instanceof HopmqError ? carried : admitted),
      deadLetter:
        deadLetter &&
        new HopmqError(toErrorCode(deadLetter.code), deadLetter.message.slice(0, MAX_REASON_LENGTH)),
      fate: await this.#fateOf(admitted, isKnown),
      arrivedBytes: 0,
    };
    const { large } = incoming.header;
    if (!large) return this.#finish(incoming);
    if (incoming.fate === "taken") incoming.staged = this.#stage(large);
    this.#hauled = incoming;
  }

  async #fateOf(admitted: Bundle | HopmqError, isKnown: boolean): Promise<Incoming["fate"]> {
    if (admitted instanceof HopmqError) return admitted;
    return isKnown ? "known" : this.#awaitRoom(admitted.header);
  }

  #stage({ digest, chunkBytes, bytes }: LargeBody): Staged {
    const { context, space, plan } = this.#run;
    // Like a client's upload, it is swept soon after a crash.
    const staged = context.staging.begin(CLIENT, digest, chunkBytes);
    if (!staged)
      throw new HopmqError("LIMIT_REACHED", `${plan.node} is taking in too many large messages. Try again.`);
    context.staging.claim(staged, { reservedBytes: bytes });
    space.review();
    return staged;
  }

  async #haul(incoming: Incoming, { chunk, abandoned }: Item): Promise<void> {
    if (abandoned) return this.#letGo(incoming);
    const { staged, header } = incoming;
    const { large } = header;
    demand(
      large !== undefined && chunk.length === Math.min(large.chunkBytes, large.bytes - incoming.arrivedBytes),
      "a large body lacks a chunk",
    );
    incoming.arrivedBytes += chunk.length;
    if (staged) await this.#inTurn(() => this.#run.context.staging.append(staged, chunk, true));
    if (incoming.arrivedBytes < header.bodyBytes) return;
    demand(!staged || isSameBody(staged.body, large), "a body does not match its digest");
    this.#hauled = undefined;
    await this.#finish(incoming);
  }

  #letGo(incoming: Incoming | undefined): void {
    const { scope, context } = this.#run;
    if (this.#hauled === incoming) this.#hauled = undefined;
    scope.guard(() => incoming?.staged && context.staging.release(incoming.staged));
  }

  async #finish(incoming: Incoming): Promise<void> {
    const { header, block, fate, staged, deadLetter } = incoming;
    if (fate instanceof HopmqError) {
      this.#counts.left += header.count;
      this.#reason ??= fate;
      return;
    }
    this.#counts[fate] += header.count;
    this.receipt.add(header);
    if (fate === "known") return;
    const ours = { header: staged ? { ...header, large: staged.body } : header, block };
    this.#run.takeIn(ours, () => this.#letGo(incoming), deadLetter);
    await this.#inTurn(() => {
      if (!this.#reason) this.#source.progressed(this.#bundles);
    });
  }

  /** A consumer or a link may be making room. Once one lane has waited in vain, the others do not. */
  async #awaitRoom(header: Header): Promise<"taken" | HopmqError> {
    const { clock } = this.#run.scope;
    const lanes = header.legs.map((leg) => (leg.queue === FAN_OUT ? FAN_OUT : formatTarget(leg)));
    const names = [...new Set(lanes)].map((lane) => `${lane}/${header.priority}`);
    const until = clock.now() + (this.#heldLanes.size === 0 ? IMPORT_PATIENCE_MS : 0);
    let obstacle = names.map((name) => this.#heldLanes.get(name)).find(Boolean) ?? this.#obstacleTo(header);
    while (obstacle?.retryable && clock.now() < until) {
      await new Promise<void>((resolve) => clock.after(REVIEW_MS, resolve));
      obstacle = this.#obstacleTo(header);
    }
    if (obstacle?.retryable) for (const name of names) this.#heldLanes.set(name, obstacle);
    return obstacle ?? "taken";
  }

  /** What would hold a neighbour back: no credit, no grant for a large body, or a pause. */
  #obstacleTo({ legs, priority, large }: Header): HopmqError | undefined {
    const { space, context } = this.#run;
    const refusal = large && space.neverFits(large.bytes);
    if (refusal) return refusal;
    if (space.allowance.creditBytes === 0 || (large && large.bytes > space.roomForSends))
      return space.refusal();
    for (const leg of legs) {
      const reason =
        context.pauses.reasonOf(laneName(leg, priority)) ?? context.pauses.reasonOf(formatTarget(leg));
      if (reason !== undefined)
        return new HopmqError("QUEUE_FULL", `${formatTarget(leg)} is paused: ${reason}.`);
    }
    return undefined;
  }

  /** Does `task` in the intake, after all that has been handed to it. */
  #inTurn(task: () => void): Promise<void> {
    return new Promise((resolve) =>
      this.#run.do(() => {
        task();
        resolve();
        return true;
      }),
    );
  }
}
