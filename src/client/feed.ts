import { isDeepStrictEqual } from "node:util";
import { MessagingService } from "../gen/hopmq/v1/messaging_pb.js";
import type { ReceiveRequestSchema, ReceiveResponseSchema } from "../gen/hopmq/v1/messaging_pb.js";
import type { Terms } from "../model/binding.js";
import { coalesce } from "../model/clock.js";
import type { Cancel, Clock } from "../model/clock.js";
import { demand, HopmqError } from "../model/errors.js";
import { MAX_PREFETCH } from "../model/limits.js";
import { isBoundAddress } from "../model/names.js";
import { Deferred } from "./deferred.js";
import { Holdings, WINDOW_BYTES } from "./holdings.js";
import { Line } from "./line.js";
import type { Nodes } from "./line.js";
import type { Message } from "./message.js";

/** How long the node may take to confirm the end. Without its word, the worst is a repeated delivery. */
const FINISH_MS = 10_000;

/** How long being ready waits for other nodes to learn of a service or a name. Some of them may be away for days. */
const LEARNING_MS = 1000;

type FeedSource = ({ queue: string; where?: string } & Terms) | { watch: { pattern: string; where: string } };

/** Whoever takes a feed's messages. */
export interface Reader {
  readonly prefetch: number;
  /** How many more messages it will take. */
  readonly wanted: number;
  /** There may be messages to take. */
  wake(): void;
  /** The feed has ended: refused by the node, or closed if there is no `error`. */
  ended(error?: HopmqError): void;
}

/**
 * The messages of one queue, through any number of reconnections. It outlives its reader for as long as
 * the application holds a message, because a message can be acknowledged only on the stream that brought it.
 */
export class Feed {
  /** The one that it last reached. */
  node = "";
  readonly #source: FeedSource;
  readonly #clock: Clock;
  readonly #line: Line<typeof ReceiveRequestSchema, typeof ReceiveResponseSchema>;
  readonly #flushSoon: () => void;
  readonly #opened = new Deferred();
  readonly #learned = new Deferred();
  readonly #ended = new Deferred();
  #state: "open" | "finishing" | "ended" = "open";
  #cancelDeadline: Cancel = () => {};
  #reader: Reader | undefined;
  #prefetch = 0;
  #claim = 0;
  /** The temporary queue of a watch. */
  #watched = "";
  /** While no stream is open, what waits for the next. */
  #reopened: Deferred | undefined;
  /** While a stream is open. */
  #holdings: Holdings | undefined;

  constructor(nodes: Nodes, source: FeedSource) {
    this.#source = source;
    this.#clock = nodes.clock;
    this.#flushSoon = coalesce(nodes.clock, () => this.#flush());
    this.#line = new Line(nodes, MessagingService.method.receive, {
      opening: (heartbeatMs) => ({
        open: {
          ...("watch" in source ? { watch: { ...source.watch, queue: this.#watched } } : source),
          claim: this.#claim,
          heartbeatMs,
          windowBytes: WINDOW_BYTES,
        },
      }),
      opened: ({ opened }) => {
        demand(opened !== undefined, "the first response does not confirm the consumer");
        this.node = opened.node;
        this.#claim = opened.claim;
        this.#watched = opened.queue;
        this.#holdings = new Holdings(this.#line.nodes, opened, this.#flushSoon);
        this.#flush();
        this.#opened.resolve();
        this.#reopened?.resolve();
        this.#reopened = undefined;
      },
      response: (response) => {
        if (response.learned) this.#learned.resolve();
        this.#holdings?.receive(response);
        this.#reader?.wake();
      },
      lost: (reason, final) => this.#lost(reason, final),
    });
  }

  /** Whether a reader that asks for this `source` may carry on where the last one left. */
  isVacantFor(source: FeedSource): boolean {
    return this.#state === "open" && this.#reader === undefined && isDeepStrictEqual(source, this.#source);
  }

  /** Resolves once the node has first confirmed it, or it is closed. Rejects if the node refuses it. */
  get opened(): Promise<void> {
    return this.#opened.promise;
  }

  /** Like `opened`, but while the node is away it waits for it to be back. */
  async connected(): Promise<void> {
    await this.opened;
    if (!this.#holdings) await Promise.race([(this.#reopened ??= new Deferred()).promise, this.ended]);
  }

  /** Like `opened`. For a service or a name, it also gives the other nodes a moment to learn of it. */
  async ready(): Promise<void> {
    await this.opened;
    if ("watch" in this.#source || !isBoundAddress(this.#source.queue.split("@")[0] ?? "")) return;
    const cancel = this.#clock.after(LEARNING_MS, this.#learned.resolve);
    await Promise.race([this.#learned.promise, this.ended]);
    cancel();
  }

  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  attach(reader: Reader): void {
    this.#reader = reader;
    // What an earlier reader still holds must not use up this one's prefetch.
    this.#prefetch = Math.min(reader.prefetch + (this.#holdings?.held ?? 0), MAX_PREFETCH);
    this.#line.start();
    this.#flushSoon();
  }

  take(): Message | undefined {
    return this.#holdings?.take();
  }

  detach(): void {
    this.#reader = undefined;
    this.#flush();
  }

  /** Resolves when the node has recorded the verdicts so far and, if nothing is held, taken back the rest. */
  async settled(): Promise<void> {
    this.#flush();
    await (this.#state === "open" ? this.#holdings?.latest?.catch(() => {}) : this.ended);
  }

  /** Sends the last verdicts and gives back everything else, held or not. */
  close(): Promise<void> {
    if (this.#state !== "open") return this.ended;
    const holdings = this.#holdings;
    this.#state = "finishing";
    this.#dismissReader();
    if (holdings === undefined) {
      this.#end();
    } else {
      const requests = holdings.nextRequests(0, 0);
      const last = { ...requests.pop(), finish: { firstUnseen: BigInt(holdings.seen) } };
      for (const request of [...requests, last]) this.#line.send(request);
      this.#cancelDeadline = this.#clock.after(FINISH_MS, () => {
        this.#lost(new HopmqError("UNREACHABLE", "The node did not answer."), false);
      });
    }
    return this.ended;
  }

  #flush(): void {
    if (this.#state !== "open") return;
    if (this.#reader === undefined && !this.#holdings?.held) return void this.close();
    for (const request of this.#holdings?.nextRequests(this.#prefetch, this.#reader?.wanted ?? 0) ?? [])
      this.#line.send(request);
  }

  #lost(reason: HopmqError, final: boolean): void {
    const finishing = this.#state === "finishing";
    const unsent = finishing
      ? new HopmqError("CLOSED", "The client was closed first, so the message will be delivered again.")
      : new HopmqError(
          "UNREACHABLE",
          `The message will be delivered again: its connection is gone. ${reason.message}`,
        );
    const inDoubt = new HopmqError(
      "OUTCOME_UNKNOWN",
      `The node did not confirm this, so the message may be delivered again. ${reason.message}`,
    );
    // The node ends a finished stream only when all that it was asked is on disk.
    this.#holdings?.end(unsent, finishing && reason.code === "CLOSED" ? undefined : inDoubt);
    this.#holdings = undefined;
    if (final) this.#opened.reject(reason);
    if (final || this.#reader === undefined) this.#end();
    if (final) this.#dismissReader(reason);
  }

  #dismissReader(error?: HopmqError): void {
    const reader = this.#reader;
    this.#reader = undefined;
    reader?.ended(error);
  }

  #end(): void {
    this.#state = "ended";
    this.#cancelDeadline();
    this.#line.stop();
    this.#opened.resolve();
    this.#ended.resolve();
  }
}
