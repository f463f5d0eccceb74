import { formatEndpoint, isLoopback, parseEndpoint } from "./endpoint.js";
import type { Endpoint } from "./endpoint.js";
import { HopmqError } from "./errors.js";
import { printable } from "./text.js";

const DEFAULT_PORT = "5432";
const MAX_URL_LENGTH = 4096;

/** They mean what they mean to psql. Its `prefer` and `allow` fall back on plain text unseen, and are left out. */
const SSL_MODES = ["disable", "require", "verify-ca", "verify-full"] as const;
const PARAMETERS = ["host", "sslmode", "sslrootcert", "sslcert", "sslkey"];

const WRITE_IT_SO = "Write postgres://USER@HOST:PORT/DATABASE";
const ENCODE_IT = "Percent-encode any of @ / ? # % in the password, or put it in PGPASSWORD";

/** Whether `text` is meant as a URL, rightly written or not, and so must be neither shown nor taken for a path. */
export function looksLikeUrl(text: string): boolean {
  return /^\s*(postgres(ql)?:|[a-z][a-z\d+:.-]+:\/\/)/i.test(text);
}

/** Where a PostgreSQL database is. The password is private, so that printing or logging one of these cannot show it. */
export class DatabaseUrl {
  /** The `host` may be the directory of a Unix socket. */
  readonly server: Endpoint;
  readonly user: string;
  readonly database: string;
  readonly sslMode: (typeof SSL_MODES)[number];
  /** Paths. */
  readonly sslFiles: Readonly<Record<"ca" | "cert" | "key", string | undefined>>;
  readonly #password: string;

  /** No error repeats any of `text`: where a URL is mistyped, there is no telling which part is the password. */
  constructor(text: string) {
    const url = parse(text);
    const parameter = (name: string): string | undefined => url.searchParams.get(name) || undefined;
    const sslMode = SSL_MODES.find((mode) => mode === (parameter("sslmode") ?? "disable"));
    if (sslMode === undefined) throw refuse("has an unknown sslmode", `Write one of ${SSL_MODES.join(", ")}`);
    this.server = serverOf(url);
    this.user = decode(url.username);
    this.database = decode(url.pathname.slice(1));
    this.sslMode = sslMode;
    this.sslFiles = { ca: parameter("sslrootcert"), cert: parameter("sslcert"), key: parameter("sslkey") };
    this.#password = decode(url.password);
    if (this.user === "" || this.database === "") throw refuse("lacks a user or a database", WRITE_IT_SO);
    if (sslMode === "verify-ca" && this.sslFiles.ca === undefined)
      throw refuse("has sslmode=verify-ca, but no authority", "Add sslrootcert=FILE");
    if (sslMode === "disable" && Object.values(this.sslFiles).some(Boolean))
      throw refuse("names a certificate, but does not use TLS", "Add sslmode=verify-full");
  }

  /** For people. */
  get name(): string {
    const { server, user, database } = this;
    if (isSocket(server))
      return printable(`postgres://${user}@:${server.port}/${database}?host=${server.host}`);
    return printable(`postgres://${user}@${formatEndpoint(server)}/${database}`);
  }

  get isOnThisMachine(): boolean {
    return isSocket(this.server) || isLoopback(this.server);
  }

  password(): string | undefined {
    return this.#password || process.env["PGPASSWORD"] || undefined;
  }
}

function parse(text: string): URL {
  if (text.length > MAX_URL_LENGTH) throw refuse(`has over ${MAX_URL_LENGTH} characters`, "Shorten it");
  if (!/^postgres(ql)?:\/\//i.test(text)) throw refuse("does not begin with postgres://", WRITE_IT_SO);
  // One with a socket has no host, which URL does not allow after a user.
  const withHost = text.replace(/@(:\d+)?\/(?=.*[?&]host=)/, "@localhost$1/");
  if (/@[^@/]*,[^@]*$/.test(withHost))
    throw refuse("names several servers", "Give one name or address that follows the primary");
  const url = URL.canParse(withHost) ? new URL(withHost) : undefined;
  if (!url || url.hash !== "" || url.pathname.includes("@"))
    throw refuse("cannot be read", `${WRITE_IT_SO}. ${ENCODE_IT}`);
  if ([...url.searchParams.keys()].some((name) => !PARAMETERS.includes(name)))
    throw refuse("has an unknown parameter", `It takes ${PARAMETERS.join(", ")}`);
  return url;
}

function serverOf({ hostname, port, searchParams }: URL): Endpoint {
  const host = searchParams.get("host") ?? decode(hostname);
  if (isSocket({ host })) return { host, port: Number(port || DEFAULT_PORT) };
  try {
    return parseEndpoint(`${host}:${port || DEFAULT_PORT}`);
  } catch {
    throw refuse("has no valid host and port", WRITE_IT_SO);
  }
}

function isSocket({ host }: Pick<Endpoint, "host">): boolean {
  return host.startsWith("/");
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    throw refuse("has a stray %", ENCODE_IT);
  }
}

function refuse(fault: string, remedy: string): HopmqError {
  return new HopmqError("BAD_ARGUMENT", `The database's URL ${fault}. ${remedy}.`);
}
