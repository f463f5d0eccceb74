import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import type { DescMethod, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { expect } from "vitest";
import { readDelivery } from "../../src/client/read-delivery.js";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { ErrandService } from "../../src/gen/hopmq/v1/errand_pb.js";
import { StatusService } from "../../src/gen/hopmq/v1/status_pb.js";
import { TopologyService } from "../../src/gen/hopmq/v1/topology_pb.js";
import { MiB } from "../../src/model/units.js";
import type { Standing } from "../../src/testing/memory-network.js";
import { methodName } from "../../src/transport/unary.js";
import { ask, client, DENIED } from "../access/callers.js";
import { DAY, MINUTE, SECOND, story } from "./story.js";
import type { Story } from "./story.js";

const { getNode, createQueue, peekQueue, getQueue } = AdminService.method;

/** `way` is as in "hq s1": the node that is dialled, and the one that is to answer. */
async function askAt<Method extends DescMethod>(
  net: Story,
  way: string,
  method: Method,
  request: MessageInitShape<Method["input"]>,
  standing?: Standing,
): Promise<MessageShape<Method["output"]>> {
  const [host = "", node = ""] = way.split(" ");
  const errand = {
    node,
    method: methodName(method),
    request: toBinary(method.input, create(method.input, request)),
  };
  const { response } = await ask(
    net,
    host,
    standing ?? { machine: host },
    ErrandService.method.callAt,
    errand,
  );
  return fromBinary<Method["output"]>(method.output, response);
}

story(
  "a call reaches any node over the links, and brings back its answer or its error",
  "s1 - r1 - hq",
  async (net) => {
    for (const node of ["s1", "r1", "hq"])
      expect(await askAt(net, `hq ${node}`, getNode, {})).toMatchObject({ node });
    expect(await askAt(net, "hq s1", createQueue, { queue: "q" })).toMatchObject({
      name: "q@s1",
      created: true,
    });
    expect(net.logged(/The node hq asks to create the queue "q"/)).toHaveLength(1);
    await expect(askAt(net, "hq s1", getQueue, { queue: "none" })).rejects.toThrow("s1 has no queue none");
    await expect(askAt(net, "hq s2", getNode, {})).rejects.toMatchObject({ code: "UNKNOWN_NODE" });
    await expect(askAt(net, "hq s1", ErrandService.method.callAt, {})).rejects.toMatchObject({
      code: "BAD_ARGUMENT",
    });
  },
);

story(
  "a call for a node that is away fails at once, and is not made when it is back",
  "s1 - r1 - hq",
  async (net) => {
    await net.site("s1").stop();
    await net.pass(MINUTE);
    const askedAt = net.clock.now();
    await expect(askAt(net, "hq s1", createQueue, { queue: "q" })).rejects.toThrow(
      /^s1 cannot be reached. The link from r1 to s1 has been down for 1m/,
    );
    expect(net.clock.now() - askedAt).toBeLessThan(100);
    await net.site("s1").start();
    await net.untilLink("r1", "s1", "UP");
    await expect(askAt(net, "hq s1", getQueue, { queue: "q" })).rejects.toMatchObject({ code: "NOT_FOUND" });
  },
);

story(
  "a large answer crosses a slow line whole, and the link stays up",
  ["s1 - r1 - hq", { links: { "s1 - r1": { heartbeat: "1s" } } }],
  async (net) => {
    const body = Array.from({ length: MiB / 8 }, (_, index) => `${index}`.padEnd(8)).join("");
    await net.send("s1", "q", [body]);
    net.network.shape("s1", "r1", { delayMs: 100, bytesPerSecond: 64_000 });
    const askedAt = net.clock.now();
    const { deliveries } = await askAt(net, "hq s1", peekQueue, { queue: "q", count: 1 });
    expect(deliveries.flatMap(readDelivery).map((message) => message.text() === body)).toEqual([true]);
    expect(net.clock.now() - askedAt).toBeGreaterThan(10 * SECOND);
    expect(net.logged(/was silent/)).toEqual([]);
  },
);

story(
  "links that a stranger could join carry looks, and no orders",
  ["s1 - hq", { insecure: true, nodes: { hq: { listen: "0.0.0.0:7400" } } }],
  async (net) => {
    await net.send("s1", "q", ["secret"]);
    expect(await askAt(net, "hq s1", getQueue, { queue: "q" })).toMatchObject({ summary: { depth: 1n } });
    await expect(askAt(net, "hq s1", peekQueue, { queue: "q", count: 1 })).rejects.toMatchObject(DENIED);
    await expect(askAt(net, "hq s1", createQueue, { queue: "r" })).rejects.toThrow("Without TLS");
    await expect(askAt(net, "hq hq", TopologyService.method.applyTopology, {})).rejects.toThrow(
      "Without TLS",
    );
    expect(await askAt(net, "hq hq", createQueue, { queue: "r" })).toMatchObject({ created: true });
  },
);

const LEAVES = { s1: { transit: false }, s2: { transit: false } };
const ACCESS = { nodes: { s2: { admin: true } }, clients: { ops: { admin: true }, till: { send: "q" } } };

story(
  "the far node judges the caller, and a leaf speaks for nobody else",
  ["s1 - hq - r1, s2 - hq", { nodes: LEAVES, access: ACCESS }],
  async (net) => {
    expect(await askAt(net, "hq s1", createQueue, { queue: "q" }, client("ops"))).toMatchObject({
      created: true,
    });
    expect(net.logged(/The client ops asks to create/)).toHaveLength(1);
    await expect(askAt(net, "hq s1", getNode, {}, client("till"))).rejects.toThrow("may not administer hq");
    // The operator of a node has that node's rights elsewhere.
    await expect(askAt(net, "hq s1", getNode, {})).rejects.toThrow(/The node hq.* may not/);
    for (const node of ["hq", "r1", "s2"])
      await expect(askAt(net, `s1 ${node}`, getNode, {}, client("ops"))).rejects.toMatchObject(DENIED);
    expect(await askAt(net, "s2 r1", getNode, {})).toMatchObject({ node: "r1" });
  },
);

story(
  "a leaf with impossible figures spoils only its own part of a status",
  ["s1 - hq, s2 - hq", { nodes: LEAVES, access: ACCESS }],
  async (net) => {
    net.site("s1").skewMs = -(2 ** 63) - DAY;
    const { troubles } = await ask(net, "hq", client("ops"), StatusService.method.getStatus, {});
    expect(troubles).toMatchObject([
      { kind: "refusing", nodes: ["s1"], text: expect.stringContaining("impossible") },
    ]);
  },
);
