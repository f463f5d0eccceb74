import { afterAll, beforeAll, describe, test } from "vitest";
import { connect } from "../../src/client/index.js";
import type { Client } from "../../src/client/index.js";
import { cleanUp, Sites, until } from "../support/processes.js";

let sites: Sites;
let mq: Client;
let hq: string;

beforeAll(async () => {
  sites = await Sites.create("s1 - hq");
  await sites.start("hq");
  hq = `-n ${sites.address("hq")}`;
  mq = await connect(sites.address("hq"));
});
afterAll(async () => {
  await mq.close();
  await cleanUp();
});

const isWatched = async (topic: string) =>
  (await mq.subscriptions.list()).some(({ pattern }) => pattern === topic);

async function watching(topic: string, ...flags: string[]) {
  const watch = sites.begin([...hq.split(" "), "watch", topic, ...flags]);
  await until(() => isWatched(topic));
  return watch;
}

describe.concurrent("topics from the command line", () => {
  test("watch prints what passes --where, up to --count", async ({ expect }) => {
    const watch = await watching("counted", "--where", "body > 1", "--count", "2");
    // The node asks its neighbours a moment after it has the subscription.
    await until(async () => (await mq.subscriptions.list()).every(({ waitingFor }) => waitingFor.length > 0));
    expect(await mq.subscriptions.list()).toContainEqual(
      expect.objectContaining({ pattern: "counted", source: "live", learned: false, waitingFor: ["s1"] }),
    );
    expect((await sites.run(`${hq} publish counted --lines`, { input: "1\n2\n3\n4\n" })).status).toBe(0);
    expect(await watch.ended).toMatchObject({ status: 0, lines: ["2", "3"] });
  });

  test("a watch that --wait leaves short of --count has timed out", async ({ expect }) => {
    expect(await sites.run(`${hq} watch quiet --count 1 --wait 10ms`)).toMatchObject({
      status: 3,
      stdout: "",
    });
  });

  test.for([
    ["Ctrl-C", "SIGINT", 0],
    ["kill -9", "SIGKILL", "SIGKILL"],
  ] as const)("%s ends a watch's subscription", async ([, signal, status], { expect }) => {
    expect(await (await watching(signal)).signal(signal)).toMatchObject({ status, stderr: "" });
    await until(async () => !(await isWatched(signal)));
    expect(await mq.publish(signal, "")).toMatchObject({ recipients: 0 });
  });

  test("a subscription is listed as not yet known to a neighbour that is away", async ({ expect }) => {
    const subscription = { queue: "価格@hq", pattern: "prices.*", where: "type!='\u001b[2J'", group: "g" };
    const added = await sites.json(
      `${hq} subscription add 価格 prices.* --group g --where ${subscription.where}`,
    );
    expect(added).toEqual({ ...subscription, changed: true });
    const [listed, table] = await Promise.all([
      sites.json(`${hq} subscription ls`),
      sites.run(`${hq} directory`),
    ]);
    expect(listed).toContainEqual({ ...subscription, source: "durable", learned: false, waitingFor: ["s1"] });
    expect(table.stdout).toMatch(/topic:prices\.\* +g +durable +価格@hq, if type!='\\u001b\[2J'/);
  });

  test("taking away what is not there is refused", async ({ expect }) => {
    expect(await sites.run(`${hq} unbind list:tills notices`)).toMatchObject({
      status: 4,
      stderr: expect.stringContaining("is not a member of list:tills"),
    });
  });
});
