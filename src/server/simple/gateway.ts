import { ownerOf } from "../../access/caller.js";
import { badArgument, checkDelay } from "../../client/arguments.js";
import type { Client } from "../../client/client.js";
import { Deferred } from "../../client/deferred.js";
import type { Sent } from "../../client/draft.js";
import type { SendOptions } from "../../client/label.js";
import type { Message } from "../../client/message.js";
import type { RequestOptions } from "../../client/requester.js";
import type { HalfMessage, PrepareOptions } from "../../client/transactions.js";
import { parseQueueReference } from "../../model/address.js";
import { HopmqError } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import { isBoundAddress, isReplyQueue } from "../../model/names.js";
import { Scope } from "../../model/scope.js";
import { withCommas } from "../../model/text.js";
import type { Decision } from "../../model/transaction.js";
import { formatDuration } from "../../model/units.js";
import { nameHere } from "../../node/manage-queues.js";
import type { Node } from "../../node/node.js";
import type { Visit } from "../rule.js";
import { Agents, nodesFor } from "./agents.js";
import type { AgentParts } from "./agents.js";
import { MAX_OPEN_REQUESTS, MAX_WAIT_MS } from "./limits.js";
import { Receipts } from "./receipts.js";
import type { Lent, Verdict } from "./receipts.js";

/** However short its wait, a receive allows this long to fetch a message that is there already. */
const FETCH_MS = 1000;

/** How long a node that is stopping goes on with the calls that are under way. */
const DRAIN_MS = 1000;

export interface ReceiveTerms {
  /** "30s", or milliseconds. Default: 0. */
  readonly wait?: string | number | undefined;
  readonly where?: string | undefined;
  readonly signal: AbortSignal;
}

interface GatewayParts extends AgentParts {
  readonly log: Log;
}

/** What ends together. It outlasts the node's runs, so a send that is in doubt when one ends is settled by the next. */
interface Shift {
  readonly scope: Scope;
  readonly parts: AgentParts;
  readonly agents: Agents;
  readonly receipts: Receipts;
}

/**
 * Messaging for callers that make one call at a time, by whatever protocol. It is the library, run inside the node
 * in each caller's name, so the node's doors judge and answer it like any other client.
 */
export class Gateway {
  readonly #node: Node;
  #shift: Shift;
  #calls = 0;
  #requests = 0;
  #drained: Deferred | undefined;

  constructor(node: Node, parts: GatewayParts) {
    this.#node = node;
    this.#shift = this.#beginShift(parts);
  }

  send(visit: Visit, address: string, body: unknown, options: SendOptions): Promise<Sent> {
    return this.#as(visit, (client) => client.send(address, body, options));
  }

  async request(visit: Visit, address: string, body: unknown, options: RequestOptions): Promise<Message> {
    if (options.timeout !== undefined) readWait(options.timeout, "timeout");
    if (this.#requests >= MAX_OPEN_REQUESTS) {
      const busy = `${withCommas(MAX_OPEN_REQUESTS)} requests are waiting for replies at the node`;
      throw new HopmqError("LIMIT_REACHED", `${busy}. Check their responders, or try again in a moment.`);
    }
    this.#requests++;
    return this.#as(visit, (client) => client.request(address, body, options)).finally(
      () => this.#requests--,
    );
  }

  /** Resolves with the id of the transaction. */
  async prepare(visit: Visit, messages: readonly HalfMessage[], options: PrepareOptions): Promise<string> {
    return (await this.#as(visit, (client) => client.prepare(messages, options))).id;
  }

  decide(visit: Visit, id: string, decision: Decision): Promise<void> {
    return this.#as(visit, (client) => client[decision](id));
  }

  /** Gives nothing if no message came in time. */
  receive(visit: Visit, reference: string, terms: ReceiveTerms): Promise<Lent | undefined> {
    return this.#call(() => {
      const { wait = 0, where = "", signal } = terms;
      const { run } = this.#node;
      const queue = nameHere(run, parseQueueReference(reference));
      if (isBoundAddress(queue) || isReplyQueue(queue)) {
        const remedy = 'Receive from a lasting queue. "hopmq bind" gives one a service or a name.';
        throw new HopmqError("BAD_ADDRESS", `${queue} can only be received from by a stream. ${remedy}`);
      }
      const waitMs = Math.max(readWait(wait, "wait"), run.queues.local(queue)?.waiting ? FETCH_MS : 0);
      const nodes = nodesFor(this.#shift.parts, visit);
      return this.#shift.receipts.take(nodes, ownerOf(visit.party), { queue, where, waitMs, signal });
    });
  }

  settle(visit: Visit, receipt: string, verdict: Verdict): Promise<void> {
    return this.#call(() => this.#shift.receipts.settle(ownerOf(visit.party), receipt, verdict));
  }

  /** Without a `duration`, for the queue's lease. */
  extend(visit: Visit, receipt: string, duration: string | number | undefined): Promise<void> {
    return this.#call(() => this.#shift.receipts.extend(ownerOf(visit.party), receipt, duration));
  }

  /** Before the node stops: it takes no more calls, and gives those under way a moment to end. */
  async close(): Promise<void> {
    this.#drained = new Deferred();
    this.#shift.receipts.stopWaiting();
    if (this.#calls > 0) {
      this.#shift.scope.clock.after(DRAIN_MS, this.#drained.resolve);
      await this.#drained.promise;
    }
    this.#shift.scope.end(new HopmqError("CLOSED", "The node is stopping."));
  }

  /** After a fault of our own it begins afresh, as the node does. */
  #beginShift(given: GatewayParts): Shift {
    const scope = new Scope(given.clock);
    const parts = { ...given, clock: scope.clock };
    scope.onEnd(({ code, message, cause }) => {
      if (this.#drained) return this.#drained.resolve();
      given.log.error(
        { code, stack: cause instanceof Error && cause.stack },
        `Open receipts are lost. ${message}`,
      );
      this.#shift = this.#beginShift(given);
    });
    return { scope, parts, agents: new Agents(parts), receipts: new Receipts() };
  }

  #as<Result>(visit: Visit, work: (client: Client) => Promise<Result>): Promise<Result> {
    return this.#call(() => this.#shift.agents.use(visit, work));
  }

  async #call<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.#drained) throw new HopmqError("UNREACHABLE", "The node is stopping, so nothing was done.");
    const outcome = new Deferred<Result>();
    const forget = this.#shift.scope.onEnd(({ message }) =>
      outcome.reject(
        new HopmqError("OUTCOME_UNKNOWN", `The call may or may not have taken effect. ${message}`),
      ),
    );
    this.#calls++;
    try {
      work().then(outcome.resolve, outcome.reject);
      return await outcome.promise;
    } finally {
      forget();
      this.#ended();
    }
  }

  #ended(): void {
    if (--this.#calls === 0) this.#drained?.resolve();
  }
}

function readWait(written: string | number, what: string): number {
  const ms = checkDelay(written, what);
  if (ms > MAX_WAIT_MS) throw badArgument(`${what} can be at most ${formatDuration(MAX_WAIT_MS)}.`);
  return ms;
}
