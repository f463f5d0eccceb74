import { expect } from "vitest";
import { MINUTE, story } from "../scenarios/story.js";
import { client, connect, DENIED } from "./callers.js";

const SHOP = {
  nodes: { s1: { transit: false } },
  access: {
    nodes: { s1: { send: "sales@hq" }, hq: { send: "*@*" } },
    clients: {
      "till-*": { send: "sales@hq", receive: "jobs" },
      office: { send: "jobs@s1", receive: "done" },
      ops: { admin: true },
    },
  },
};

story("one message that may not be sent undoes its whole transaction", ["s1 - hq", SHOP], async (net) => {
  const till = await connect(net, "s1", client("till-1"));
  const both = ["sales@hq", "payroll@hq"].map((to) => ({ to, body: "no" }));
  await expect(till.prepare(both)).rejects.toMatchObject(DENIED);
  await expect(
    till.transaction((tx) => both.forEach(({ to, body }) => tx.send(to, body))),
  ).rejects.toMatchObject(DENIED);
  await till.transaction((tx) => tx.send("sales@hq", "yes"));
  await net.settle();
  expect(await net.waiting("sales@hq")).toEqual(["yes"]);
});

story(
  "a prepared transaction is shown to and decided by only its own identity, or an administrator",
  ["s1 - hq", SHOP],
  async (net) => {
    const [own, other, ops] = await Promise.all(
      ["till-1", "till-2", "ops"].map((name) => connect(net, "s1", client(name))),
    );
    const shown: unknown[] = [];
    other!.onCheck("shop", (prepared) => (shown.push(prepared), "commit"));
    const { id } = await own!.prepare(
      { to: "sales@hq", body: "order" },
      { producer: "shop", checkAfter: "1s" },
    );
    await net.pass(MINUTE);
    await expect(other!.commit(id)).rejects.toMatchObject(DENIED);
    await expect(other!.rollback(id)).rejects.toMatchObject(DENIED);
    expect(shown).toEqual([]);
    await ops!.commit(id);
    await net.settle();
    expect(await net.peek("sales@hq")).toMatchObject([{ origin: "s1", sender: "till-1" }]);
  },
);

story(
  "an answer passes in a transaction too, even one that is committed after a restart",
  ["s1 - hq", SHOP],
  async (net) => {
    const [office, till] = [
      await connect(net, "hq", client("office")),
      await connect(net, "s1", client("till-1")),
    ];
    await office.send("jobs@s1", "job", { replyTo: "done" });
    const answer = { correlationId: "1" };
    let id = "";
    for await (const job of till.receive("jobs")) {
      await till.transaction((tx) => (tx.ack(job), tx.send("done@hq", "begun", answer)));
      ({ id } = await till.prepare({ to: "done@hq", body: "finished", ...answer }));
      break;
    }
    await net.restart("s1");
    await till.commit(id);
    await net.settle();
    expect(await net.waiting("done@hq")).toEqual(["begun", "finished"]);
  },
);

story(
  "a transaction can acknowledge only what its own identity holds",
  [
    "s1",
    { access: { clients: { owner: { send: ["in@s1"], receive: ["in@s1"] }, other: { send: ["in@s1"] } } } },
  ],
  async (net) => {
    const owner = await connect(net, "s1", client("owner"));
    const [other, twin] = [
      await connect(net, "s1", client("other")),
      await connect(net, "s1", client("owner")),
    ];
    await owner.send("in", "a");
    const { value: message } = await owner.receive("in").next();
    await expect(other.transaction((tx) => tx.ack(message!))).rejects.toMatchObject({ code: "LEASE_LOST" });
    await expect(twin.transaction((tx) => tx.ack(message!))).resolves.toEqual([]);
  },
);
