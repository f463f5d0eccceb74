import type { IncomingMessage, ServerResponse } from "node:http";
import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import type { Caller } from "../../access/caller.js";
import { systemClock } from "../../model/clock.js";
import { DEFAULT_ENDPOINT } from "../../model/endpoint.js";
import { HopmqError } from "../../model/errors.js";
import { didYouMean, quote } from "../../model/text.js";
import type { Node } from "../../node/node.js";
import type { Run } from "../../node/run.js";
import type { Keyring } from "../../recovery/signatures.js";
import type { Door } from "../../transport/network.js";
import { call } from "../../transport/unary.js";
import { innerNetwork } from "../inner-network.js";
import { letIn } from "../rule.js";
import type { Rule, Visit } from "../rule.js";
import type { Gateway } from "../simple/gateway.js";
import { asTyped, percentDecoded } from "./header-text.js";
import type { QueueHistory } from "./console/queue-history.js";
import type { Body } from "./read-body.js";

const ASK_MS = 60_000;

/** The node that is behind a listener. */
export interface Host {
  readonly node: Node;
  readonly doors: readonly Door[];
  readonly gateway: Gateway;
}

/** The same, with what the listener keeps of it. */
export interface ServedHost extends Host {
  readonly history: QueueHistory;
  readonly keyring: Keyring | undefined;
}

/** One request, as a route sees it. */
export class Call {
  readonly request: IncomingMessage;
  /** The parts of the path that the route has in braces, decoded. */
  readonly params: Readonly<Record<string, string>>;
  readonly query: URLSearchParams;
  readonly body: Body;
  readonly #host: ServedHost;
  readonly #response: ServerResponse;
  #admitted: { readonly visit: Visit; readonly caller: Caller } | undefined;

  constructor(host: ServedHost, response: ServerResponse, body: Body, params: Call["params"], query: string) {
    this.#host = host;
    this.#response = response;
    this.request = response.req;
    this.body = body;
    this.params = params;
    this.query = new URLSearchParams(query);
  }

  /** Between runs this throws, and the caller is told to try again. */
  get run(): Run {
    return this.#host.node.run;
  }

  get gateway(): Gateway {
    return this.#host.gateway;
  }

  get history(): QueueHistory {
    return this.#host.history;
  }

  get keyring(): Keyring | undefined {
    return this.#host.keyring;
  }

  get caller(): Caller {
    return this.#admission.caller;
  }

  get visit(): Visit {
    return this.#admission.visit;
  }

  /** Is aborted if the caller hangs up before it has its whole answer. */
  get signal(): AbortSignal {
    const [response, gone] = [this.#response, new AbortController()];
    if (response.destroyed) gone.abort();
    else response.once("close", () => response.writableFinished || gone.abort());
    return gone.signal;
  }

  /** One of `params`. */
  param(name: string): string {
    return this.params[name] ?? "";
  }

  /**
   * Options, from the query or from `Hopmq-` headers. Any others are refused: to ignore one would break a promise in
   * silence.
   */
  options<Name extends string = never>(...known: Name[]): Partial<Record<Name, string>> {
    const { headers } = this.request;
    const inHeaders = Object.keys(headers)
      .filter((name) => name.startsWith("hopmq-"))
      .map((name) => [name.slice("hopmq-".length), percentDecoded(asTyped(String(headers[name])))] as const);
    return { ...picked(inHeaders, known), ...this.queryOptions(...known) };
  }

  /** The same from the query alone, where the headers describe a message. */
  queryOptions<Name extends string = never>(...known: Name[]): Partial<Record<Name, string>> {
    return picked([...this.query], known);
  }

  /** Throws unless the rule is met. */
  admit(visit: Visit, rule: Rule<Call>): void {
    this.#admitted = { visit, caller: letIn(this.run, visit, rule, this) };
  }

  /** Calls one of the node's gRPC doors for the caller, who has to meet that door's rule too. */
  ask<In extends DescMessage, Out extends DescMessage>(
    method: DescMethodUnary<In, Out>,
    request: MessageInitShape<In>,
  ): Promise<MessageShape<Out>> {
    const network = innerNetwork(this.#host.doors, systemClock, this.visit);
    return call(
      { network, clock: systemClock, endpoint: DEFAULT_ENDPOINT, timeoutMs: ASK_MS },
      method,
      request,
    );
  }

  get #admission(): { readonly visit: Visit; readonly caller: Caller } {
    if (!this.#admitted) throw new HopmqError("INTERNAL", "A public route has no caller.");
    return this.#admitted;
  }
}

function picked<Name extends string>(
  given: (readonly [string, string])[],
  known: Name[],
): Partial<Record<Name, string>> {
  for (const [name] of given) {
    if (known.includes(name as Name)) continue;
    const remedy = didYouMean(name, known) || ` It takes ${known.join(", ") || "none"}.`;
    throw new HopmqError("BAD_ARGUMENT", `This call has no parameter ${quote(name)}.${remedy}`);
  }
  return Object.fromEntries(given) as Partial<Record<Name, string>>;
}
