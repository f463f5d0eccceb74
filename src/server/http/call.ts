import type { IncomingMessage, ServerResponse } from "node:http";
import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import type { Caller } from "../../access/caller.js";
import { systemClock } from "../../model/clock.js";
import { DEFAULT_ENDPOINT } from "../../model/endpoint.js";
import { HopmqError } from "../../model/errors.js";
import type { Node } from "../../node/node.js";
import type { Run } from "../../node/run.js";
import type { Door } from "../../transport/network.js";
import { call } from "../../transport/unary.js";
import { innerNetwork } from "../inner-network.js";
import { letIn } from "../rule.js";
import type { Rule, Visit } from "../rule.js";

const ASK_MS = 60_000;

/** The node that is behind a listener. */
export interface Host {
  readonly node: Node;
  readonly doors: readonly Door[];
}

/** One request, as a route sees it. */
export class Call {
  readonly request: IncomingMessage;
  /** The parts of the path that the route has in braces, decoded. */
  readonly params: Readonly<Record<string, string>>;
  readonly query: URLSearchParams;
  readonly #host: Host;
  readonly #response: ServerResponse;
  #admitted: { readonly visit: Visit; readonly caller: Caller } | undefined;

  constructor(host: Host, response: ServerResponse, params: Call["params"], query: string) {
    this.#host = host;
    this.#response = response;
    this.request = response.req;
    this.params = params;
    this.query = new URLSearchParams(query);
  }

  /** Between runs this throws, and the caller is told to try again. */
  get run(): Run {
    return this.#host.node.run;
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
