import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, afterEach, expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../../src/client/index.js";
import { startNode } from "../../src/server/index.js";
import type { NodeOptions } from "../../src/server/index.js";
import { failure, numbered, sendAll, takeTexts } from "../support/messages.js";
import { cleanUp, freePorts, Sites } from "../support/processes.js";

afterAll(cleanUp);
afterEach(() => void vi.unstubAllEnvs());

async function site() {
  const sites = await Sites.create("mq1 - mq2");
  const path = (name: string) => join(sites.directory, name);
  const options = { topology: path("hopmq.yaml"), node: "mq1", data: path("mq1") };
  const start = async (changes: Partial<NodeOptions> = {}) => {
    const node = await startNode({ ...options, ...changes });
    onTestFinished(() => node.stop());
    return node;
  };
  return { options, path, start };
}

test("a client sends through a restart of an embedded node, and another node delivers", async () => {
  const { path, start } = await site();
  const mq1 = await start();
  const [unused] = await freePorts(1);
  const sender = await connect([`127.0.0.1:${unused}`, mq1.address]);
  const sending = sendAll(sender, "orders@mq2", numbered(3000));
  await mq1.stop();
  await start();
  await sending;

  vi.stubEnv("HOPMQ_NODE", (await start({ node: "mq2", data: path("mq2") })).address);
  const receiver = await connect();
  expect(await takeTexts(receiver, "orders", 3000)).toEqual(numbered(3000));
  await Promise.all([sender.close(), receiver.close()]);
});

test("connect says what is wrong", async () => {
  const address = `127.0.0.1:${(await freePorts(1))[0]}`;
  await expect(connect(address)).rejects.toEqual(failure("UNREACHABLE", `${address} refused`));
  await expect(connect("127.0.0.1")).rejects.toEqual(failure("BAD_ARGUMENT", "HOST:PORT"));
  for (const options of [{ timeout: "soon" }, { timeout: -1 }, { maxBuffer: 0 }, { nane: "x" }]) {
    await expect(connect(address, options)).rejects.toEqual(failure("BAD_ARGUMENT"));
  }
  vi.stubEnv("HOPMQ_NODE", "mq3");
  await expect(connect()).rejects.toEqual(failure("BAD_ARGUMENT", /HOPMQ_NODE.*"mq3".*HOST:PORT/));
});

test("startNode says what is wrong, and leaves nothing locked", async () => {
  const { options, path, start } = await site();
  const refuses = (changes: object, code: string, message: string) =>
    expect(start(changes)).rejects.toEqual(failure(code, message));
  writeFileSync(path("bad.yaml"), "network: x\nnodez: {}\n");
  await expect(startNode(undefined as never)).rejects.toEqual(failure("BAD_ARGUMENT", "topology: FILE"));
  await refuses({ log: {} }, "BAD_ARGUMENT", "debug, info, warn and error");
  await refuses({ port: 1 }, "BAD_ARGUMENT", '"port"');
  await refuses({ topology: path("none.yaml") }, "BAD_TOPOLOGY", "no such file");
  await refuses({ topology: path("bad.yaml") }, "BAD_TOPOLOGY", "bad.yaml:2:1");
  await refuses({ node: "mq11" }, "UNKNOWN_NODE", "Did you mean mq1?");

  const node = await start();
  await refuses({}, "STORE_LOCKED", options.data);
  await refuses({ data: path("other") }, "PORT_IN_USE", node.address);
  await node.stop();
  await refuses({ node: "mq2" }, "STORE_FOREIGN", "mq1");
  await start({ data: path("other") });
});

test("a program ends by itself, and quietly, once it has closed what it opened", async () => {
  const { options } = await site();
  const built = (path: string) => JSON.stringify(new URL(`../../dist/${path}/index.js`, import.meta.url));
  const program = `
    import { connect } from ${built("client")};
    import { startNode } from ${built("server")};
    const node = await startNode(${JSON.stringify(options)});
    const mq = await connect(node.address);
    mq.consume("idle", () => {});
    await mq.send("held", "x");
    await mq.receive("held").next();
    mq.send("orders", "not awaited").then(() => console.log("sent"));
    await mq.close();
    await node.stop();`;
  const run = promisify(execFile)(process.execPath, ["--input-type=module", "-e", program], {
    timeout: 30_000,
  });
  expect(await run).toEqual({ stdout: "sent\n", stderr: "" });
});
