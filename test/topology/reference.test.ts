import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse as parseYaml } from "yaml";
import { parseTopology } from "../../src/topology/load-topology.js";
import { fileSchema, linkSchema, nodeSchema, queueSchema } from "../../src/topology/schema.js";
import { mistakesIn } from "./mistakes.js";

const page = readFileSync("docs/topology.md", "utf8");

/** The keys under a heading, each with its default if that begins with a value as a file would have it. */
function rowsUnder(heading: string) {
  const section = page.split(/^#+ /m).find((text) => text.startsWith(`${heading}\n`))!;
  return Array.from(
    section.matchAll(/^\| `([$\w]+)` +\| (?:`(\w+)`|([\d,]+))?/gm),
    ([, key, word, count]) => ({
      key,
      fallback: word ?? count?.replaceAll(",", ""),
    }),
  );
}

/** What a file comes to, which has one of each kind of thing and `settings` in the one that `heading` describes. */
function readWith(heading: string, settings: object) {
  const at = (place: string) => (place === heading ? settings : {});
  const queue = { provide: [{ service: "s", ...at("A provider") }], ...at("A queue") };
  const file = {
    network: "n",
    nodes: { a: { address: "127.0.0.1:1", queues: { q: queue }, ...at("A node") }, b: {} },
    links: [{ from: "b", to: "a", ...at("A link") }],
    services: { s: at("A service") },
    rules: { r: { cases: [{ where: "type == 'x'", to: "q@a" }], ...at("A rule") } },
    ...at("Top level"),
  };
  return JSON.stringify({ ...parseTopology(JSON.stringify(file), "t.json"), digest: "" }, (_, value) =>
    value instanceof Map ? [...value] : value,
  );
}

describe("docs/topology.md", () => {
  test.each([
    ["Top level", fileSchema],
    ["A node", nodeSchema],
    ["A queue", queueSchema],
    ["A link", linkSchema],
  ])("%s: has every key, and no other", (heading, { shape }) => {
    const keys = rowsUnder(heading).map(({ key }) => key);
    expect(keys.sort()).toEqual(Object.keys(shape).sort());
  });

  test.each(["Top level", "A node", "A queue", "A provider", "A service", "A rule", "A link"])(
    "%s: a key that is set to its default changes nothing",
    (heading) => {
      // The default of `listen` names another key.
      const rows = rowsUnder(heading).filter(({ key, fallback }) => fallback && key !== "listen");
      expect(rows).not.toEqual([]);
      for (const { key, fallback } of rows) {
        const needed = key === "gap_timeout" ? { order: "strict" } : {};
        expect(readWith(heading, { ...needed, [key]: parseYaml(fallback) }), key).toEqual(
          readWith(heading, needed),
        );
      }
    },
  );

  test("its examples pass every check", () => {
    const examples = Array.from(page.matchAll(/```yaml\r?\n(.*?)```/gs), ([, text]) => text);
    expect(examples.length).toBeGreaterThan(0);
    expect(examples.flatMap((text) => mistakesIn(text))).toEqual([]);
  });
});
