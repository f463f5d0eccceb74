import { createHmac, timingSafeEqual } from "node:crypto";
import type { Caller } from "../access/caller.js";
import { INVITATION_MS, MAX_INVITATIONS } from "../access/limits.js";
import { SecretRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import { formatTarget } from "../model/bundle.js";
import type { Header, Invitation, Target } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import { randomToken } from "../model/random.js";
import type { Random } from "../model/random.js";
import type { QueueContext } from "../queues/context.js";
import { SECRET_KEY } from "../store/keys.js";

const PASS_LENGTH = 32;

/**
 * How an answer reaches a durable queue that its sender has no right to. The request brings a pass, which only the
 * node of that queue can make or check. The node that delivers the request keeps the pass for that consumer, and puts
 * it on the answer. So no node on the way has to remember the request.
 */
export class Invitations {
  readonly #context: QueueContext;
  readonly #random: Random;
  /** By consumer and queue, oldest first. */
  readonly #kept = new Map<string, { readonly pass: string; readonly until: number }>();
  #secret: string | undefined;

  constructor(context: QueueContext, random: Random, secret: string | undefined) {
    this.#context = context;
    this.#random = random;
    this.#secret = secret;
  }

  /** To a queue of this node. */
  issue(queue: string): Invitation {
    if (this.#secret === undefined) {
      const secret = (this.#secret = [1, 2, 3].map(() => randomToken(this.#random)).join(""));
      this.#context.committer.put(SECRET_KEY, SecretRecordSchema, () => ({ secret }));
    }
    return { queue, pass: passTo(queue, this.#secret) };
  }

  /** Why what has come with a pass may not enter a queue of this node, if it may not. */
  refusalOf({ pass }: Header, queue: string): HopmqError | undefined {
    if (!pass) return undefined;
    const [shown, right] = [Buffer.from(pass), Buffer.from(this.#secret ? passTo(queue, this.#secret) : "")];
    if (shown.length === right.length && timingSafeEqual(shown, right)) return undefined;
    return new HopmqError(
      "ACCESS_DENIED",
      `It claims to answer a request that ${this.#context.node} did not send, or sent before its store was wiped. ` +
        'If it is wanted, use "hopmq queue move".',
    );
  }

  /** The messages of `header` have been delivered to `consumer`. */
  keep(consumer: Caller, { invitation, origin }: Header): void {
    if (!invitation) return;
    const key = keyOf(consumer, { queue: invitation.queue, node: origin });
    this.#kept.delete(key);
    this.#kept.set(key, { pass: invitation.pass, until: this.#context.clock.now() + INVITATION_MS });
    const [oldest = ""] = this.#kept.keys();
    if (this.#kept.size > MAX_INVITATIONS) this.#kept.delete(oldest);
  }

  passOf(consumer: Caller, queue: Target): string | undefined {
    const kept = this.#kept.get(keyOf(consumer, queue));
    return kept && kept.until > this.#context.clock.now() ? kept.pass : undefined;
  }
}

function keyOf({ owner }: Caller, queue: Target): string {
  return `${owner} ${formatTarget(queue)}`;
}

function passTo(queue: string, secret: string): string {
  return createHmac("sha256", secret).update(queue).digest("hex").slice(0, PASS_LENGTH);
}
