import { afterAll, describe, test } from "vitest";
import { KiB } from "../../src/model/units.js";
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
