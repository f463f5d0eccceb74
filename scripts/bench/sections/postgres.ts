import assert from "node:assert/strict";
import { connect } from "hopmq";
import { KiB } from "../../../src/model/units.js";
import { Postgres, WITHOUT_POSTGRES } from "../../../test/support/postgres.js";
import { freePorts, until } from "../../../test/support/processes.js";
import { atMost, median, perSecond, timed } from "../figures.js";
import type { Figure, Section } from "../figures.js";
import { consume, startChain, startSites } from "../hopmq.js";
import type { Stage } from "../stage.js";
import { Traffic, WINDOW } from "../traffic.js";
import type { Send } from "../traffic.js";

const ROUNDS = 3;
const MAX_SENDS = 500_000;
const TAKEOVER_MS = 5000;

/** The chain with its stores in PostgreSQL, and how soon a standby serves. */
export const postgres: Section = async (stage) => {
  if (WITHOUT_POSTGRES) {
    console.error("  PostgreSQL is not installed, so this is left out.");
    return [];
  }
  const server = await Postgres.create();
  const newStore = async () => ({ store: server.url(await server.createDatabase()) });
  stage.onDestroy(() => server.destroy());
  const all = await newStore();
  return [
    await chainRate(stage, "no node", {}),
    await chainRate(stage, "the middle node", { mq2: await newStore() }),
    await chainRate(stage, "all three nodes", { mq1: all, mq2: all, mq3: all }),
    ...(await takeovers(stage, await newStore())),
  ];
};

async function chainRate(stage: Stage, which: string, nodes: Record<string, object>): Promise<Figure> {
  const count = stage.scaled(40_000);
  const traffic = new Traffic(KiB);
  const { send } = await startChain(stage, traffic.check, { nodes });
  await traffic.carry(send, count);
  const rates = [];
  for (let round = 0; round < ROUNDS; round++) rates.push(perSecond(count, await traffic.carry(send, count)));
  console.error(`  ${which}: ${rates.map(Math.round).join("/s, ")}/s`);
  await stage.clear();
  return { measure: `Chain, 1 KiB, ${which} in PostgreSQL`, values: [median(rates)], unit: "perSecond" };
}

/** A client keeps sending through a pair to its neighbour, while first one process fails and then the other. */
async function takeovers(stage: Stage, settings: object): Promise<Figure[]> {
  const address = (await freePorts(2)).map((port) => `127.0.0.1:${port}`);
  const { sites } = await startSites(stage, ["hq", "far"], { nodes: { hq: { ...settings, address } } });
  const [{ server: first }, far] = sites;
  const second = first.twin();
  await second.start();
  const traffic = new Traffic(KiB);
  await consume(far, "orders", traffic.check);
  const client = await connect(address);
  stage.onClear(() => client.close());

  const send: Send = (body, confirmed) => void client.send("orders@far", body).then(confirmed);
  await traffic.carry(send, stage.scaled(20_000));
  const load = new AbortController();
  const loaded = (async () => {
    while (!load.signal.aborted && traffic.sent < MAX_SENDS) await traffic.send(send, 4 * WINDOW);
  })();
  await traffic.arrival(traffic.arrived + WINDOW);
  const killedMs = await timed(async () => {
    const firstUnsent = traffic.sent + 1;
    await first.stop("SIGKILL");
    await traffic.arrival(firstUnsent);
  });
  load.abort();
  await loaded;
  await traffic.arrival();
  traffic.audit();

  // A client that was connected to a paused process has its own heartbeats to wait for, so a new one asks.
  await first.start();
  const pausedMs = await timed(async () => {
    second.signal("SIGSTOP");
    const newcomer = await until(() => connect(address[0]).catch(() => undefined));
    assert.equal((await newcomer.send("local", "")).duplicate, false);
    await newcomer.close();
  });
  await second.stop("SIGKILL");
  const common = { unit: "milliseconds", target: atMost(TAKEOVER_MS) } as const;
  return [
    {
      measure: "Standby: active killed under load, until new messages arrive",
      values: [killedMs],
      ...common,
    },
    { measure: "Standby: active paused, until a send is accepted", values: [pausedMs], ...common },
  ];
}
