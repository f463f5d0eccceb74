import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/index.js";
import { MiB } from "../../src/model/units.js";
import { Postgres, WITHOUT_POSTGRES } from "../support/postgres.js";
import { cleanUp, freePorts, Sites, until } from "../support/processes.js";
import type { Run } from "../support/processes.js";

/** Sends that each sender has unconfirmed. */
const WINDOW = 200;
const MAX_SENDS = 500_000;

describe.skipIf(WITHOUT_POSTGRES)("a node in PostgreSQL", () => {
  let server: Postgres;
  beforeAll(async () => void (server = await Postgres.create()));
  afterEach(cleanUp);
  afterAll(() => server.destroy());

  /** shop - hq - far, where hq is a pair. */
  async function startPair() {
    const store = server.url(await server.createDatabase());
    const addresses = (await freePorts(2)).map((port) => `127.0.0.1:${port}`);
    const sites = await Sites.create("shop - hq - far", ({ nodes, links }) => {
      nodes.hq = { address: addresses, store };
      for (const link of links) link.heartbeat = "1s";
    });
    const serve = async (words: string) => {
      const process = sites.begin("serve hq");
      await logged(process, words);
      return process;
    };
    await sites.start("shop", "far");
    const [active, standby] = [await serve("is listening"), await serve("is standing by")];
    return { sites, addresses, active, standby, serve };
  }

  /** Keeps messages going from the pair, through it and to it. */
  async function startLoad({ sites, addresses }: Awaited<ReturnType<typeof startPair>>) {
    const [atHq, atShop, atFar] = await Promise.all(
      [addresses, sites.address("shop"), sites.address("far")].map((address) => connect(address)),
    );
    const ways = [
      { sender: atHq!, to: "from@far", receiver: atFar! },
      { sender: atShop!, to: "through@far", receiver: atFar! },
      { sender: atShop!, to: "to@hq", receiver: atHq! },
    ].map((way) => ({ ...way, sent: 0, arrived: [] as number[] }));
    const receive = (way: (typeof ways)[number]) =>
      way.receiver.consume(way.to, (message) => void way.arrived.push(Number(message.text())));
    let stopping = false;
    const keepSending = async (way: (typeof ways)[number]) => {
      while (way.sent < MAX_SENDS) {
        if (stopping) return;
        await Promise.all(Array.from({ length: WINDOW }, () => way.sender.send(way.to, String(way.sent++))));
        await until(() => stopping || way.sent - ways[1]!.arrived.length < 10 * WINDOW, 90_000);
      }
    };
    const sending = Promise.all(ways.map(keepSending));
    // The pair's own queue is read last, since a consumer whose node dies is rightly given a message again.
    const crossing = ways.slice(0, 2);
    crossing.forEach(receive);
    return {
      /** Resolves once messages that are not yet sent have crossed. */
      async flows() {
        const goals = crossing.map(({ sent }) => sent);
        await until(() => crossing.every(({ arrived }, index) => arrived.length > goals[index]!), 90_000);
      },
      async audit() {
        stopping = true;
        await sending;
        receive(ways[2]!);
        await until(() => ways.every(({ sent, arrived }) => arrived.length >= sent));
        for (const queue of ["to_hq@shop", "from@far", "through@far"])
          await until(async () => (await sites.depth(queue)) === 0);
        await Promise.all([atHq, atShop, atFar].map((client) => client!.close()));
        for (const { sent, arrived } of ways) expect(arrived).toEqual([...Array(sent).keys()]);
      },
    };
  }

  test("loses and doubles nothing when the active process is killed under load, again and again", async () => {
    const pair = await startPair();
    const load = await startLoad(pair);
    let { active, standby } = pair;
    for (let round = 0; round < 3; round++) {
      await load.flows();
      await active.signal("SIGKILL");
      await logged(standby, "has taken over");
      [active, standby] = [standby, await pair.serve("is standing by")];
    }
    await load.flows();
    expect(await pair.sites.json("-n hq status hq --fail-on never")).toMatchObject({ node: "hq" });
    await load.audit();

    expect((await pair.sites.run("store verify hq")).stderr).toContain("in use by another process");
    expect([(await standby.signal("SIGTERM")).status, (await active.signal("SIGTERM")).status]).toEqual([
      0, 0,
    ]);
    expect(await pair.sites.json("store verify hq")).toMatchObject({ node: "hq", damage: [] });
    expect(active.stderr + standby.stderr).not.toContain(server.password);
  });

  test("changes its topology under load with no takeover, and the standby then runs the same", async () => {
    const pair = await startPair();
    const { sites, active, standby } = pair;
    const load = await startLoad(pair);
    const write = (file: string, list: string) =>
      writeFileSync(
        join(sites.directory, file),
        JSON.stringify({ ...sites.topology, lists: { [list]: ["q@hq"] } }),
      );
    await load.flows();
    write("next.json", "applied");
    expect(await sites.json("-n hq topology apply next.json")).toMatchObject({ version: 1 });
    await load.flows();
    write("hopmq.yaml", "reloaded");
    const { digest } = await sites.json("-n hq reload");
    await load.flows();
    expect(standby.stderr).not.toContain("has taken over");

    await active.signal("SIGKILL");
    await logged(standby, "has taken over");
    await load.flows();
    const shown = await sites.json("-n hq topology show");
    expect(shown.digest).toBe(digest);
    expect(shown.text).not.toContain(server.password);
    await load.audit();
  });

  test("puts out an active process that is paused, which wakes to be the standby", async () => {
    const pair = await startPair();
    const load = await startLoad(pair);
    await load.flows();
    pair.active.child.kill("SIGSTOP");
    await logged(pair.standby, "has taken over");
    // Both the command and the neighbour find the other address while the first stays silent.
    await pair.sites.json("-n shop send meanwhile@hq hello");
    expect((await pair.sites.run("-n hq receive meanwhile")).stdout).toBe("hello\n");

    pair.active.child.kill("SIGCONT");
    await logged(pair.active, "is standing by");
    await load.flows();
    await pair.standby.signal("SIGTERM");
    await logged(pair.active, "has taken over");
    await load.flows();
    await load.audit();
    expect(pair.active.stderr + pair.standby.stderr).not.toMatch(/damage/i);
  });

  test("heals by itself when PostgreSQL restarts or crashes under load", async () => {
    const pair = await startPair();
    const load = await startLoad(pair);
    await load.flows();
    await server.restart();
    await load.flows();
    await server.kill();
    await pair.standby.signal("SIGKILL");
    const latecomer = await pair.serve("Nothing is taken");
    await server.start();
    await load.flows();
    await load.audit();
    expect(pair.active.stderr + latecomer.stderr).not.toContain(server.password);
  });

  test("carries on an upload at the standby", async () => {
    const { addresses, active } = await startPair();
    const mq = await connect(addresses);
    onTestFinished(() => mq.close());
    const half = randomBytes(20 * MiB);
    async function* body() {
      yield half;
      await active.signal("SIGKILL");
      yield half;
    }
    await mq.send("files", body());
    for await (const message of mq.receive("files")) {
      expect(Buffer.concat(await message.stream().toArray()).equals(Buffer.concat([half, half]))).toBe(true);
      await message.ack();
      break;
    }
  });

  test("is moved there from a directory, restored, moved back, and never runs where it no longer is", async () => {
    const url = server.url(await server.createDatabase());
    const sites = await Sites.create("hq - far");
    const place = (store: string | undefined) => {
      sites.topology.nodes.hq!.store = store;
      writeFileSync(join(sites.directory, "hopmq.yaml"), JSON.stringify(sites.topology));
    };
    const sendAndStop = async (body: string) => {
      await sites.start("hq");
      await sites.json(`-n hq send orders@far ${body}`);
      await sites.stop("hq");
    };
    const refusal = async (command: string) => {
      const { status, stderr } = await sites.run(command);
      expect(status).not.toBe(0);
      expect(stderr).not.toContain(server.password);
      return stderr;
    };
    await sendAndStop("one");
    place(url);
    expect(await refusal("serve hq")).toContain("hopmq store migrate hq --from");
    expect(await refusal("store migrate hq")).toContain("the same place");
    expect(await refusal(`store migrate hq --form=${url}`)).toContain("Unknown option");
    expect(await refusal(`serve hq --data ${url}`)).toContain("goes in the topology");
    expect(JSON.stringify(await sites.json("store migrate hq --from data/hq"))).not.toContain(
      server.password,
    );
    await sendAndStop("two");
    await sites.start("hq");
    await sites.json("-n hq backup hq.backup");
    await sites.json("-n hq send orders@far after-the-backup");
    await sites.stop("hq");
    await sites.json("restore hq.backup --yes");
    place(undefined);
    expect(await refusal("serve hq")).toContain("has been moved to postgres://");

    await sites.json(`store migrate hq --from ${url}`);
    expect(await refusal(`store verify hq --data ${url}`)).toContain("has been moved to data/hq");
    await sendAndStop("three");
    await sites.start("hq", "far");
    expect((await sites.run("-n far receive orders --count 3")).lines).toEqual(["one", "two", "three"]);
  });
});

function logged(process: Run, words: string) {
  return until(() => {
    if (process.status !== undefined) throw new Error(`It has ended: ${process.stderr}`);
    return process.stderr.includes(words);
  });
}
