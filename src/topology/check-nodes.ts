import { bytesOf } from "../model/binding.js";
import { type Endpoint, formatEndpoint, isLoopback } from "../model/endpoint.js";
import { MAX_BINDING_BYTES, MAX_BINDINGS } from "../model/limits.js";
import { withCommas } from "../model/text.js";
import { formatSize } from "../model/units.js";
import type { DeclaredNode } from "./declare-nodes.js";
import { MAX_ROUTE_PATTERNS } from "./limits.js";
import type { Problems } from "./problems.js";
import type { NodeSettings } from "./topology.js";

export function checkNamesDiffer(nodes: Iterable<DeclaredNode>, problems: Problems): void {
  const seen = new Map<string, string>();
  for (const { name, place } of nodes) {
    const other = seen.get(name.toLowerCase());
    // Their data directories would be one and the same on Windows and macOS.
    if (other) problems.add(place, `${name} and ${other} differ only by case.`, "Rename one of them.");
    else seen.set(name.toLowerCase(), name);
  }
}

/** `listen` may repeat, since each node may have a machine to itself. */
export function checkAddressesDiffer(nodes: Iterable<DeclaredNode>, problems: Problems): void {
  const owners = new Map<string, string>();
  for (const { name, written } of nodes) {
    for (const { value: address, place } of written.address ?? []) {
      const owner = owners.get(canonical(address));
      if (owner === name)
        problems.add(place, `${formatEndpoint(address)} is in this list twice.`, "Name it once.");
      else if (owner)
        problems.add(
          place,
          `${name} and ${owner} both have the address ${formatEndpoint(address)}.`,
          "Give each its own host or port.",
        );
      else owners.set(canonical(address), name);
    }
  }
}

function canonical({ host, port }: Endpoint): string {
  return formatEndpoint({ host: host.toLowerCase().replace(/^localhost$/, "127.0.0.1"), port });
}

export function checkLoopbackOnly(nodes: Iterable<DeclaredNode>, problems: Problems): void {
  for (const { name, written } of nodes) {
    const own = "listen" in written ? written.listen : written.address;
    const listen = [...(own ?? []), ...(written.http ?? [])].find(({ value }) => !isLoopback(value));
    if (!listen) continue;
    problems.add(
      listen.place,
      `${name} would listen on ${formatEndpoint(listen.value)}, beyond loopback, with no encryption and no authentication.`,
      'Run "hopmq cert init" and add "tls: { dir: certs }". Or use 127.0.0.1, or add "insecure: true" if the network is private.',
    );
    // One line of the file settles this for every node.
    return;
  }
}

/** Every message of a node crosses the line to its database. */
export function checkStoresEncrypted(nodes: Iterable<DeclaredNode>, problems: Problems): void {
  for (const { name, written } of nodes) {
    if (written.store?.value.sslMode !== "disable" || written.store.value.isOnThisMachine) continue;
    problems.add(
      written.store.place,
      `${name} would reach its database beyond loopback with no encryption.`,
      'Add ?sslmode=verify-full to the URL, or "insecure: true" at the top of the file if the network is private.',
    );
  }
}

/** With `routing: auto`, the others know of a node only what its record can tell them. */
export function checkAnnounceable(
  declared: Iterable<DeclaredNode>,
  nodes: ReadonlyMap<string, NodeSettings>,
  problems: Problems,
): void {
  for (const { name, place, written } of declared) {
    const route = written.routes?.[0]?.[0];
    if (route) {
      problems.add(
        route.place,
        'A written route cannot be used with "routing: auto", since other nodes would not know of it.',
        'Steer with the "cost" and "backup" of links, or use "routing: static".',
      );
    }
    const bindings = nodes.get(name)?.subscriptions ?? [];
    const bytes = bindings.reduce((sum, binding) => sum + bytesOf(binding), 0);
    if (bindings.length > MAX_BINDINGS || bytes > MAX_BINDING_BYTES) {
      problems.add(
        place,
        `${name} declares more than it can announce, which is ${withCommas(MAX_BINDINGS)} subscriptions and ${formatSize(MAX_BINDING_BYTES)} of their text.`,
        'Use wider patterns, or "routing: static".',
      );
    }
  }
}

export function checkPatternCount(nodes: Iterable<DeclaredNode>, problems: Problems): boolean {
  const patterns = new Set<string>();
  for (const { written } of nodes) {
    for (const [{ value, place }] of written.routes ?? []) {
      if (!value.includes("*") || patterns.add(value).size <= MAX_ROUTE_PATTERNS) continue;
      problems.add(
        place,
        `There are more than ${withCommas(MAX_ROUTE_PATTERNS)} different route patterns.`,
        "Use wider patterns, or leave the routes to be derived.",
      );
      return false;
    }
  }
  return true;
}
