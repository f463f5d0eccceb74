import { isIPv4, isIPv6 } from "node:net";
import { HopmqError } from "./errors.js";
import { quote } from "./text.js";

/** Where a node listens or is dialled. An IPv6 `host` has no brackets. */
export interface Endpoint {
  readonly host: string;
  readonly port: number;
}

export const DEFAULT_ENDPOINT: Endpoint = { host: "127.0.0.1", port: 7400 };

const ENDPOINT = /^(?:\[([^\]]{2,64})\]|([\p{L}\p{N}_][\p{L}\p{M}\p{N}._-]{0,252})):(\d{1,5})$/u;

/** Reads `HOST:PORT`, or `[IPV6]:PORT`. */
export function parseEndpoint(text: string): Endpoint {
  const [, bracketed, named, digits] = ENDPOINT.exec(text) ?? [];
  const host = bracketed !== undefined && isIPv6(bracketed) ? bracketed : named;
  const port = Number(digits);
  const mistypedIPv4 = host !== undefined && /^[\d.]+$/.test(host) && !isIPv4(host);
  if (host === undefined || mistypedIPv4 || port < 1 || port > 65_535) {
    throw new HopmqError(
      "BAD_ARGUMENT",
      `${quote(text)} is not a network address. Write HOST:PORT with a port from 1 to 65535, ` +
        "such as 127.0.0.1:7400, hq.example:7400 or [::1]:7400.",
    );
  }
  return { host, port };
}

export function formatEndpoint({ host, port }: Endpoint): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Reads one endpoint, or several with commas between them. */
export function parseEndpoints(text: string): Endpoint[] {
  return text.split(",").map((each) => parseEndpoint(each.trim()));
}

export function formatEndpoints(endpoints: readonly Endpoint[]): string {
  return endpoints.map(formatEndpoint).join(",");
}

export function isLoopback({ host }: Endpoint): boolean {
  return host.toLowerCase() === "localhost" || host === "::1" || (isIPv4(host) && host.startsWith("127."));
}
