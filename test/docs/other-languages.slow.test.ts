import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { ROOT, sh, Shell } from "../package/shell.js";
import { findProgram } from "../support/broker-process.js";
import { cleanUp, Sites, tempDirectory } from "../support/processes.js";
import { expectPageWorks } from "./page.js";

afterAll(cleanUp);

/** Debian's packages are for its own Python, which need not be the first on the path. */
const PYTHON = "/usr/bin/python3";
const GRPCURL = findProgram("grpcurl", "/opt/grpcurl/bin");

const WITHOUT_PYTHON = spawnSync(PYTHON, ["-c", "import grpc, grpc_tools"]).status !== 0 && !process.env.CI;
// Debian has no grpcurl, so even CI may be without it.
const WITHOUT_GRPCURL = GRPCURL === undefined;

const ACCESS = { clients: { shop: { send: "orders", receive: "orders" }, idle: {} } };

async function securedNode() {
  const sites = await Sites.create("hq", (file) =>
    Object.assign(file, { tls: { dir: "certs" }, access: ACCESS }),
  );
  await sites.json("cert init");
  await sites.json("cert issue shop idle stranger");
  await sites.start("hq");
  return sites;
}

test.skipIf(WITHOUT_PYTHON || WITHOUT_GRPCURL)("the page's examples print what it shows", async () => {
  const programs = [`python3() { ${PYTHON} "$@"; }`, `grpcurl() { ${GRPCURL} "$@"; }`];
  await expectPageWorks("docs/other-languages.md", [...programs, "hopmq init", "hopmq up > up.log 2>&1 &"]);
});

describe.skipIf(WITHOUT_PYTHON)("Python", () => {
  test("the packed proto files compile, and the packed example works from them over TLS", async () => {
    const sites = await securedNode();
    const [unpacked, address] = [tempDirectory(), sites.address("hq")];
    await sh(`npm pack --silent --ignore-scripts --pack-destination '${unpacked}'`, ROOT);
    await sh(`tar xzf hopmq-*.tgz && '${ROOT}/node_modules/.bin/buf' build package/proto`, unpacked);
    const outputs = "--python_out=. --grpc_python_out=.";
    await sh(`${PYTHON} -m grpc_tools.protoc -I package/proto ${outputs} hopmq/v1/simple.proto`, unpacked);
    await sh("cp package/docs/examples/python/orders.py .", unpacked);
    const runAs = (name: string) =>
      new Shell(`${PYTHON} orders.py ${address} '${join(sites.directory, "certs")}' ${name}`, unpacked).ended;

    await sites.json("-n hq --identity shop send orders [1]");
    const { stdout, stderr } = await runAs("shop");
    expect(stdout.split("\n"), stderr).toEqual([
      expect.stringMatching(/^sent hq\./),
      "received {'number': 17, 'sku': 'tea'} at priority 7",
      "received [1] at priority 4",
      "",
    ]);
    expect(await sites.depth("orders@hq")).toBe(0);
    expect(await runAs("idle")).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^ACCESS_DENIED: .*orders@hq/),
    });
    await sites.stop("hq");
    expect(await runAs("shop")).toMatchObject({ status: 1, stderr: expect.stringMatching(/^UNAVAILABLE: /) });
  });
});

describe.skipIf(WITHOUT_GRPCURL)("grpcurl", () => {
  test("over TLS it needs a certificate, and an entry in access only for hopmq's own calls", async () => {
    const sites = await securedNode();
    const grpcurl = (name: string, words: string, data = "{}") => {
      const identity = name && `-cert certs/${name}.crt -key certs/${name}.key`;
      const options = `-max-time 60 -cacert certs/ca.crt ${identity} -d '${data}'`;
      return new Shell(`exec ${GRPCURL} ${options} ${sites.address("hq")} ${words}`, sites.directory);
    };
    const watch = grpcurl("stranger", "grpc.health.v1.Health/Watch");
    await watch.printed("SERVING");

    const described = await grpcurl("stranger", "describe").ended;
    expect(described).toMatchObject({ status: 0, stdout: expect.stringContaining("rpc SendMessage") });
    expect(described.stdout).not.toContain("hopmq.store");
    const send = (name: string) =>
      grpcurl(name, "hopmq.v1.SimpleService/SendMessage", '{"address": "orders", "priority": 9}').ended;
    expect((await send("stranger")).stderr).toContain("PermissionDenied");
    expect((await send("shop")).stdout).toContain('"recipients": 1');
    expect((await grpcurl("", "grpc.health.v1.Health/Check").ended).stderr).toContain("Unauthenticated");

    await sites.stop("hq");
    expect((await watch.ended).stdout.match(/\w*SERVING/g)).toEqual(["SERVING", "NOT_SERVING"]);
  });
});
