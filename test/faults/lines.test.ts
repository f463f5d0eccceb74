import { afterAll, describe, test } from "vitest";
import { KiB, MiB } from "../../src/model/units.js";
import { cleanUp, until } from "../support/processes.js";
import { Field } from "./field.js";
import { strike } from "./mayhem.js";

afterAll(cleanUp);

describe.concurrent("bad lines", () => {
  test("black holes, cuts and kill -9 cost nothing in either direction", async (context) => {
    const field = await Field.create(context, "s1 - r1 - hq");
    await field.sites.start(...field.names);
    const [up, down] = [field.traffic("s1", "hq"), field.traffic("hq", "s1")];
    await Promise.all([up.stream(), down.stream()]);
    await strike(field, up, { seed: 1, count: 5 });
    await field.audit();
  });

  test("a long line carries far more than 64 KiB at a time, each way", async (context) => {
    const field = await Field.create(context, "s1 - hq", ({ links }) => (links[0]!.heartbeat = "10s"));
    await field.sites.start(...field.names);
    const line = field.line("s1");
    line.shape({ delayMs: 50 });
    for (const [direction, from, to] of [
      ["up", "s1", "hq"],
      ["down", "hq", "s1"],
    ] as const) {
      await field.traffic(from, to, 16 * KiB).send(512);
      await until(async () => (await field.depth(from, "transmit")) === 0);
      context.expect(line.peakInFlight[direction]).toBeGreaterThan(MiB / 2);
    }
    await field.audit();
  });
});
