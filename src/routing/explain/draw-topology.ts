import { formatEndpoints } from "../../model/endpoint.js";
import { groupBy } from "../../model/group-by.js";
import { plural, withCommas } from "../../model/text.js";
import type { Topology } from "../../topology/topology.js";
import { buildGraph, type Edge, type Vertex } from "../graph.js";

export const DRAWING_FORMATS = ["text", "dot", "mermaid"] as const;
export type DrawingFormat = (typeof DRAWING_FORMATS)[number];

/** Fewer like nodes than this read better one by one. */
const FEWEST_FOLDED = 3;

/** A node, or several that have like names and the same links. */
interface Box {
  readonly id: string;
  readonly label: string;
  readonly detail: string;
  readonly leaf: boolean;
  readonly size: number;
  readonly links: Map<Box, Edge>;
  readonly dials: Map<Box, Edge>;
}

/** Draws the network, with no newline at the end. In `dot` and `mermaid` an arrow starts at the end that dials. */
export function drawTopology(topology: Topology, format: DrawingFormat = "text"): string {
  const draw = { text: drawText, dot: drawDot, mermaid: drawMermaid }[format];
  return draw(foldNodes(topology), topology).join("\n");
}

function foldNodes(topology: Topology): Box[] {
  const dialling = new Set(topology.links.map(({ from, to }) => `${from} ${to}`));
  const likeness = ({ name, transit, links }: Vertex): string => {
    const ends = Array.from(links, ([far, { cost, backup }]) =>
      [
        far.rank,
        cost,
        backup,
        dialling.has(`${name} ${far.name}`),
        dialling.has(`${far.name} ${name}`),
      ].join(),
    );
    return [name.replace(/\p{N}+/gu, "#"), transit, ...ends.sort()].join(" ");
  };
  const inOrder = [...buildGraph(topology).values()].sort(byNumberedName);
  const groups = groupBy(inOrder, likeness).flatMap((alike) =>
    alike.length >= FEWEST_FOLDED ? [alike] : alike.map((node): [Vertex] => [node]),
  );

  const boxOf = new Map<string, Box>();
  const boxes = groups.map((members, index) => {
    const [{ name, transit }] = members;
    const addresses = members.length === 1 ? topology.nodes.get(name)?.addresses : undefined;
    const box: Box = {
      id: `n${index + 1}`,
      label:
        members.length === 1 ? name : `${name} … ${members.at(-1)?.name} (${withCommas(members.length)})`,
      detail: [addresses && formatEndpoints(addresses), !transit && "leaf"].filter(Boolean).join(", "),
      leaf: !transit,
      size: members.length,
      links: new Map(),
      dials: new Map(),
    };
    for (const member of members) boxOf.set(member.name, box);
    return box;
  });
  for (const link of topology.links) {
    const [from, to] = [boxOf.get(link.from), boxOf.get(link.to)];
    if (!from || !to) continue;
    from.dials.set(to, link);
    from.links.set(to, link);
    to.links.set(from, link);
  }
  return boxes;
}

/** store-2 comes before store-10. */
function byNumberedName(a: Vertex, b: Vertex): number {
  const padded = ({ name }: Vertex): string => name.replace(/\d+/g, (digits) => digits.padStart(16, "0"));
  return padded(a) < padded(b) ? -1 : 1;
}

/** A tree from each root. Backup links, and those that a tree cannot show, are named beside the node. */
function drawText(boxes: readonly Box[], { network, nodes }: Topology): string[] {
  const parents = new Map<Box, Box | undefined>();
  const roots: Box[] = [];
  for (const root of boxes.toSorted(byFitnessAsRoot)) {
    if (parents.has(root)) continue;
    roots.push(root);
    const tree = new Map<Box, Box | undefined>([[root, undefined]]);
    for (const [box, parent] of tree) {
      parents.set(box, parent);
      for (const [next, { backup }] of box.links) if (!backup && !tree.has(next)) tree.set(next, box);
    }
  }

  const pairs = boxes.flatMap((box) => Array.from(box.links.keys(), (far) => box.size * far.size));
  const lines = [
    `${network}: ${plural(nodes.size, "node")}, ${plural(pairs.reduce((a, b) => a + b, 0) / 2, "link")}`,
    "",
  ];
  const order = new Map(boxes.map((box, index) => [box, index]));
  const drawBranch = (box: Box, stem: string, indent: string): void => {
    const neighbours = [...box.links].sort(([a], [b]) => (order.get(a) ?? 0) - (order.get(b) ?? 0));
    const children = neighbours.filter(([far]) => parents.get(far) === box);
    const up = neighbours.filter(([far]) => parents.get(box) === far);
    const across = neighbours.filter(([far]) => parents.get(far) !== box && parents.get(box) !== far);
    const notes = [
      box.detail,
      ...up.map(([, { cost }]) => (cost === 1 ? "" : `cost ${cost}`)),
      ...across.map(
        ([far, { cost, backup }]) =>
          `${backup ? "backup link" : "also linked"} to ${far.label}${cost === 1 ? "" : ` at cost ${cost}`}`,
      ),
    ];
    lines.push(`${stem}${box.label}  ${notes.filter(Boolean).join(", ")}`.trimEnd());
    for (const [index, [child]] of children.entries()) {
      const isLast = index === children.length - 1;
      drawBranch(child, indent + (isLast ? "└── " : "├── "), indent + (isLast ? "    " : "│   "));
    }
  };
  for (const root of roots) drawBranch(root, "", "");
  return lines;
}

/** A hub is dialled and dials nobody. */
function byFitnessAsRoot(a: Box, b: Box): number {
  return Number(a.leaf) - Number(b.leaf) || a.dials.size - b.dials.size || b.links.size - a.links.size;
}

// Names and addresses hold no quotes or backslashes, so neither language needs them escaped.

function drawDot(boxes: readonly Box[], { network }: Topology): string[] {
  return [
    `digraph "${network}" {`,
    "  rankdir=LR;",
    "  node [shape=box];",
    ...boxes.map(
      (box) => `  ${box.id} [label="${captionOf(box, "\\n")}"${box.leaf ? ", style=rounded" : ""}];`,
    ),
    ...arrowsOf(boxes, (from, to, link) => {
      const attributes = [labelOf(link) && `label="${labelOf(link)}"`, link.backup && "style=dashed"].filter(
        Boolean,
      );
      return `  ${from} -> ${to}${attributes.length > 0 ? ` [${attributes.join(", ")}]` : ""};`;
    }),
    "}",
  ];
}

function drawMermaid(boxes: readonly Box[]): string[] {
  return [
    "flowchart LR",
    ...boxes.map((box) => {
      const caption = `"${captionOf(box, "<br>")}"`;
      return `  ${box.id}${box.leaf ? `(${caption})` : `[${caption}]`}`;
    }),
    ...arrowsOf(
      boxes,
      (from, to, link) =>
        `  ${from} ${link.backup ? "-.->" : "-->"}${labelOf(link) && `|${labelOf(link)}|`} ${to}`,
    ),
  ];
}

function captionOf({ label, detail }: Box, lineBreak: string): string {
  return detail ? label + lineBreak + detail : label;
}

function labelOf({ cost, backup }: Edge): string {
  return [backup && "backup", cost !== 1 && `cost ${cost}`].filter(Boolean).join(", ");
}

function arrowsOf(boxes: readonly Box[], draw: (from: string, to: string, link: Edge) => string): string[] {
  return boxes.flatMap((box) => Array.from(box.dials, ([far, link]) => draw(box.id, far.id, link)));
}
