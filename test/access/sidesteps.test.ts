import { expect } from "vitest";
import { MAX_LOGGED_REFUSALS } from "../../src/access/limits.js";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { CleaningService } from "../../src/gen/hopmq/v1/cleaning_pb.js";
import { MessagingService } from "../../src/gen/hopmq/v1/messaging_pb.js";
import { ScheduleService } from "../../src/gen/hopmq/v1/schedule_pb.js";
import { DAY, MINUTE, story, topologyFor } from "../scenarios/story.js";
import type { Settings } from "../scenarios/story.js";
import { parcelOf } from "../server/raw-client.js";
import { ask, client, connect, DENIED, node } from "./callers.js";

const DRAWING = "s1 - r1 - hq";
const SHOP = {
  nodes: { s1: { transit: false } },
  lists: { offices: ["sales@hq", "payroll@hq"] },
  rules: { sort: { cases: [{ where: "true", to: "payroll@hq" }] } },
  access: {
    nodes: {
      s1: { send: ["sales@hq", "service:stock"], subscribe: "prices.**" },
      hq: { send: "*@*", bind: "**" },
    },
    clients: {
      "till-*": {
        send: ["sales@hq", "service:stock"],
        receive: ["answers", "inbox-{client}"],
        subscribe: "**",
      },
      printer: { receive: "jobs" },
      office: { send: ["jobs@s*"], receive: "*" },
      stock: { send: "*@*", bind: "service:stock" },
      ops: { admin: true, send: "sales@hq" },
    },
  },
} satisfies Settings;

story(
  "a right to a queue is none to a list, a rule or a pattern that leads to more",
  [DRAWING, SHOP],
  async (net) => {
    const till = await connect(net, "s1", client("till-1"));
    for (const address of [
      "list:offices",
      "rule:sort",
      "sales@h*",
      "sales@hq,payroll@hq",
      "sales",
      "sales@nowhere",
    ])
      await expect(till.send(address, "no"), address).rejects.toMatchObject(DENIED);
    await expect(till.send("payroll@hq", "no")).rejects.toThrow(
      "The client till-1 may not send to payroll@hq. If it should, add that to access.clients.till-1.send in the topology.",
    );
    await till.send("sales@hq", "yes");
    await net.settle();
    expect(await net.queueNames("hq")).not.toContain("payroll@hq");
    expect(await net.waiting("sales@hq")).toEqual(["yes"]);
  },
);

story("the sender is whom the certificate names, whatever it calls itself", [DRAWING, SHOP], async (net) => {
  await (await connect(net, "s1", client("till-1"), "ledger")).send("sales@hq", "a");
  await (await connect(net, "s1", node("s1"), "ledger")).send("sales@hq", "b");
  await net.settle();
  const senders = (await net.peek("sales@hq")).map(({ origin, sender }) => `${sender} at ${origin}`);
  expect(senders).toEqual(["till-1 at s1", "s1 at s1"]);
});

story("one who may not send learns nothing of an idempotency key", [DRAWING, SHOP], async (net) => {
  await (await connect(net, "s1", client("till-1"))).send("sales@hq", "a", { idempotencyKey: "k" });
  const printer = await connect(net, "s1", client("printer"));
  await expect(printer.send("sales@hq", "a", { idempotencyKey: "k" })).rejects.toMatchObject(DENIED);
});

story(
  "a reply address has to be the sender's to write or to read, and fails only its own message",
  [DRAWING, SHOP],
  async (net) => {
    const till = await connect(net, "s1", client("till-1"));
    const addresses = [
      "answers",
      "payroll@hq",
      "inbox-till-1@s1",
      "inbox-till-2",
      "list:offices",
      "sales@hq",
      "answers,payroll@hq",
    ];
    const sent = await Promise.allSettled(
      addresses.map((replyTo) => till.send("sales@hq", replyTo, { replyTo })),
    );
    expect(sent.flatMap((each) => (each.status === "rejected" ? each.reason.code : []))).toEqual(
      Array(4).fill(DENIED.code),
    );
    const reported = till.send("sales@hq", "no", { replyTo: "payroll@hq", report: ["arrived"] });
    await expect(reported).rejects.toMatchObject(DENIED);
    await net.settle();
    expect(await net.waiting("sales@hq")).toEqual(["answers", "inbox-till-1@s1", "sales@hq"]);
  },
);

story(
  "a request is answered by one that may send nothing, from a leaf that may not either",
  [DRAWING, SHOP],
  async (net) => {
    const [office, printer] = [
      await connect(net, "hq", client("office")),
      await connect(net, "s1", client("printer")),
    ];
    await expect(printer.send("done@hq", "early", { correlationId: "1" })).rejects.toMatchObject(DENIED);
    printer.reply("jobs", (job) => `${job.text()} printed`);
    expect((await office.request("jobs@s1", "a")).text()).toBe("a printed");

    net.network.cut("r1", "hq");
    await office.send("jobs@s1", "b", { replyTo: "done", report: ["consumed"] });
    await net.restart("hq");
    net.network.heal("r1", "hq");
    await net.until(
      async () =>
        (await net.queueNames("hq")).includes("done@hq") && (await net.queue("done@hq")).depth === 2,
    );
    const answers = (await net.peek("done@hq")).map(({ sender, type }) => `${sender} ${type}`);
    expect(answers).toEqual(["printer undefined", "report hopmq.report.consumed"]);

    // The invitation is for that queue, that consumer and answers only, and it ends.
    const till = await connect(net, "s1", client("till-1"));
    await expect(till.send("done@hq", "no", { correlationId: "1" })).rejects.toMatchObject(DENIED);
    await expect(printer.send("payroll@hq", "no", { correlationId: "1" })).rejects.toMatchObject(DENIED);
    await expect(printer.send("done@hq", "no")).rejects.toMatchObject(DENIED);
    await printer.send("done@hq", "by hand", { correlationId: "1" });
    await printer.close();
    await net.settle();
    for (const { host } of net.sites) if (host !== "s1") await net.site(host).stop();
    await net.pass(DAY);
    const later = await connect(net, "s1", client("printer"));
    await expect(later.send("done@hq", "no", { correlationId: "1" })).rejects.toMatchObject(DENIED);
  },
);

story("a responder cannot take over the queue that it is told to answer to", [DRAWING, SHOP], async (net) => {
  const [till, stock] = [
    await connect(net, "hq", client("till-1")),
    await connect(net, "hq", client("stock")),
  ];
  await net.restart("hq", () => {
    net.site("hq").topology = topologyFor(DRAWING, {
      ...SHOP,
      access: { ...SHOP.access, nodes: { hq: { send: "**", bind: "**" } } },
    });
  });
  const responder = stock.reply("service:stock", async ({ replyTo }) => {
    const taken = ask(net, "hq", client("stock"), MessagingService.method.receive, {
      open: { queue: replyTo },
    });
    return taken.then(
      () => "taken",
      ({ code }: { code: string }) => code,
    );
  });
  await net.untilKnown("hq", "service:stock", "service:stock@hq up");
  expect((await till.request("service:stock", "?")).text()).toBe(DENIED.code);
  await responder.stop();
});

story(
  "a subscription cannot be used to fill, or to learn of, a queue of somebody else's",
  [DRAWING, SHOP],
  async (net) => {
    const [one, two] = [
      await connect(net, "s1", client("till-1")),
      await connect(net, "s1", client("till-2")),
    ];
    await one.subscriptions.add("inbox-till-1", "prices.*");
    await expect(two.subscriptions.add("inbox-till-1", "prices.eu")).rejects.toMatchObject(DENIED);
    await expect(two.subscriptions.remove("inbox-till-1", "prices.*")).rejects.toMatchObject(DENIED);
    await expect(two.subscriptions.add("inbox-till-2", "*.eu")).rejects.toThrow(
      "The node s1 may not subscribe to *.eu.",
    );
    expect([(await one.subscriptions.list()).length, (await two.subscriptions.list()).length]).toEqual([
      1, 0,
    ]);
  },
);

story("a schedule stops when its node loses the right", [DRAWING, SHOP], async (net) => {
  const schedule = { name: "tick", cron: "* * * * *", to: "sales@hq" };
  await ask(net, "s1", client("ops"), ScheduleService.method.addSchedule, { schedule });
  await net.restart("s1", () => (net.site("s1").topology = topologyFor(DRAWING, { ...SHOP, access: {} })));
  await net.pass(2 * MINUTE);
  const { schedules } = await net.ask("s1", ScheduleService.method.listSchedules, {});
  expect(schedules[0]?.refusal).toMatchObject(DENIED);
  expect(await net.queueNames("hq")).not.toContain("sales@hq");
});

story(
  "a declared schedule at a leaf may name a list whose members it may send to",
  [
    DRAWING,
    {
      ...SHOP,
      lists: { books: ["sales@hq"] },
      schedules: { close: { at: "s1", cron: "* * * * *", to: "list:books" } },
    },
  ],
  async (net) => {
    const inbox = await net.consume("sales@hq");
    await net.until(() => inbox.count > 0, 2 * MINUTE);
    expect(inbox.messages[0]).toMatchObject({ origin: "s1", sender: "schedule" });
  },
);

story(
  "an imported message can neither have reports sent anywhere, nor leave a leaf as another node's",
  [DRAWING, SHOP],
  async (net) => {
    const { importMessages, moveMessages } = CleaningService.method;
    const importing = (changes: Parameters<typeof parcelOf>[1]) => {
      const { header, slice } = parcelOf(1, {
        origin: "hq",
        path: ["hq"],
        legs: [{ node: "hq", queue: "sales", first: 1n }],
        ...changes,
      });
      const deliveries = [{ bundle: { header: { ...header, path: ["hq", "r1"] }, block: slice } }];
      return ask(net, "s1", client("ops"), importMessages, {
        queue: "dead-letters",
        key: "k",
        total: 1n,
        deliveries,
      });
    };
    await expect(importing({ report: { events: ["arrived"], replyTo: "payroll" } })).rejects.toThrow(
      "payroll@hq",
    );
    await importing({});
    for (const to of ["", "sales@hq"]) {
      const { cleaning } = await ask(net, "s1", client("ops"), moveMessages, { queue: "dead-letters", to });
      expect(cleaning).toMatchObject({ messages: 0n, staying: [{ reason: DENIED }] });
    }
  },
);

story(
  "the log says who was refused and who acted, keeps bodies out, and outlasts a flood",
  [DRAWING, SHOP],
  async (net) => {
    const [till, printer] = [
      await connect(net, "hq", client("till-1")),
      await connect(net, "hq", client("printer")),
    ];
    const secret = { idempotencyKey: "SECRET", headers: { card: "SECRET" } };
    await Promise.allSettled(
      Array.from({ length: 100 }, (_, index) => till.send(`q${index}`, "SECRET", secret)),
    );
    await expect(printer.send("sales", "SECRET")).rejects.toMatchObject(DENIED);
    for (const paused of [true, false, true, false])
      await ask(net, "hq", client("ops"), AdminService.method.setLinkPaused, { peer: "r1", paused });
    await net.pass(MINUTE);

    expect(net.logged(/Refused the client till-1/)).toHaveLength(MAX_LOGGED_REFUSALS);
    expect(net.logged(/The log leaves out 80 more refusals of the client till-1/)).toHaveLength(1);
    expect(net.logged(/Refused the client printer. .* may not send to sales@hq/)).toHaveLength(1);
    expect(net.logged(/The client ops asks to (pause|resume) the link to "r1"/)).toHaveLength(4);
    expect(net.lines.find(({ text }) => text.includes("asks to"))).toMatchObject({
      audit: "act",
      who: "the client ops",
      remote: "callers/",
    });
    expect(JSON.stringify(net.lines)).not.toContain("SECRET");
  },
);
