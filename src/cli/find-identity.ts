import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { decodeText } from "../model/decode-text.js";
import { formatEndpoint, isLoopback } from "../model/endpoint.js";
import type { Endpoint } from "../model/endpoint.js";
import { HopmqError } from "../model/errors.js";
import { parseName } from "../model/names.js";
import { printable } from "../model/text.js";
import { MAX_FILE_BYTES } from "../topology/limits.js";
import type { Whereabouts } from "../topology/load-endpoints.js";
import type { DialSecurity } from "../transport/tls/handshake.js";
import { Credentials } from "../transport/tls/credentials.js";
import { fileOf, namesIn } from "../transport/tls/files.js";
import { dialledLocally } from "./find-node.js";
import type { GlobalOptions } from "./options.js";
import { nodesUnderUp } from "./up-record.js";

/** Any line with that word, but a comment. */
const MENTIONS_TLS = /^(?![ \t]*#).*\btls\b/m;

/**
 * The certificate that a command shows, if the network has any. Without `--identity` it is that of the node
 * itself, or else the only one whose key is here. `known` spares a second reading of the topology.
 */
export async function findIdentity(
  { identity, node, tlsNode, topology }: GlobalOptions,
  endpoints: readonly Endpoint[],
  known: Whereabouts | undefined,
): Promise<DialSecurity | undefined> {
  const named = node.includes(":") ? tlsNode : node;
  const nodes = named?.split(",").map((name) => parseName(name, "node"));
  if (identity?.endsWith(".crt"))
    return { credentials: await Credentials.load(dirname(identity), basename(identity, ".crt")), nodes };

  const wanted = new Set(endpoints.map(formatEndpoint));
  const running = nodesUnderUp(topology).find(({ address }) => wanted.has(address));
  const file = running?.topology ?? topology;
  const whereabouts = known ?? (await whereaboutsIfSecured(file));
  if (!whereabouts?.tls) {
    if (identity === undefined) return undefined;
    throw new HopmqError(
      "BAD_ARGUMENT",
      `--identity needs a topology with a "tls:" line, and ${printable(file)} is not one. ` +
        "Name it with --topology, or give the certificate's path, as in --identity certs/ops.crt.",
    );
  }
  const { dir } = whereabouts.tls;
  const there = nodes ?? (running ? [running.name] : nodesAt(wanted, whereabouts));
  const name = identity === undefined ? await defaultIdentity(dir, there) : parseName(identity, "client");
  // On loopback the port may be a tunnel's, which the topology knows nothing of.
  const isKnown = there.length > 0 && !endpoints.every(isLoopback);
  return { credentials: await Credentials.load(dir, name), nodes: isKnown ? there : nodes };
}

/** Parsing takes as long as a short command, so a topology that cannot have TLS is spared it. */
async function whereaboutsIfSecured(file: string): Promise<Whereabouts | undefined> {
  if (!existsSync(file) || !mayHaveTls(file)) return undefined;
  const { loadEndpoints } = await import("../topology/load-endpoints.js");
  return loadEndpoints(file);
}

function mayHaveTls(file: string): boolean {
  try {
    const stats = statSync(file);
    return (
      !stats.isFile() || stats.size > MAX_FILE_BYTES || MENTIONS_TLS.test(decodeText(readFileSync(file)))
    );
  } catch {
    // To go on in plain text would be a guess. Loading it says what is wrong.
    return true;
  }
}

function nodesAt(wanted: ReadonlySet<string>, { nodes }: Whereabouts): string[] {
  const isWanted = (endpoint: Endpoint): boolean => wanted.has(formatEndpoint(dialledLocally(endpoint)));
  return [...nodes]
    .filter(([, { addresses, listen }]) => addresses.some(isWanted) || listen.some(isWanted))
    .map(([name]) => name);
}

async function defaultIdentity(dir: string, nodes: readonly string[]): Promise<string> {
  const own = nodes.filter((name) => existsSync(fileOf(dir, name, "key")));
  const [name, ...others] = own.length > 0 ? own : await namesIn(dir, "key");
  if (name !== undefined && others.length === 0) return name;
  const explanation =
    name === undefined
      ? 'has no key. Run "hopmq cert init", or copy a certificate and its key there.'
      : `has several keys. Choose one, as in --identity ${name}.`;
  throw new HopmqError("BAD_ARGUMENT", printable(`The network uses TLS, and ${dir} ${explanation}`));
}
