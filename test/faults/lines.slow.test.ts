import { afterAll, describe, test } from "vitest";
import { KiB, MiB } from "../../src/model/units.js";
import { cleanUp, until } from "../support/processes.js";
import { Field } from "./field.js";
import { bothEndsSay, strike } from "./mayhem.js";

afterAll(cleanUp);

describe.concurrent("bad lines", () => {
  test("thirty faults at random moments cost none of 10,000 messages each way", async (context) => {
    const field = await Field.create(context, "s1 - r1 - hq");
    await field.sites.start(...field.names);
    const [up, down] = [field.traffic("s1", "hq"), field.traffic("hq", "s1", KiB)];
    await Promise.all([up.stream(), down.stream()]);
    await strike(field, up, { seed: 2, count: 30 });
    await until(() => Math.min(up.accepted.size, down.accepted.size) >= 10_000);
    await field.audit();
  }, 180_000);

  test("a backlog that meets a black hole on its way survives a kill of its origin", async (context) => {
    const field = await Field.create(context, "s1 - r1 - hq");
    const { sites } = field;
    const line = field.line("s1");
    await line.cut();
    await sites.start(...field.names);
    const traffic = field.traffic("s1", "hq", KiB);
    await traffic.send(1000, 10);
    await traffic.consume();

    line.shape({ bytesPerSecond: 200 * KiB });
    await line.heal();
    await until(() => traffic.arrived.size >= 100);
    line.blackhole();
    await sites.kill("s1");
    await sites.start("s1");
    context.expect(await field.depth("s1")).toBeGreaterThan(0);
    line.shape({});
    await line.heal();
    await field.audit();
  });

  test("a neighbour that stops reading is sent no more than its credit", async (context) => {
    const field = await Field.create(context, "s1 - hq", ({ links }) => (links[0]!.heartbeat = "1m"));
    const { sites } = field;
    await sites.start(...field.names);
    const traffic = field.traffic("s1", "hq", 64 * KiB);
    await traffic.send(200);
    await until(async () => (await field.depth("s1")) === 0);
    sites.node("hq").child.kill("SIGSTOP");
    await traffic.send(300);
    const { depth, inFlight } = await sites.json("-n s1 queue show to_hq");
    context.expect(depth).toBe(300);
    context.expect(inFlight * 64 * KiB).toBeLessThanOrEqual(9 * MiB);
    sites.node("hq").child.kill("SIGCONT");
    await field.audit();
  });

  test("a link that stays down is logged once, however often it is dialled", async (context) => {
    const field = await Field.create(context, "s1 - hq");
    await field.sites.start("s1");
    const traffic = field.traffic("s1", "hq");
    await traffic.send(1000, 10);
    await until(() => field.line("s1").calls >= 8);
    context.expect(field.sites.node("s1").log.length).toBeLessThanOrEqual(3);
    await field.sites.start("hq");
    await field.audit();
  });

  test("both ends notice a black hole, on an idle link or a busy one, and in one direction too", async (context) => {
    const field = await Field.create(context, "s1 - hq");
    await field.sites.start(...field.names);
    const line = field.line("s1");
    for (const busy of [false, true]) {
      if (busy) await field.traffic("s1", "hq").stream();
      for (const direction of ["both", "up", "down"] as const) {
        await bothEndsSay(field, "s1", "hq", "up");
        const logs = field.names.map((name) => [name, field.sites.node(name).log.length] as const);
        line.blackhole(direction);
        await bothEndsSay(field, "s1", "hq", "down");
        const said = logs.flatMap(([name, seen]) => field.sites.node(name).log.slice(seen));
        context.expect(said.map(({ msg }) => msg).join("\n")).toContain("was silent for 750ms");
        await line.heal();
      }
    }
    await field.audit();
  });
});
