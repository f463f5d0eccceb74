import { ErrandAnswerSchema, ErrandRequestSchema } from "../../gen/hopmq/v1/errand_pb.js";
import type { ErrandAnswer } from "../../gen/hopmq/v1/errand_pb.js";
import type { Cancel } from "../../model/clock.js";
import { decode } from "../../model/decode.js";
import { encode } from "../../model/encode.js";
import type { CallWord, Part, Setback } from "../../model/errand.js";
import { HopmqError, toHopmqError } from "../../model/errors.js";
import { MAX_ERRAND_BYTES, MAX_ERRANDS } from "../../model/limits.js";
import { randomToken } from "../../model/random.js";
import type { Signal } from "../../model/signal.js";
import { formatDuration, formatSize } from "../../model/units.js";
import { readFailure, writeFailure } from "../../model/wire.js";
import { noRoute } from "../../routing/plan.js";
import type { LinkHost } from "../host.js";
import type { Links } from "../links.js";
import type { Courier } from "./signals.js";
import { Transfers } from "./transfers.js";
import type { Transfer } from "./transfers.js";

/** A call that one node makes at another. errand.proto describes it. */
export interface Errand {
  readonly method: string;
  readonly request: Uint8Array;
  readonly client: string;
}

/** Carries out an errand that the node `from` has sent. */
export type ErrandHandler = (from: string, errand: Errand) => Promise<Uint8Array>;

/** A node cannot be reached because a link on the way is down. */
export class CutOff extends HopmqError {
  /** `from` is the end that can be reached. */
  readonly link: { readonly from: string; readonly to: string };
  readonly explanation: string;

  constructor(node: string, link: CutOff["link"], explanation: string) {
    super("UNREACHABLE", `${node} cannot be reached. ${explanation}`);
    this.link = link;
    this.explanation = explanation;
  }
}

type ErrandHost = Pick<LinkHost, "plan" | "scope" | "random" | "signals">;

interface Pending {
  readonly node: string;
  /** Begins the wait anew. */
  wait(): void;
  end(outcome: Uint8Array | HopmqError): void;
}

/** Calls between nodes, over the links. None waits for a link that is down, and none is carried out twice. */
export class Errands implements Courier {
  readonly #host: ErrandHost;
  readonly #links: Links;
  readonly #handler: ErrandHandler;
  readonly #transfers: Transfers;
  /** By id. */
  readonly #pending = new Map<string, Pending>();

  constructor(host: ErrandHost, links: Links, handler: ErrandHandler) {
    this.#host = host;
    this.#links = links;
    this.#handler = handler;
    this.#transfers = new Transfers(host.signals, host.scope.clock, {
      moved: (transfer) => this.#pendingOf(transfer)?.wait(),
      arrived: (transfer, bytes) =>
        transfer.ofAnswer
          ? this.#pendingOf(transfer)?.end(readAnswer(bytes))
          : this.#carryOut(transfer, bytes),
    });
    host.signals.courier = this;
    host.scope.onEnd(({ message }) => {
      for (const pending of this.#pending.values()) pending.end(new HopmqError("UNREACHABLE", message));
    });
  }

  /** Rejects with the other node's refusal, UNREACHABLE if a link on the way is down, or TIMEOUT after `waitMs` of silence. */
  send(node: string, errand: Errand, waitMs: number): Promise<Uint8Array> {
    const { plan, scope, random } = this.#host;
    return new Promise((resolve, reject) => {
      if (scope.ended) throw new HopmqError("UNREACHABLE", scope.ended.message);
      if (!plan.routes.has(node)) throw noRoute(plan, node);
      if (this.#pending.size === MAX_ERRANDS) throw this.#busy();
      const transfer = { peer: node, id: randomToken(random), ofAnswer: false };
      let cancel: Cancel | undefined;
      const pending: Pending = {
        node,
        wait() {
          cancel?.();
          cancel = scope.clock.after(waitMs, () => pending.end(silent(node, waitMs)));
        },
        end: (outcome) => {
          cancel?.();
          this.#pending.delete(transfer.id);
          this.#transfers.withdraw(transfer);
          if (outcome instanceof HopmqError) reject(outcome);
          else resolve(outcome);
        },
      };
      this.#pending.set(transfer.id, pending);
      pending.wait();
      const refusal = this.#transfer(transfer, encode(ErrandRequestSchema, errand));
      if (refusal) pending.end(refusal);
    });
  }

  hear({ from, word }: Signal<CallWord>): void {
    if (word.kind === "setback") return this.#setBack(from, word);
    const isUnasked = word.kind === "part" && word.ofAnswer && this.#pending.get(word.id)?.node !== from;
    if (!isUnasked) this.#transfers.hear(from, word);
  }

  stranded({ from, word }: Signal<Part>, obstacle: string | HopmqError): void {
    if (word.ofAnswer || word.offset > 0) return;
    const [neighbour, failure] =
      typeof obstacle === "string" ? [obstacle, this.#linkIsDown(obstacle)] : ["", obstacle];
    this.#host.signals.send(from, { kind: "setback", id: word.id, failure, neighbour });
  }

  #setBack(from: string, { id, failure, neighbour }: Setback): void {
    // It may come from any node on the way. Only those have seen the id.
    const pending = this.#pending.get(id);
    pending?.end(
      neighbour === "" ? failure : new CutOff(pending.node, { from, to: neighbour }, failure.message),
    );
  }

  #linkIsDown(neighbour: string): HopmqError {
    const { sinceMs = 0, reason = "" } = this.#links.get(neighbour)?.report ?? {};
    const link = `The link from ${this.#host.plan.node} to ${neighbour}`;
    return new HopmqError(
      "UNREACHABLE",
      `${link} has been down for ${formatDuration(sinceMs)}. ${reason}`.trimEnd(),
    );
  }

  #carryOut({ peer, id }: Transfer, bytes: Uint8Array): void {
    const transfer = { peer, id, ofAnswer: true };
    const work = async (): Promise<Uint8Array> => this.#handler(peer, decode(ErrandRequestSchema, bytes));
    const answered = work().then((response) => encode(ErrandAnswerSchema, { response }), writeRefusal);
    this.#host.scope.follow(answered, (answer) => {
      const refusal = this.#transfer(transfer, answer);
      if (refusal) this.#transfer(transfer, writeRefusal(refusal));
    });
  }

  #transfer(transfer: Transfer, bytes: Uint8Array): HopmqError | undefined {
    if (bytes.length <= MAX_ERRAND_BYTES)
      return this.#transfers.send(transfer, bytes) ? undefined : this.#busy();
    const cause = `The links carry a call or an answer of up to ${formatSize(MAX_ERRAND_BYTES)}`;
    return new HopmqError("TOO_LARGE", `${cause}. Connect to the node itself.`);
  }

  #pendingOf({ peer, id }: Transfer): Pending | undefined {
    const pending = this.#pending.get(id);
    return pending?.node === peer ? pending : undefined;
  }

  #busy(): HopmqError {
    const cause = `${this.#host.plan.node} has too many calls to and from other nodes under way`;
    return new HopmqError("LIMIT_REACHED", `${cause}. Try again in a moment.`);
  }
}

function readAnswer(bytes: Uint8Array): Uint8Array | HopmqError {
  let answer: ErrandAnswer;
  try {
    answer = decode(ErrandAnswerSchema, bytes);
  } catch (error) {
    return toHopmqError(error, "PROTOCOL_ERROR");
  }
  return answer.failure ? readFailure(answer.failure) : answer.response;
}

function writeRefusal(error: unknown): Uint8Array {
  return encode(ErrandAnswerSchema, { failure: writeFailure(toHopmqError(error)) });
}

function silent(node: string, waitMs: number): HopmqError {
  const cause = `${node} did not answer over the links within ${formatDuration(waitMs)}`;
  return new HopmqError("TIMEOUT", `${cause}. If it was asked to change something, it may have done so.`);
}
