import { expect, test } from "vitest";
import { drawTopology } from "../../src/routing/explain/draw-topology.js";
import { parseTopology } from "../../src/topology/load-topology.js";
import { network, retailText } from "./networks.js";

test("three hundred stores fold into a line for each region", () => {
  expect(drawTopology(parseTopology(retailText(75), "t.yaml"))).toBe(`acme: 305 nodes, 304 links

hq  127.0.0.1:7400
├── r1  127.0.0.1:7410
│   └── store-001 … store-075 (75)  leaf
├── r2  127.0.0.1:7420
│   └── store-076 … store-150 (75)  leaf
├── r3  127.0.0.1:7430
│   └── store-151 … store-225 (75)  leaf
└── r4  127.0.0.1:7440
    └── store-226 … store-300 (75)  leaf`);
});

test("a link that closes a ring is named beside its ends", () => {
  expect(drawTopology(network("a-hq b-hq:2 a-b:5", { lone: {} }))).toBe(`n: 4 nodes, 3 links

hq  127.0.0.1:2
├── a  127.0.0.1:1, also linked to b at cost 5
└── b  127.0.0.1:3, cost 2, also linked to a at cost 5
lone  127.0.0.1:4`);
});

test("a backup link is named beside its ends, or dashed", () => {
  const topology = network("a-hq b-hq a~b:5");
  expect(drawTopology(topology)).toContain("a  127.0.0.1:1, backup link to b at cost 5");
  expect(drawTopology(topology, "dot")).toContain('n1 -> n2 [label="backup, cost 5", style=dashed];');
  expect(drawTopology(topology, "mermaid")).toContain("n1 -.->|backup, cost 5| n2");
});

test("in dot and mermaid an arrow starts at the end that dials", () => {
  const topology = network("b-a:3", { b: { transit: false } });
  expect(drawTopology(topology, "dot").split("\n").slice(3)).toEqual([
    '  n1 [label="a\\n127.0.0.1:2"];',
    '  n2 [label="b\\n127.0.0.1:1, leaf", style=rounded];',
    '  n2 -> n1 [label="cost 3"];',
    "}",
  ]);
  expect(drawTopology(topology, "mermaid").split("\n")).toEqual([
    "flowchart LR",
    '  n1["a<br>127.0.0.1:2"]',
    '  n2("b<br>127.0.0.1:1, leaf")',
    "  n2 -->|cost 3| n1",
  ]);
});
