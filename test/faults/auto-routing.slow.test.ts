import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { cleanUp, freePorts, hopmq, Run, tempDirectory, until } from "../support/processes.js";

afterAll(cleanUp);

const NAMES = ["store", "north", "east", "hq"];
const QUICK = { heartbeat: "300ms", failover_after: "500ms" };
const LINKS = [
  { from: "store", to: "north", ...QUICK },
  { from: "store", to: "east", backup: true, ...QUICK },
  { from: "north", to: "hq", ...QUICK },
  { from: "east", to: "hq", ...QUICK },
];

test("four processes that know only their neighbours find each other, and go round one that is killed", async () => {
  const cwd = tempDirectory();
  const ports = await freePorts(NAMES.length);
  const addressOf = (name: string) => `127.0.0.1:${ports[NAMES.indexOf(name)]}`;
  const placeOf = (name: string) => ({ [name === "store" ? "listen" : "address"]: addressOf(name) });
  const at = (name: string, command: string) =>
    hopmq(`--topology ${name}.yaml -n ${name} ${command}`, { cwd });
  const routeOf = async (name: string, to: string) => {
    const { status, stdout } = await at(name, `topology routes ${name} --live --json`);
    return status === 0 ? JSON.parse(stdout).find(({ destination }) => destination === to) : undefined;
  };

  const running = new Map<string, Run>();
  for (const name of NAMES) {
    const links = LINKS.filter(({ from, to }) => from === name || to === name);
    const nodes = Object.fromEntries(
      links.flatMap(({ from, to }) => [from, to]).map((end) => [end, placeOf(end)]),
    );
    if (name === "store") nodes.store.queues = { prices: { subscribe: "prices.*" } };
    writeFileSync(
      join(cwd, `${name}.yaml`),
      JSON.stringify({ network: "shops", routing: "auto", nodes, links }),
    );
    expect(await at(name, "topology check")).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("automatic"),
    });
    running.set(name, new Run(`--topology ${name}.yaml serve ${name}`, { cwd }));
  }
  expect((await at("store", "route sales@hq --from store")).stderr).toContain("topology routes store --live");

  await until(async () => (await routeOf("store", "hq"))?.via === "north");
  await until(async () => (await at("store", "subscription list --json")).stdout.match(/"learned": ?true/));
  expect(await at("store", "send sales@hq first")).toMatchObject({ status: 0 });
  expect((await at("hq", "receive sales --wait 20s")).lines).toEqual(["first"]);
  expect(await at("store", "send sales@depot lost")).toMatchObject({
    status: 4,
    stderr: expect.stringContaining('store knows of no node "depot"'),
  });

  await running.get("north")!.signal("SIGKILL");
  await at("store", "send sales@hq second");
  await at("hq", "publish prices.eu cheap");
  expect((await at("hq", "receive sales --wait 20s")).lines).toEqual(["second"]);
  expect((await at("store", "receive prices --wait 20s")).lines).toEqual(["cheap"]);
  expect(await routeOf("store", "hq")).toMatchObject({ via: "east", reason: "backup link", cutOff: false });
});
