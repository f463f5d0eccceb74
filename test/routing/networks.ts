import { parseTopology } from "../../src/topology/load-topology.js";

/** Writes a topology from links such as "a-b b-c:5", where 5 is a cost, and "a~c" for a backup. Each node has a line, from line 3. */
export function networkText(links: string, settings: Record<string, object> = {}): string {
  const pairs = links
    .split(" ")
    .filter(Boolean)
    .map((link) => ({ backup: link.includes("~"), parts: link.split(/[-~:]/) }));
  const names = new Set([...pairs.flatMap(({ parts: [from, to] }) => [from, to]), ...Object.keys(settings)]);
  return [
    "network: n",
    "nodes:",
    ...[...names].map(
      (name, index) =>
        `  ${name}: ${JSON.stringify({ ...settings[name], address: `127.0.0.1:${index + 1}` })}`,
    ),
    "links:",
    ...pairs.map(
      ({ backup, parts: [from, to, cost = 1] }) =>
        `  - { from: ${from}, to: ${to}, cost: ${cost}, backup: ${backup} }`,
    ),
  ].join("\n");
}

export function network(links: string, settings: Record<string, object> = {}) {
  return parseTopology(networkText(links, settings), "t.yaml");
}

/** A hub, four regions, and `each` stores under every region. */
export function retailText(each: number): string {
  const pad = (number: number) => String(number).padStart(String(4 * each).length, "0");
  const stores = (first: number, last: number) => `"store-{${pad(first)}..${pad(last)}}"`;
  const regions = [1, 2, 3, 4];
  return [
    "network: acme",
    "nodes:",
    "  hq: { address: 127.0.0.1:7400 }",
    ...regions.map((n) => `  r${n}: { address: 127.0.0.1:74${n}0 }`),
    `  ${stores(1, 4 * each)}:`,
    "links:",
    '  - { from: "r{1..4}", to: hq }',
    ...regions.map((n) => `  - { from: ${stores((n - 1) * each + 1, n * each)}, to: r${n} }`),
  ].join("\n");
}
