import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Dice } from "../../../test/simulation/dice.js";
import { atMost, median, timed } from "../figures.js";
import type { Figure, Section } from "../figures.js";
import type { Stage } from "../stage.js";

const COMMAND = fileURLToPath(new URL("../../../dist/cli/main.js", import.meta.url));
const REGIONS = ["r1", "r2", "r3", "r4"];
const NODES = 305;

/** `hopmq topology check`, from the start of its process to the end. */
export const topologyCheck: Section = async (stage) => [
  await timeCheck(stage, "Checking 305 nodes: stores with backup links", stores()),
  await timeCheck(stage, "Checking 305 nodes: a mesh with no two alike", mesh()),
];

async function timeCheck(stage: Stage, measure: string, topology: object): Promise<Figure> {
  const file = join(stage.directory(), "hopmq.yaml");
  writeFileSync(file, JSON.stringify({ network: "bench", ...topology }));
  const check = async () => {
    const { stdout } = await promisify(execFile)(process.execPath, [
      COMMAND,
      "topology",
      "check",
      "--topology",
      file,
    ]);
    assert.match(stdout, /305 nodes[^]*No failure of one link or node makes a loop/);
  };
  const times: number[] = [];
  for (let round = 0; round < (stage.quick ? 1 : 3); round++) times.push(await timed(check));
  return { measure, values: [median(times)], unit: "milliseconds", target: atMost(2000) };
}

/** Each store has a backup link to the next region, and the hub has both regions in a written route. */
function stores(): object {
  const range = (region: string) => `${region}-store-{1..75}`;
  const pairs = REGIONS.map((region, index) => [region, REGIONS[(index + 1) % REGIONS.length]!] as const);
  const routes = Object.fromEntries(pairs.map((pair) => [`${pair[0]}-store-*`, pair]));
  return {
    nodes: {
      hq: { address: "127.0.0.1:7400", routes },
      ...Object.fromEntries(REGIONS.map((name, index) => [name, { address: `127.0.0.1:${7401 + index}` }])),
      ...Object.fromEntries(REGIONS.map((region) => [range(region), {}])),
    },
    links: [
      { from: REGIONS, to: "hq" },
      ...pairs.flatMap(([region, next]) => [
        { from: range(region), to: region },
        { from: range(region), to: next, backup: true },
      ]),
    ],
  };
}

/** Each node has a link and a backup link to nodes before it, drawn at random. */
function mesh(): object {
  const dice = new Dice(1);
  const names = Array.from({ length: NODES }, (_, index) => `n${index}`);
  const links = names.slice(1).flatMap((from, index) => {
    const earlier = names.slice(0, index + 1);
    const ends = new Set([dice.pick(earlier), dice.pick(earlier)]);
    return Array.from(ends, (to, rank) => ({ from, to, cost: dice.pick([1, 2, 3]), backup: rank > 0 }));
  });
  const nodes = names.map((name, index) => [name, { address: `127.0.0.1:${7400 + index}` }]);
  return { nodes: Object.fromEntries(nodes), links };
}
