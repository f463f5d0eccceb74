import { isLoopback } from "../model/endpoint.js";
import { HopmqError } from "../model/errors.js";
import { MAX_BRIDGE_URL_LENGTH } from "./limits.js";

const SCHEMES = {
  mqtt: { port: 1883, isSecure: false },
  mqtts: { port: 8883, isSecure: true },
  ws: { port: 80, isSecure: false },
  wss: { port: 443, isSecure: true },
  amqp: { port: 5672, isSecure: false },
  amqps: { port: 5671, isSecure: true },
  http: { port: 80, isSecure: false },
  https: { port: 443, isSecure: true },
};

export type Scheme = keyof typeof SCHEMES;

/** In PEM. */
export interface RemoteTls {
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
}

/**
 * The broker or the web server at the far side of a bridge. Whatever may be secret is private, so that printing or
 * logging one of these cannot show it. That includes the path, which for many webhooks is the only credential.
 */
export class Remote {
  readonly scheme: Scheme;
  readonly host: string;
  readonly port: number;
  readonly user: string | undefined;
  readonly #url: URL;
  readonly #password: string | undefined;
  readonly #tls: RemoteTls;

  /** No error repeats any of `text`: where a URL is mistyped, there is no telling which part is the password. */
  constructor(text: string, schemes: readonly Scheme[], secrets: RemoteTls & { password?: string } = {}) {
    const { password, ...tls } = secrets;
    const url = (this.#url = parse(text));
    const scheme = schemes.find((known) => `${known}:` === url.protocol);
    if (scheme === undefined)
      throw refuse("has the wrong scheme", `Begin it with ${schemes.map((s) => `${s}://`).join(" or ")}`);
    this.scheme = scheme;
    this.host = url.hostname.replace(/^\[|\]$/g, "");
    this.port = url.port === "" ? SCHEMES[scheme].port : Number(url.port);
    this.user = decode(url.username) || undefined;
    this.#password = decode(url.password) || password;
    this.#tls = tls;
    if (!/^(http|ws)/.test(scheme)) demandBare(url, scheme.startsWith("amqp"));
    if (!this.isSecure && Object.values(tls).some(Boolean))
      throw refuse("does not use TLS, but certificates are given", `Begin it with ${scheme}s://`);
  }

  /** For people. */
  get name(): string {
    return `${this.scheme}://${this.#url.hostname}:${this.port}`;
  }

  get isSecure(): boolean {
    return SCHEMES[this.scheme].isSecure;
  }

  get exposesPassword(): boolean {
    return this.#password !== undefined && !this.isSecure && !isLoopback(this);
  }

  /** With the query, and still percent-encoded. */
  path(): string {
    return this.#url.pathname + this.#url.search;
  }

  password(): string | undefined {
    return this.#password;
  }

  tls(): RemoteTls {
    return this.#tls;
  }
}

const ENCODE_IT = "Percent-encode any of @ / ? # % in the password, or give it with --password-file";

function parse(text: string): URL {
  if (text.length > MAX_BRIDGE_URL_LENGTH)
    throw refuse(`has over ${MAX_BRIDGE_URL_LENGTH} characters`, "Shorten it");
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && url.hostname !== "" && url.hash === "") return url;
  throw refuse("cannot be read", `Write SCHEME://USER@HOST:PORT. ${ENCODE_IT}`);
}

/** What a broker would not be told is most likely the rest of a password. */
function demandBare({ pathname, search }: URL, hasVirtualHost: boolean): void {
  if (search !== "" || !(hasVirtualHost ? /^(\/[^/@]*)?$/ : /^\/?$/).test(pathname))
    throw refuse(`goes on after its ${hasVirtualHost ? "virtual host" : "port"}`, ENCODE_IT);
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    throw refuse("has a stray %", ENCODE_IT);
  }
}

function refuse(fault: string, remedy: string): HopmqError {
  return new HopmqError("BAD_ARGUMENT", `The bridge's URL ${fault}. ${remedy}.`);
}
