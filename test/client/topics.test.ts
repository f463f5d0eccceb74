import { afterAll, beforeAll, describe, test } from "vitest";
import { openClient } from "../../src/client/client.js";
import { connect } from "../../src/client/index.js";
import type { Client } from "../../src/client/index.js";
import { systemClock } from "../../src/model/clock.js";
import { parseEndpoint } from "../../src/model/endpoint.js";
import { grpcNetwork } from "../../src/transport/grpc-network.js";
import type { Network } from "../../src/transport/network.js";
import { cleanUp, Sites, until } from "../support/processes.js";

let sites: Sites;
let s1: Client, hq: Client;

beforeAll(async () => {
  sites = await Sites.create("s1 - hq", (topology) => {
    topology.nodes.s1!.queues = { declared: { subscribe: "declared" } };
    Object.assign(topology, { topics: { "urgent.*": { priority: 8 } } });
  });
  await sites.start("s1", "hq");
  [s1, hq] = await Promise.all([connect(sites.address("s1")), connect(sites.address("hq"))]);
});
afterAll(async () => {
  await Promise.all([s1.close(), hq.close()]);
  await cleanUp();
});

const listed = async (mq: Client, pattern: string) =>
  (await mq.subscriptions.list()).filter((each) => each.pattern === pattern);
const learned = (mq: Client, pattern: string) => until(async () => (await listed(mq, pattern))[0]?.learned);

async function take(mq: Client, queue: string, limit: number) {
  const messages = [];
  for await (const message of mq.receive(queue, { limit })) {
    messages.push(message);
    void message.ack();
  }
  return messages;
}

describe.concurrent("topics and lists in the library", () => {
  test("a subscription collects what passes its filter, until it is removed", async ({ expect }) => {
    const options = { where: "body.n > 1" };
    expect(await s1.subscriptions.add("срочно", "urgent.*", options)).toBe(true);
    expect(await s1.subscriptions.add("срочно", "urgent.*", options)).toBe(false);
    await learned(s1, "urgent.*");
    await Promise.all([1, 2].map((n) => hq.publish("urgent.東京", { n })));
    const [message] = await take(s1, "срочно", 1);
    expect([message.topic, message.priority, message.json()]).toEqual(["urgent.東京", 8, { n: 2 }]);

    expect(await s1.subscriptions.remove("срочно", "urgent.*")).toBe(true);
    await until(async () => (await hq.publish("urgent.x", { n: 3 })).recipients === 0);
  });

  test("a group shares one copy across nodes, and another group has its own", async ({ expect }) => {
    await s1.subscriptions.add("work", "jobs", { group: "workers" });
    await hq.subscriptions.add("work", "jobs", { group: "workers" });
    await hq.subscriptions.add("audit", "jobs", { group: "auditors" });
    await learned(s1, "jobs");
    const jobs = ["1", "2", "3", "4"];
    for (const job of jobs) await hq.publish("jobs", job);
    const shared = [...(await take(s1, "work", 2)), ...(await take(hq, "work", 2))];
    expect(shared.map((message) => message.text()).sort()).toEqual(jobs);
    expect((await take(hq, "audit", 4)).map((message) => message.text())).toEqual(jobs);
  });

  test("a watch ends with its loop, or at its signal", async ({ expect }) => {
    const stop = new AbortController();
    const [first, second] = [s1.watch("w.1"), s1.watch("w.2", { signal: stop.signal })];
    await learned(s1, "w.1");
    expect(await hq.publish("w.1", "seen")).toMatchObject({ recipients: 1 });
    for await (const message of first) {
      expect(message.text()).toBe("seen");
      break;
    }
    stop.abort();
    expect(await second.next()).toMatchObject({ done: true });
    await until(async () => (await s1.subscriptions.list()).every(({ source }) => source !== "live"));
  });

  test("joining a list creates it, and it ends with its last member", async ({ expect }) => {
    expect(await hq.bind("list:tills", "notices")).toBe(true);
    expect(await hq.send("list:tills,notices", "once")).toMatchObject({ recipients: 1 });
    expect(await hq.unbind("list:tills", "notices")).toBe(true);
    await expect(hq.send("list:tills", "")).rejects.toMatchObject({ code: "NOT_FOUND" });
    expect(await sites.depth("notices@hq")).toBe(1);
  });

  test("changes that are not awaited keep their order, and closing waits for them", async ({ expect }) => {
    // Calls that travel together overtake each other only now and then, so the test demands that none do.
    const answeredAtDial: number[] = [];
    let answered = 0;
    const dial: Network["dial"] = (endpoint, method) => {
      if (method.methodKind === "unary") answeredAtDial.push(answered);
      const pipe = grpcNetwork.dial(endpoint, method);
      const listen = pipe.listen.bind(pipe);
      pipe.listen = (listener) =>
        listen({
          frame(frame) {
            if (method.methodKind === "unary") answered++;
            listener.frame(frame);
          },
          ended: (reason) => listener.ended(reason),
        });
      return pipe;
    };
    const world = { network: { ...grpcNetwork, dial }, clock: systemClock, random: Math.random };
    const mq = await openClient(world, [parseEndpoint(sites.address("s1"))]);
    const changes = Array.from({ length: 21 }, (_, n) =>
      n % 2 === 0 ? mq.subscriptions.add("q", "flip") : mq.subscriptions.remove("q", "flip"),
    );
    let answers;
    void Promise.all(changes).then((all) => (answers = all));
    await mq.close();
    await expect(mq.subscriptions.add("q", "late")).rejects.toMatchObject({ code: "CLOSED" });
    expect(await listed(s1, "flip")).toHaveLength(1);
    expect(answers).toEqual(changes.map(() => true));
    expect(answeredAtDial).toEqual(changes.map((_, n) => n));
  });

  test("mistakes are refused by name", async ({ expect }) => {
    const codeOf = (promise) => promise.catch(({ code }) => code);
    expect(
      await Promise.all(
        [
          hq.publish("a,q@hq", ""),
          hq.subscriptions.add("q", "a..b"),
          hq.bind("rule:r", "q"),
          hq.subscriptions.add("q", "a", { where: "typ == 1" }),
          hq.watch("a", { where: "typ == 1" }).ready,
          hq.subscriptions.add("q@s1", "a"),
          s1.subscriptions.remove("declared", "declared"),
        ].map(codeOf),
      ),
    ).toEqual([
      "BAD_ADDRESS",
      "BAD_ADDRESS",
      "BAD_ADDRESS",
      "BAD_ARGUMENT",
      "BAD_ARGUMENT",
      "REFUSED",
      "REFUSED",
    ]);
  });
});
