import { afterAll, test } from "vitest";
import { cleanUp, until } from "../support/processes.js";
import { Field } from "./field.js";

afterAll(cleanUp);

test("a busy node stops cleanly on SIGINT and SIGTERM, even when its line is a black hole", async (context) => {
  const { expect } = context;
  const field = await Field.create(context, "s1 - hq");
  const { sites } = field;
  await sites.start(...field.names);
  const [up, down] = [field.traffic("s1", "hq"), field.traffic("hq", "s1")];
  await Promise.all([up.stream(), down.stream()]);

  for (const [name, signal] of [
    ["s1", "SIGINT"],
    ["hq", "SIGTERM"],
  ] as const) {
    const moment = up.arrived.size + 500;
    await until(() => up.arrived.size > moment);
    if (name === "hq") field.line("s1").blackhole();
    const { status, log } = await sites.node(name).signal(signal);
    expect(status).toBe(0);
    expect(log.at(-1)!.msg).toBe(`${name} has stopped.`);
    expect(log.filter(({ level }) => level === "error")).toEqual([]);
    await field.line("s1").heal();
    await sites.start(name);
  }
  await field.audit();
  expect([...up.refused, ...down.refused]).toEqual([]);
});
