import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { startNetwork } from "../../src/testing/index.js";

async function start(...parameters: Parameters<typeof startNetwork>) {
  const network = await startNetwork(...parameters);
  onTestFinished(() => network.close());
  return network;
}

async function first(client, queue) {
  return (await client.receive(queue).next()).value;
}

/** Lets a test wait for a line of a node's log. */
function listeningLog() {
  const lines: string[] = [];
  const note = ({ node }: { node?: string }, text: string) => void lines.push(`${node}: ${text}`);
  return { lines, log: { debug: note, info: note, warn: note, error: note } };
}

test("the manual's example passes, and its process ends by itself", async () => {
  const [, example] = /```js\n(.*?)```/s.exec(await readFile("docs/testing.md", "utf8")) ?? [];
  const run = promisify(execFile)(process.execPath, ["--input-type=module", "--test-reporter=tap"]);
  run.child.stdin?.end(example);
  expect((await run).stdout).toContain("# pass 1");
});

test("nothing crosses a cut link until it heals", async () => {
  const { lines, log } = listeningLog();
  const network = await start("s1 - r1 - hq\ns2 - r1", { log });
  await expect.poll(() => lines).toContain("s1: The link to r1 is up.");
  network.cut("r1", "s1");
  await (await network.connect("s1")).send("sales@hq", "held");
  await (await network.connect("s2")).send("sales@hq", "free");
  const sales = (await network.connect("hq")).receive("sales");
  expect((await sales.next()).value?.text()).toBe("free");
  network.heal("s1", "r1");
  expect((await sales.next()).value?.text()).toBe("held");
});

test("a restart keeps messages and clients, and marks what comes again", async () => {
  const network = await start("mq1");
  const client = await network.connect("mq1");
  await client.send("jobs", "one");
  const jobs = client.receive("jobs");
  expect((await jobs.next()).value?.redelivered).toBe(false);
  await network.restart("mq1");
  expect((await jobs.next()).value?.toJSON()).toMatchObject({ body: "one", redelivered: true });
});

test("steps that are not awaited take place in turn", async () => {
  const network = await start("mq1");
  const steps = [network.restart("mq1"), network.restart("mq1"), network.stop("mq1"), network.stop("mq1")];
  await expect(network.connect("mq1")).rejects.toMatchObject({ code: "UNREACHABLE" });
  steps.push(network.start("mq1"), network.start("mq1"));
  await (await network.connect("mq1")).send("jobs", "one");
  await Promise.all(steps);
});

test("closing finishes a send that waits for a stopped node, and then refuses everything", async () => {
  const network = await start("mq1");
  const client = await network.connect("mq1");
  await network.stop("mq1");
  const sent = client.send("jobs", "one");
  await network.close();
  expect(await sent).toMatchObject({ recipients: 1 });
  await expect(network.start("mq1")).rejects.toMatchObject({ code: "CLOSED" });
});

test("a topology keeps its limits, and its leaves and proxies need no ports", async () => {
  const text = `
    network: shops
    nodes:
      hq: { address: 127.0.0.1:7400, max_message: 1KiB }
      "shop-{1..2}": {}
    links: [{ from: "shop-{1..2}", to: hq, address: 127.0.0.1:9400 }]`;
  const network = await start({ text });
  await (await network.connect("shop-1")).send("notes@shop-2", "hello");
  expect((await first(await network.connect("shop-2"), "notes")).path).toEqual(["shop-1", "hq", "shop-2"]);
  const tooLarge = (await network.connect("hq")).send("notes", "x".repeat(2000));
  await expect(tooLarge).rejects.toMatchObject({ code: "TOO_LARGE" });
});

test("a topology file is read", async () => {
  const network = await start({ file: "topology/chain.yaml" });
  await (await network.connect("mq1")).send("orders@mq3", "hello");
  expect((await first(await network.connect("mq3"), "orders")).text()).toBe("hello");
});

test.each([
  ["", "BAD_ARGUMENT", "Draw a network like"],
  ["a -> b", "BAD_ARGUMENT", "is not a node's name"],
  ["a - ", "BAD_ARGUMENT", "is not a node's name"],
  ["network: demo", "BAD_ARGUMENT", "{ text }"],
  ["a - a", "BAD_TOPOLOGY", "the drawing"],
  [undefined, "BAD_ARGUMENT", "needs a drawing"],
  [{ file: "a", text: "b" }, "BAD_ARGUMENT", "needs a drawing"],
  [{ file: "missing.yaml" }, "BAD_TOPOLOGY", "no such file"],
])("%j is refused", async (source, code, words) => {
  await expect(startNetwork(source as string)).rejects.toMatchObject({
    code,
    message: expect.stringContaining(words),
  });
});

test("a wrong name or option is refused, so that no test passes without its outage", async () => {
  const network = await start("mq1 - mq2 - mq3");
  expect(() => network.cut("mq1", "mq3")).toThrow("no link between mq1 and mq3");
  expect(() => network.heal("mq1", "mq22")).toThrow("mq2");
  await expect(network.restart("hq")).rejects.toMatchObject({ code: "UNKNOWN_NODE" });
  await expect(startNetwork("mq1", { logs: console } as object)).rejects.toThrow("log");
  await expect(startNetwork("mq1", { log: true } as object)).rejects.toThrow("log must have");
});
