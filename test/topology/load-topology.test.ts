import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { parse as parseYaml } from "yaml";
import { decodeText } from "../../src/model/decode-text.js";
import { GiB, KiB } from "../../src/model/units.js";
import { loadCheckedTopology, parseCheckedTopology } from "../../src/routing/check-topology.js";
import { jsonSchemaText } from "../../src/topology/json-schema.js";
import { MAX_FILE_BYTES, MAX_PROBLEMS } from "../../src/topology/limits.js";
import { loadTopology, parseTopology } from "../../src/topology/load-topology.js";
import { STARTER_TOPOLOGY } from "../../src/topology/starter.js";
import { DEFAULT_QUEUE } from "../../src/topology/topology.js";
import { mistakesIn } from "./mistakes.js";

const retail = readFileSync("topology/retail.yaml", "utf8");
const read = (text) => parseTopology(text, "t.yaml");
const withNodes = (nodes) => `network: n\nnodes:\n  ${nodes.replaceAll("\n", "\n  ")}\n`;
const withLinks = (...links) =>
  withNodes("a: { address: 127.0.0.1:1 }\nb: { address: 127.0.0.1:2 }\nleaf:") +
  `links:\n${links.map((link) => `  - ${link}\n`).join("")}`;

const directory = mkdtempSync(join(tmpdir(), "hopmq-topology-"));
afterAll(() => rmSync(directory, { recursive: true }));

function saved(content) {
  const file = join(directory, "hopmq.yaml");
  writeFileSync(file, content);
  return file;
}

describe("reading", () => {
  test("what a file leaves out has its default", () => {
    const { nodes, links, insecure } = read(withLinks("{ from: leaf, to: a }"));
    const address = { host: "127.0.0.1", port: 1 };
    expect(insecure).toBe(false);
    expect(nodes.get("a")).toMatchObject({
      addresses: [address],
      listen: [address],
      transit: true,
      maxDiskBytes: Infinity,
      maxMessageBytes: GiB,
    });
    expect(nodes.get("leaf")).toMatchObject({ addresses: [], listen: [{ port: 7400 }], transit: false });
    expect(links).toEqual([
      {
        from: "leaf",
        to: "a",
        addresses: [address],
        cost: 1,
        backup: false,
        failoverAfterMs: 60_000,
        heartbeatMs: 10_000,
        rateBytesPerSecond: Infinity,
        compress: false,
        maxLaneBytes: Infinity,
        whenFull: "hold",
      },
    ]);
  });

  test("a link's settings are turned into numbers", () => {
    const link =
      "{ from: a, to: leaf, address: '[::1]:9', cost: 1_000, backup: true, failover_after: 5s, heartbeat: 1m30s, rate: 256KiB/s, compress: True, max_lane_bytes: 2 GiB, when_full: dead-letter }";
    expect(read(withLinks(link)).links).toEqual([
      {
        from: "a",
        to: "leaf",
        addresses: [{ host: "::1", port: 9 }],
        cost: 1000,
        backup: true,
        failoverAfterMs: 5000,
        heartbeatMs: 90_000,
        rateBytesPerSecond: 256 * KiB,
        compress: true,
        maxLaneBytes: 2 * GiB,
        whenFull: "dead-letter",
      },
    ]);
  });

  test("names are read as written, in NFC", () => {
    const names = ["001", "no", "1e3", "0x1F", "null", "true", "1.10", "constructor", "東京", "Zu\u0308rich"];
    const text =
      withNodes(`hq: { address: 127.0.0.1:1 }\n${names.join(":\n")}:`) +
      `links: [{ from: [${names.join()}], to: hq }]`;
    const expected = names.map((name) => name.normalize("NFC"));
    expect([...read(text).nodes.keys()]).toEqual(["hq", ...expected]);
    expect(read(text).links.map((link) => link.from)).toEqual(expected);
  });

  test("ranges keep their width and multiply", () => {
    const { nodes } = read(withNodes('"{uk, fr}-{09..10}":\ns{9..10}:'));
    expect([...nodes.keys()]).toEqual(["uk-09", "uk-10", "fr-09", "fr-10", "s9", "s10"]);
  });

  test("an exact name wins over its range, and the range over the defaults, in any order", () => {
    const range = "s{1..2}: { max_disk: 2GiB, queues: { q: { max_depth: 2, max_bytes: 2 } } }";
    const exact = "s1: { max_disk: 3GiB, queues: { q: { max_depth: 3 }, own: } }";
    const defaults =
      "defaults: { max_disk: 1GiB, max_message: 1KiB, queues: { q: { when_full: drop-oldest } } }";
    for (const entries of [`${range}\n${exact}`, `${exact}\n${range}`]) {
      const { nodes } = read(withNodes(entries) + defaults);
      expect(nodes.get("s1")).toMatchObject({ maxDiskBytes: 3 * GiB, maxMessageBytes: KiB });
      expect(nodes.get("s1").queues.get("q")).toEqual({
        ...DEFAULT_QUEUE,
        maxDepth: 3,
        maxBytes: 2,
        whenFull: "drop-oldest",
      });
      expect(nodes.get("s1").queues.has("own")).toBe(true);
      expect(nodes.get("s2").maxDiskBytes).toBe(2 * GiB);
    }
  });

  test("an alias stands for its anchor", () => {
    expect(read(withNodes("a: &small { max_disk: 1GiB }\nb: *small")).nodes.get("b").maxDiskBytes).toBe(GiB);
  });

  test("a link may be declared from both ends", () => {
    expect(read(withLinks("{ from: a, to: b }", "{ from: b, to: a }")).links).toHaveLength(2);
  });

  test("tls allows listening beyond loopback, and its directory is beside the file", () => {
    const text = `tls: { dir: certs }\n${withNodes("a: { address: hq.example:7400 }")}`;
    expect(parseTopology(text, "/etc/hopmq/hopmq.yaml").tls).toEqual({ dir: "/etc/hopmq/certs" });
  });

  test("insecure allows listening beyond loopback", () => {
    expect(read(`insecure: true\n${withNodes("a: { address: hq.example:7400 }")}`).insecure).toBe(true);
  });
});

describe("files as people save them", () => {
  const utf16 = (text) => Buffer.from(text, "utf16le");
  test.each([
    ["a byte order mark", `\ufeff${retail}`],
    ["CRLF", retail.replaceAll("\n", "\r\n")],
    ["CR", retail.replaceAll("\n", "\r")],
    ["UTF-16LE", utf16(`\ufeff${retail}`)],
    ["UTF-16BE", utf16(`\ufeff${retail}`).swap16()],
    ["UTF-16LE with no mark", utf16(retail)],
    ["UTF-16BE with no mark", utf16(retail).swap16()],
    ["non-breaking spaces", retail.replaceAll(" ", "\u00a0")],
    ["a comment in Latin-1", Buffer.from(`# café\n${retail}`, "latin1")],
    ["curly quotes in a comment", `# the “real” one\n${retail}`],
    ["JSON indented with tabs", JSON.stringify(parseYaml(retail), undefined, "\t")],
  ])("%s makes no difference", async (_, content) => {
    expect(await loadTopology(saved(content))).toEqual({ ...read(retail), text: expect.any(Function) });
  });

  test("a file that cannot be used says what to do", async () => {
    await expect(loadTopology(join(directory, "absent.yaml"))).rejects.toThrow("hopmq init");
    await expect(loadTopology(directory)).rejects.toThrow("This is a directory");
    await expect(loadTopology(saved("#".repeat(MAX_FILE_BYTES + 1)))).rejects.toThrow("larger than 4 MiB");
  });
});

describe("mistakes", () => {
  const bomb = Array.from({ length: 30 }, (_, n) => `k${n + 1}: &k${n + 1} [*k${n}, *k${n}]`).join("\n");
  test.each(
    [
      ["", '1:1: Something is missing from the topology. Add "network" and "nodes".'],
      ["network: n\nnodes:", "The topology has no nodes."],
      [withNodes("a: { adress: 127.0.0.1:1 }"), '3:8: "adress" is not a key of "a". Did you mean address?'],
      [withNodes("a: { max_disk:5GiB }"), "Put a space after the colon."],
      [withNodes("a:") + "ssl: { dir: certs }", '4:1: "ssl" is not a key'],
      [withNodes("a:") + "tls: {}", "dir"],
      [withNodes("a:") + "tls:", "dir"],
      [withNodes("a:") + 'tls: { dir: "" }', "dir"],
      [withNodes("a:") + "tls: { dir: }", "dir"],
      [withNodes("a:") + "tls: true", "tls"],
      [withNodes("a:") + "version: 2", "upgrade hopmq"],
      [withNodes("a:") + "---\nb:", "A second YAML document"],
      [withNodes("a:") + "links: { from: a, to: a }", "A list is needed for links."],
      [withNodes("a:") + "__proto__: { insecure: true }", '"__proto__" is not a key'],
      [withNodes("__proto__:"), '"__proto__" is not a valid node name.'],
      [withNodes("a:\na:"), '4:3: "a" is repeated from line 3.'],
      [withNodes("é:\ne\u0301:"), "is repeated from line 3."],
      [withNodes("hq:\nHQ:"), "4:3: HQ and hq differ only by case."],
      [withNodes("a: 127.0.0.1:1"), "needs keys and values"],
      [withNodes("a: { address: }"), "Nothing is written for address."],
      [withNodes("a: { address: 7400 }"), '3:17: "7400" is not a network address. Write HOST:PORT'],
      [withNodes("a: { max_disk: !!str 5GiB }"), "YAML tag"],
      [withNodes("a: { max_disk: 0 }"), "leaves no room"],
      [withNodes("a: { max_message: 17GiB }"), "Write 16 GiB or less."],
      [withNodes("a: { transit: maybe }"), "neither true nor false"],
      [withNodes("a: { queues: { to_b: } }"), "is reserved"],
      [withNodes("a: { queues: { q: { gap_timeout: 1m } } }"), "Add order: strict"],
      [withNodes("a: { queues: { q: { order: strict, gap_timeout: 0s } } }"), "from 10ms to 30d"],
      [withNodes("a: { queues: { q: { when_full: drop } } }"), "hold, drop-oldest, dead-letter"],
      [withLinks("{ from: leaf, to: a, failover_after: 8d }"), "is out of range"],
      [withNodes("a:\n  routes:\n    *-east: b"), "Put quotes round"],
      [withNodes("a: { address: hq.example:1 }"), 'add "insecure: true"'],
      [withNodes("a: { address: 127.0.0.1:1, listen: 0.0.0.0:1 }"), "3:38: a would listen on 0.0.0.0:1"],
      [
        withNodes("a: { address: 127.0.0.1:1 }\nb: { address: localhost:1 }"),
        "b and a both have the address",
      ],
      [withNodes("s{1..300}: { address: 127.0.0.1:1 }"), "s2 and s1 both have the address"],
      [withNodes("s{1..5}:\ns{5..9}:"), "s5 is already in the range on line 3."],
      [withNodes("s{9..1}:"), "counts downwards"],
      [withNodes("s{1-9}:"), "is not a range"],
      [withNodes("s{long,/}:"), '"s/" is not a valid node name.'],
      [withNodes("s{1..999999999999}:"), "more than 20,000 nodes"],
      [withNodes("s{1..15000}:\nt{1..15000}:"), "more than 20,000 nodes"],
      [withNodes("{a,b}:"), "Put quotes round"],
      [withNodes("“s{1..2}”:"), "3:3: “ is a curly quote."],
      [withNodes("a\u200b:"), "3:4: There is an invisible character"],
      ["network: n\nnodes:\n\ta:", "3:1: This line is indented with a tab."],
      [withLinks("{ from: a, to: lead }"), '7:20: There is no node "lead". Did you mean leaf?'],
      [withLinks("{ from: a }"), 'Add "to".'],
      [withLinks("{ from: a, to: a }"), "a is linked to itself."],
      [withLinks("{ from: a, to: leaf }"), "leaf cannot be dialled"],
      [withLinks("{ from: a, to: b, cost: 1.5 }"), "not a whole number"],
      [withLinks("{ from: a, to: b, heartbeat: 10 }"), "not a duration"],
      [withLinks("{ from: a, to: b, rate: 2Mbps }"), "not a rate"],
      [withLinks("{ from: a, to: b, rate: 2Mb/s }"), "not a rate"],
      [withLinks("{ from: leaf, to: [a, b], address: 127.0.0.1:9 }"), "One address cannot lead to several"],
      [withLinks("{ from: a, to: b }", "{ from: a, to: b }"), "repeated from line 7"],
      [withLinks("{ from: a, to: b }", "{ from: b, to: a, cost: 2 }"), "costs 2 here and 1 on line 7"],
      [withLinks('{ from: "s{1..9999}", to: "t{1..9999}" }'), "more than 100,000 links"],
      [withLinks("{ from: s{1..2}, to: a }"), "Put quotes round"],
      [`k0: &k0 x\n${bomb}`, "more than 1,000,000 keys and values"],
      ["```yaml\n" + retail + "```", "1:1: This line is a Markdown code fence."],
      [`a: &a ${"x".repeat(200_000)}\nb: [${"*a,".repeat(1000)}]`, "more than 1,000,000 keys and values"],
      ['// shops\n{ "network": "n" }', "1:1: This is not how a comment is written here."],
      ["a: &a [*a]", "has no anchor before it"],
      ["[".repeat(100) + "]".repeat(100), "nested more than 32 deep"],
    ].map(([text, expected]) => [expected, text]),
  )("one line says: %s", (expected, text) => {
    expect(mistakesIn(text, parseTopology)).toEqual([expect.stringContaining(expected)]);
  });

  test("a bad address is not also reported as a missing one", () => {
    expect(mistakesIn(withNodes("a:\nb: { address: nowhere }") + "links: [{ from: a, to: b }]")).toHaveLength(
      1,
    );
  });

  test("a flood of mistakes is cut short", () => {
    const lines = mistakesIn(Array.from({ length: 500 }, (_, n) => `key${n}: 1`).join("\n"));
    expect(lines).toHaveLength(MAX_PROBLEMS + 1);
    expect(lines.at(-1)).toContain("There are more mistakes.");
  });

  test("any bytes give a topology, or located mistakes that are safe to print", () => {
    const scrap = fc.oneof(
      fc.constantFrom(
        ..."{}[]:,-*&!?|>#'\"\n\t .0\u001b".split(""),
        "..",
        "&a ",
        "*a",
        "null",
        "\n  ",
        "- ",
        "? ",
      ),
      fc.string({ unit: "binary", maxLength: 3 }),
    );
    const edited = fc
      .array(fc.tuple(fc.nat(retail.length), fc.nat(12), scrap), { minLength: 1, maxLength: 4 })
      .map((edits) =>
        edits.reduce((text, [at, cut, added]) => text.slice(0, at) + added + text.slice(at + cut), retail),
      );
    const texts = fc.oneof(
      edited,
      fc.uint8Array().map(decodeText),
      fc.array(scrap).map((scraps) => scraps.join("")),
    );
    fc.assert(
      fc.property(texts, (text) => {
        for (const line of mistakesIn(text))
          expect(line).toMatch(/^t\.yaml:[1-9]\d*:[1-9]\d*: \P{Cc}+\. \P{Cc}+[.?]$/u);
      }),
      { seed: 1, numRuns: 1500 },
    );
  });
});

describe("what is shipped", () => {
  test.each([
    ["single", 1],
    ["chain", 3],
    ["retail", 9],
  ])("the %s example passes every check", async (name, nodes) => {
    expect((await loadCheckedTopology(`topology/${name}.yaml`)).nodes.size).toBe(nodes);
  });

  test("the starter is the chain", async () => {
    const chain = await loadTopology("topology/chain.yaml");
    expect({ ...parseCheckedTopology(STARTER_TOPOLOGY, "hopmq.yaml"), text: chain.text }).toEqual(chain);
  });

  test("schema.json is current (else run: npx tsx scripts/write-schema.ts)", () => {
    expect(JSON.parse(readFileSync("topology/schema.json", "utf8"))).toEqual(JSON.parse(jsonSchemaText()));
  });
});
