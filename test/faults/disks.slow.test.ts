import { readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, test } from "vitest";
import { KiB, MiB } from "../../src/model/units.js";
import { tuningFor } from "../../src/store/level/tuning.js";
import { cleanUp, until } from "../support/processes.js";
import { Field } from "./field.js";
import type { Traffic } from "./traffic.js";

afterAll(cleanUp);

const DISK_BYTES = 64 * MiB;

/** The sizes of the node's reserve, and of all its other files together. */
function sizes({ sites }: Field, name: string) {
  const sizeOf = (file: string) =>
    statSync(join(sites.data(name), file), { throwIfNoEntry: false })?.size ?? 0;
  const files = readdirSync(sites.data(name)).filter((file) => file !== "RESERVE");
  return { reserve: sizeOf("RESERVE"), files: files.reduce((sum, file) => sum + sizeOf(file), 0) };
}

function logged({ sites }: Field, name: string, code: string) {
  return until(() => sites.node(name).log.some((line) => line.code === code));
}

async function sendUntilRefused(traffic: Traffic) {
  const before = traffic.refused.size;
  while (traffic.refused.size === before) await traffic.send(50);
}

async function sendUntilAccepted(traffic: Traffic) {
  const before = traffic.accepted.size;
  await until(async () => (await traffic.send(1), traffic.accepted.size > before));
}

describe.concurrent("full disks", { timeout: 120_000 }, () => {
  test.for(["s1", "r1", "hq"])(
    "when another program fills the disk of %s under load, traffic waits and then resumes by itself",
    async (name, context) => {
      const field = await Field.create(context, "s1 - r1 - hq");
      const disk = field.mount(name, DISK_BYTES);
      await field.sites.start(...field.names);
      const traffic = field.traffic("s1", "hq", KiB);
      await traffic.stream();
      await until(() => traffic.arrived.size > 2000 && sizes(field, name).reserve > 0);

      disk.fill();
      await logged(field, name, "DISK_FULL");
      // The other program takes the reserve too, as soon as the node gives it up.
      await until(() => (disk.fill(), sizes(field, name).reserve === 0));
      const upstream = field.names[field.names.indexOf(name) - 1];
      if (upstream) await until(async () => (await field.depth(upstream)) > 1000);

      disk.free();
      const moment = traffic.accepted.size + 1000;
      await until(() => traffic.arrived.size > moment);
      await field.audit();
      context.expect(new Set([...traffic.refused.values(), "DISK_FULL"]).size).toBe(1);
      await until(() => sizes(field, name).reserve > 0);
    },
  );

  test("a node restarts on a disk that another program has filled, refuses sends, and drains", async (context) => {
    const field = await Field.create(context, "s1 - hq");
    const { sites } = field;
    const disk = field.mount("s1", DISK_BYTES);
    await sites.start("s1");
    const traffic = field.traffic("s1", "hq", 4 * KiB);
    await traffic.send(3000);
    await until(() => sizes(field, "s1").reserve >= 10 * MiB);
    await sites.kill("s1");
    disk.fill();

    await sites.start("s1");
    await traffic.send(1);
    context.expect([...traffic.refused.values()]).toEqual(["DISK_FULL"]);
    await sites.start("hq");
    await field.audit();
    await until(() => sizes(field, "s1").files < MiB);
  });

  test("a node started on a disk with not a byte to spare waits for room", async (context) => {
    const field = await Field.create(context, "s1 - hq");
    const { sites } = field;
    const disk = field.mount("s1", DISK_BYTES);
    await sites.start("s1");
    const traffic = field.traffic("s1", "hq", KiB);
    await traffic.send(100);
    await sites.kill("s1");
    rmSync(join(sites.data("s1"), "RESERVE"), { force: true });
    disk.fill();

    await sites.start("s1", "hq");
    context.expect(await sites.run("-n s1 queue list")).toMatchObject({
      status: 1,
      stderr: context.expect.stringContaining("is full"),
    });
    disk.free();
    await sendUntilAccepted(traffic);
    await field.audit();
  });

  test("a backlog stops short of filling its disk, survives a restart there, and gives the room back", async (context) => {
    const { expect } = context;
    const field = await Field.create(context, "s1 - r1 - hq");
    const { sites } = field;
    for (const name of ["s1", "r1"]) field.mount(name, DISK_BYTES);
    await sites.start("s1", "r1");
    const traffic = field.traffic("s1", "hq", 4 * KiB);
    await until(async () => {
      await sendUntilRefused(traffic);
      return (await field.link("s1", "r1"))?.reason.includes("has paused");
    });
    expect(new Set(traffic.refused.values())).toEqual(new Set(["DISK_FULL"]));
    expect(traffic.accepted.size * 4 * KiB).toBeGreaterThan(DISK_BYTES / 2);

    for (const name of ["s1", "r1"]) {
      expect(sites.node(name).stderr).not.toContain("Nothing is taken");
      await sites.kill(name);
    }
    await sites.start(...field.names);
    await traffic.consume();
    await sendUntilAccepted(traffic);
    await field.audit();
    for (const name of ["s1", "r1"]) {
      await until(() => sizes(field, name).files < 10 * MiB);
      expect(sites.node(name).stderr).not.toContain("Nothing is taken");
    }
  });

  test("a drained backlog hands its disk back, and the reserve that grew with it", async (context) => {
    const field = await Field.create(context, "s1 - hq");
    await field.sites.start("s1");
    await field.traffic("s1", "hq", 64 * KiB).send(800);
    await until(() => sizes(field, "s1").reserve === tuningFor(Infinity).maxReserveBytes);
    await field.sites.start("hq");
    await field.audit();
    for (const name of field.names) {
      await until(() => sizes(field, name).files < 10 * MiB && sizes(field, name).reserve <= 32 * MiB);
    }
  });
});
