import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import type { Need } from "../../src/access/need.js";
import { Policy } from "../../src/access/policy.js";
import { checkTopologyFile, parseCheckedTopology } from "../../src/routing/check-topology.js";
import { cleanUp, tempDirectory } from "../support/processes.js";
import { mistakesIn } from "../topology/mistakes.js";

afterAll(cleanUp);

const NETWORK = `network: n
nodes: { hq: { address: 127.0.0.1:7400 }, "s{1..3}": {} }
links: [{ from: "s{1..3}", to: hq }]
`;

function allows(access: string, name: string, need: Need): boolean {
  const topology = parseCheckedTopology(
    `${NETWORK}access: { nodes: { s1: { send: "**", publish: "**", subscribe: "**", bind: "**" } }, ${access} }`,
    "t.yaml",
  );
  return !new Policy(topology, "s1").judgeOf({ identity: { kind: "client", name }, loopback: true })(need);
}

test.each<[Need["right"], string, string[], string[]]>([
  ["send", "sales@hq", ["sales@hq"], ["sales@s1", "sales2@hq", "sales@h*", "Sales@hq"]],
  ["send", "*@*", ["a@hq", "a@s*"], ["service:a", "list:a", "rule:a", "user:a"]],
  ["send", "a*@s*", ["a@s1", "ab@s*1"], ["a@*", "a@*s", "ba@s1"]],
  ["send", "*", ["a@s1"], ["a@hq", "a@s*", "service:a"]],
  ["send", "**", ["a@hq", "list:a"], []],
  ["send", "service:*", ["service:a"], ["user:a", "service@hq"]],
  ["publish", "sales.{node}.**", ["sales.s1", "sales.s1.a.b"], ["sales.s2", "sales"]],
  ["subscribe", "a.*", ["a.b", "a.*"], ["a.**", "*.b", "**", "a.b.c", "a"]],
  ["subscribe", "a.**.z", ["a.z", "a.*.z", "a.**.y.z"], ["a.**", "**.z", "a.*"]],
  ["receive", "in-{client}", ["in-till@s1"], ["in-ops@s1", "in-till@hq"]],
  ["receive", "**", ["a@s1"], ["dead-letters@s1", "invalid-messages@s1"]],
  ["receive", "dead-letters@*", ["dead-letters@s1"], ["invalid-messages@s1"]],
  ["bind", "user:{client}", ["user:till"], ["user:ops", "service:till"]],
  ["send", "cafe\u0301@hq", ["caf\u00e9@hq"], []],
])("%s: %s", (right, grant, allowed, refused) => {
  const access = `clients: { till: { ${right}: "${grant}" } }`;
  expect([...allowed, ...refused].filter((on) => allows(access, "till", { right, on }))).toEqual(allowed);
});

test("the rights of every entry that matches add up, and no certificate is a sender that the node uses", () => {
  const access = `clients: { "*": { send: a }, "till-*": { send: b }, till-1: { send: c } }`;
  const queuesOf = (name: string) =>
    ["a", "b", "c"].filter((queue) => allows(access, name, { right: "send", on: `${queue}@s1` }));
  expect(["till-1", "till-2", "ops", "report"].map((name) => queuesOf(name).join(""))).toEqual([
    "abc",
    "ab",
    "a",
    "",
  ]);
});

test.each([
  ["nodes: { hqq: {} }", 'There is no node "hqq". Did you mean hq?'],
  ['nodes: { "s{1..4}": {} }', 'There is no node "s4".'],
  ['nodes: { "x*": {} }', 'No node matches "x*".'],
  ["client: {}", "Did you mean clients?"],
  ["clients: { a: { recieve: q } }", "Did you mean receive?"],
  ["clients: { a: { send: q@hqq } }", "Did you mean hq?"],
  ['clients: { a: { send: "rule:r" } }', 'There is no rule "r".'],
  ['clients: { a: { send: "topic:a" } }', "Put its pattern under publish or subscribe."],
  ['clients: { a: { send: "servce:a" } }', "Did you mean service?"],
  ['clients: { a: { send: "a@hq, b@hq" } }', "Write them as a list"],
  ["clients: { a: { send: tmp.*@hq } }", "replies to requests need no right"],
  ['clients: { a: { publish: "topic:a" } }', 'without "topic:"'],
  ["clients: { a: { subscribe: prices* } }", "is not a topic pattern"],
  ['clients: { a: { receive: "service:a" } }', "put it under bind"],
  ["clients: { a: { bind: stock } }", "Write service:, user: or list: and a name"],
  ["clients: { a: { admin: [hq] } }", "needs one value"],
  ['clients: { "*": { admin: true }, a: { admin: false } }', "rights only add up"],
  ['nodes: { hq: { send: "{client}@hq" } }', "cannot depend on the client"],
])("the mistake in %s is named", (access, words) => {
  expect(mistakesIn(`${NETWORK}access: { ${access} }`)).toEqual([expect.stringMatching(/^t.yaml:4:\d+: /)]);
  expect(mistakesIn(`${NETWORK}access: { ${access} }`)[0]).toContain(words);
});

test("what the file declares and access would defeat is a mistake", () => {
  const scheduled = `${NETWORK}lists: { both: [a@hq, b@hq] }\nschedules: { x: { at: s1, cron: "0 0 * * *", to: "list:both" } }\n`;
  const withRights = (send: string) => mistakesIn(`${scheduled}access: { nodes: { s1: { send: ${send} } } }`);
  expect(withRights("a@hq")).toEqual([
    expect.stringContaining("The schedule x would be refused. The node s1 may not send to b@hq."),
  ]);
  expect([...withRights('"*@hq"'), ...withRights('"list:both"')]).toEqual([]);

  const subscribed = `${NETWORK}defaults: { queues: { q: { subscribe: news } } }\naccess: {}\n`;
  expect(mistakesIn(subscribed)).toEqual([]);
  expect(mistakesIn(`${subscribed}routing: auto`)[0]).toContain("The node hq may not subscribe to news.");
});

async function adviceOn(text: string) {
  const file = join(tempDirectory(), "hopmq.yaml");
  writeFileSync(file, text);
  const { problems, advice } = await checkTopologyFile(file);
  expect(problems).toEqual([]);
  return advice.map(({ message }) => message);
}

test("the check points out rights that will not do what they seem to", async () => {
  const access = 'access:\n  nodes: { "s*": {} }\n  clients: { a: { publish: x, send: [own, q@hq] } }';
  expect(await adviceOn(NETWORK.replace('"s{1..3}": {}', '"s{1..3}": { transit: true }') + access)).toEqual([
    "No neighbour holds s1, s2 and s3 to these rights, since transit nodes are trusted.",
    "Without tls no client has a certificate, so these entries apply to nobody.",
    "No node has this right, so a can use it nowhere.",
    "No node has this right, so a can use it only at the queue's own node.",
  ]);
});

test("it has nothing to say of the manual's example", async () => {
  const [, example] = /```yaml\n(.*?)```/s.exec(readFileSync("docs/security.md", "utf8"))!;
  expect(await adviceOn(example!)).toEqual([]);
});
