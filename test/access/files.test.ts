import { expect } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import type { Item } from "../../src/gen/hopmq/v1/recovery_pb.js";
import { destroy } from "../scenarios/reconciling.js";
import { fileFrom, forged, importAt, salvageAt } from "../scenarios/recovery.js";
import { story } from "../scenarios/story.js";
import { client, DENIED } from "./callers.js";

const STAR = "s1 - hq, s2 - hq";
const SHOP = {
  nodes: { s1: { transit: false }, s2: { transit: false }, hq: { queues: { sales: {} } } },
  access: {
    nodes: { "s*": { send: "sales@hq" } },
    clients: { ops: { admin: true }, rescuer: { admin: true, send: "sales@hq" } },
  },
};

story("a leaf's file is held to its name and its rights, as its link is", [STAR, SHOP], async (net) => {
  net.network.cut("s1", "hq");
  await net.send("s1", "sales@hq", ["purged"]);
  await net.ask("s1", AdminService.method.purgeQueue, { queue: "to_hq" });
  await net.send("s1", "sales@hq", ["sale"]);
  const file = await fileFrom(net, "s1", "hq");
  const foreign = ({ bundle, void: voided }: Item) => {
    Object.assign(bundle?.header ?? {}, { origin: "s2", path: ["s2", "s1"] });
    Object.assign(voided ?? {}, { origin: "s2" });
  };
  const astray = ({ bundle }: Item) => Object.assign(bundle?.header?.legs[0] ?? {}, { queue: "payroll" });

  for (const change of [foreign, astray])
    expect(await importAt(net, "hq", await forged(file, change))).toMatchObject({ left: 1, reason: DENIED });
  expect(await importAt(net, "hq", file)).toMatchObject({ taken: 1 });
  expect((await net.queue("sales@hq")).voided).toEqual({ purged: 1n });
  expect(await net.queueNames("hq")).not.toContain("payroll@hq");
});

story(
  "a salvage needs the node's own key or the right to send it, and a leaf's speaks only for it",
  [STAR, SHOP],
  async (net) => {
    net.network.cut("s1", "hq");
    await net.send("s1", "sales@hq", ["sale"]);
    const remains = destroy(net, "s1");
    const refused = { left: 1, reason: DENIED };

    expect(await salvageAt(net, "hq", "s2", remains)).toMatchObject(refused);
    expect(await salvageAt(net, "hq", "s1", remains, { standing: client("ops") })).toMatchObject(refused);
    expect(await salvageAt(net, "hq", "s1", remains, { standing: client("rescuer") })).toMatchObject({
      taken: 1,
    });
    expect(await salvageAt(net, "hq", "s1", remains)).toMatchObject({ taken: 1 });
    expect(await net.waiting("sales@hq")).toEqual(["sale"]);
  },
);
