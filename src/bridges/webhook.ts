import * as http from "node:http";
import * as https from "node:https";
import { pipeline } from "node:stream";
import type { Message } from "../client/index.js";
import { formatAddress, parseQueueReference } from "../model/address.js";
import { systemClock } from "../model/clock.js";
import type { Cancel } from "../model/clock.js";
import { HopmqError } from "../model/errors.js";
import { formatDuration } from "../model/units.js";
import type { Bridge } from "./bridge.js";
import { backOff, CONNECT_TIMEOUT_MS, pause } from "./connection.js";
import type { Context } from "./connection.js";
import { codeOf, explain } from "./failures.js";
import { MAX_RETRY_AFTER_MS } from "./limits.js";
import { hasExpired } from "./outflow.js";
import type { Outcome, Outlet } from "./outflow.js";
import type { Remote, Scheme } from "./remote.js";
import type { Headers } from "./template.js";
import { fixedHeaders, headersOf } from "./webhook-headers.js";

export const WEBHOOK_SCHEMES: readonly Scheme[] = ["http", "https"];

export interface WebhookOptions {
  readonly concurrency?: number | undefined;
  readonly timeout?: number | undefined;
  /** For every request. */
  readonly header?: Headers | undefined;
}

const DEFAULT_TIMEOUT_MS = 30_000;

/** Statuses that say "not now" of the server, and nothing of the message. */
const BUSY = [429, 503];
/** Statuses that say that the message is wrong, and will be the next time too. */
const WRONG = [400, 413, 415, 422, 431];

/** The server is `away` if it cannot have had the request, or asks to be left alone. */
type Answer = { status: number } | { failure: string } | { away: string; forMs?: number | undefined };

export function webhookBridge(remote: Remote, queue: string, options: WebhookOptions): Bridge {
  const { concurrency = 1, timeout = DEFAULT_TIMEOUT_MS, header = {} } = options;
  if (timeout === 0)
    throw new HopmqError("BAD_ARGUMENT", "--timeout is 0, so every request would fail. Raise it.");
  const settings = { concurrency, timeoutMs: timeout, headers: fixedHeaders(remote, header) };
  return {
    outward: {
      queues: [formatAddress(parseQueueReference(queue))],
      window: 2 * concurrency,
      outlet: (context) => new Webhook(remote, settings, context),
    },
  };
}

interface Settings {
  readonly concurrency: number;
  readonly timeoutMs: number;
  readonly headers: Headers;
}

/** Each request finds its own connection, so to its outflow this is one that is never lost. */
class Webhook implements Outlet {
  readonly window: number;
  readonly hangsUp = false;
  readonly lost = new Promise<never>(() => {});
  readonly #remote: Remote;
  readonly #settings: Settings;
  readonly #context: Context;
  readonly #library: typeof http | typeof https;
  readonly #agent: http.Agent;
  #isAway = false;

  constructor(remote: Remote, settings: Settings, context: Context) {
    this.window = settings.concurrency;
    this.#remote = remote;
    this.#settings = settings;
    this.#context = context;
    this.#library = remote.isSecure ? https : http;
    this.#agent = new this.#library.Agent({ keepAlive: true, ...remote.tls() });
    context.log.info({}, `Posting to ${remote.name}.`);
  }

  async deliver(message: Message): Promise<Outcome> {
    const { log, stop } = this.#context;
    const { name } = this.#remote;
    for (let failures = 0; !stop.aborted && !hasExpired(message); failures++) {
      const answer = await this.#post(message);
      if (!("away" in answer)) {
        if (this.#isAway) log.info({}, `${name} is back.`);
        this.#isAway = false;
        return "failure" in answer ? { retry: `${name}: ${answer.failure}` } : judge(answer.status, name);
      }
      this.#isAway = true;
      log.warn({}, `Messages wait for ${name}: ${answer.away}`);
      await Promise.all([backOff(failures, stop), pause(answer.forMs ?? 0, stop)]);
    }
    return "untried";
  }

  async close(): Promise<void> {
    this.#agent.destroy();
  }

  #post(message: Message): Promise<Answer> {
    const { host, port, isSecure } = this.#remote;
    const { timeoutMs } = this.#settings;
    const headers = { ...headersOf(message), ...this.#settings.headers, "content-length": message.size };
    const path = this.#remote.path();
    const request = this.#library.request({ method: "POST", host, port, path, headers, agent: this.#agent });

    let cancel: Cancel = () => {};
    const allow = (ms: number): void => {
      cancel();
      cancel = systemClock.after(ms, () => request.destroy(new Error(`no answer in ${formatDuration(ms)}`)));
    };
    let isConnected = false;
    const send = (): void => {
      isConnected = true;
      allow(timeoutMs);
      if (!message.large) return void request.end(message.body);
      // A large body may take any time, as long as it moves. Its failure is the request's.
      const body = message.stream();
      pipeline(body, request, () => {});
      body.on("data", () => allow(timeoutMs));
    };
    allow(CONNECT_TIMEOUT_MS);
    request.on("close", () => cancel());
    request.on("socket", (socket) => {
      if (request.reusedSocket) send();
      else socket.once(isSecure ? "secureConnect" : "connect", send);
    });

    return new Promise((resolve) => {
      request.on("response", (response) => {
        const { statusCode: status = 0, headers } = response.on("error", () => {}).resume();
        const forMs = retryAfterMs(headers["retry-after"]);
        resolve(BUSY.includes(status) ? { away: `it answers ${nameOf(status)}`, forMs } : { status });
      });
      request.on("error", (error) => {
        // A server may close an idle connection just as a request sets out on it. The next try is on another.
        const wasIdle = request.reusedSocket && codeOf(error) === "ECONNRESET";
        resolve(isConnected && !wasIdle ? { failure: explain(error) } : { away: explain(error) });
      });
      request.on("close", () => resolve({ failure: "the connection was closed" }));
    });
  }
}

function judge(status: number, remote: string): Outcome {
  if (status >= 200 && status < 300) return "confirmed";
  const why = `${remote} answered ${nameOf(status)}.`;
  if (WRONG.includes(status)) throw new HopmqError("REJECTED", why);
  return { retry: why };
}

function nameOf(status: number): string {
  return `${status} ${http.STATUS_CODES[status] ?? ""}`.trim();
}

/** It is seconds, or a date. */
function retryAfterMs(text = ""): number | undefined {
  const ms = /^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  return ms > 0 ? Math.min(ms, MAX_RETRY_AFTER_MS) : undefined;
}
