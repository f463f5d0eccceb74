// All that the console asks of its node. The shapes are those of proto/hopmq/v1, as src/server/http/console/plain.ts writes them.

export interface Failure {
  readonly code: string;
  readonly message: string;
}

export interface Status {
  readonly network: string;
  readonly node: string;
  readonly troubles: readonly Trouble[];
  readonly nodes: readonly NodeStatus[];
  /** In a network of thousands, some that have no trouble are not listed. */
  readonly nodesLeftOut: number;
  readonly queued: number;
  readonly outbound: number;
  readonly deadLetters: number;
  readonly links: readonly { readonly from: string; readonly to: string; readonly backup: boolean }[];
}

export interface Trouble {
  readonly severity: "warning" | "critical";
  readonly kind: string;
  readonly nodes: readonly string[];
  readonly subject: string;
  readonly text: string;
}

export interface NodeStatus {
  readonly name: string;
  readonly presence: "online" | "offline" | "silent" | "refusing";
  readonly report?: Report;
  readonly ageMs: number;
  readonly transit: boolean;
}

export interface Report {
  readonly run: string;
  readonly uptimeMs: number;
  readonly heldBytes: number;
  readonly capacityBytes: number;
  readonly queued: number;
  readonly outbound: number;
  readonly deadLetters: number;
  readonly links: readonly { readonly link: Link; readonly backlog?: { readonly queue: Queue } }[];
}

export interface Link {
  readonly peer: string;
  readonly state: "up" | "down" | "stalled" | "paused";
  readonly sinceMs: number;
  readonly reason: string;
  readonly failedOver: boolean;
  readonly messagesSent: number;
}

export interface Queue {
  readonly name: string;
  readonly kind: "local" | "transmit";
  readonly depth: number;
  readonly bytes: number;
  readonly oldestMs?: number;
  readonly consumers: number;
  readonly entered: number;
  readonly acknowledged: number;
}

export interface QueueDetail {
  readonly summary: Queue;
  readonly inFlight: number;
  readonly maxDepth?: number;
  readonly lanes: readonly {
    readonly target: string;
    readonly priority: number;
    readonly depth: number;
    readonly paused: string;
  }[];
  readonly removed: Readonly<Record<string, number>>;
}

export interface Message {
  readonly id: string;
  readonly address: string;
  readonly sender: string;
  readonly path: readonly string[];
  readonly createdAt: string;
  readonly priority: number;
  readonly attempt: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly type?: string;
  readonly contentType?: string;
  readonly reason?: string;
  readonly reasonText?: string;
  readonly intendedQueue?: string;
  readonly size: number;
  /** Its beginning, if it is text. */
  readonly body?: string;
  /** Whether there is more of it than that. */
  readonly truncated: boolean;
}

export type Selection = { readonly ids: readonly string[] } | { readonly count: number };

export interface Cleaning {
  readonly messages: number;
  readonly staying: readonly { readonly messages: number; readonly reason: Failure }[];
}

export interface Route {
  readonly address: string;
  readonly from: string;
  readonly hops: readonly { readonly node: string; readonly via: string; readonly reason: string }[];
  readonly destinations: readonly {
    readonly node: string;
    readonly queue?: string;
    readonly reason: string;
  }[];
}

type Sample = readonly [ageMs: number, depth: number, entered: number, acknowledged: number];

interface Calls {
  GetStatus: [{ maxAgeMs: number }, Status];
  ListQueues: [object, { queues: Queue[] }];
  GetQueue: [{ queue: string }, QueueDetail];
  PeekQueue: [{ queue: string; count: number; cursor?: object }, { messages: Message[]; cursor?: object }];
  MoveMessages: [{ queue: string; selection: Selection }, { cleaning: Cleaning }];
}

/** It lasts as long as the tab, and no request carries it unless this page adds it. */
const TOKEN = "hopmq-token";

/** Longer than a node waits for another, so that the error names the one that is silent. */
const PATIENCE_MS = 70_000;

class ApiError extends Error implements Failure {
  readonly code: string;

  constructor({ code, message }: Failure) {
    super(message);
    this.code = code;
  }
}

export function failureOf(thrown: unknown): Failure {
  return thrown instanceof ApiError
    ? thrown
    : { code: "INTERNAL", message: `The console has a fault: ${String(thrown)}` };
}

export function hasToken(): boolean {
  return sessionStorage.getItem(TOKEN) !== null;
}

export function setToken(token: string | undefined): void {
  if (token === undefined) sessionStorage.removeItem(TOKEN);
  // A header cannot carry what is not ASCII, and no token has any.
  else sessionStorage.setItem(TOKEN, token.replace(/^\s*Bearer\s/i, "").replace(/[^!-~]/g, ""));
}

/** Makes an administrative call: at the node that serves this page, or over the links `at` another. */
export function ask<Name extends keyof Calls>(
  name: Name,
  request: Calls[Name][0],
  at?: string,
): Promise<Calls[Name][1]> {
  return fetchJson(`v1/admin/${name}${at ? `?${new URLSearchParams({ at })}` : ""}`, JSON.stringify(request));
}

export function routeOf(address: string, from: string): Promise<Route> {
  return fetchJson(`v1/route?${new URLSearchParams({ address, from })}`);
}

export function historyOfQueues(): Promise<{ node: string; queues: { name: string; samples: Sample[] }[] }> {
  return fetchJson("v1/history");
}

/** Paths are relative, so that a proxy may serve the console below its root. */
async function fetchJson<Result>(path: string, body?: string): Promise<Result> {
  const headers = new Headers(body === undefined ? {} : { "content-type": "application/json" });
  if (hasToken()) headers.set("authorization", `Bearer ${sessionStorage.getItem(TOKEN)}`);
  const method = body === undefined ? "GET" : "POST";
  let response: Response;
  let answer: unknown;
  try {
    response = await fetch(path, { method, headers, body, signal: AbortSignal.timeout(PATIENCE_MS) });
    answer = await response.json();
  } catch {
    throw new ApiError({ code: "UNREACHABLE", message: `The node at ${location.host} does not answer.` });
  }
  if (!response.ok) throw new ApiError(answer as Failure);
  return answer as Result;
}
