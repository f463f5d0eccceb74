import type { MessageInitShape } from "@bufbuild/protobuf";
import { expect } from "vitest";
import { ScheduleService } from "../../src/gen/hopmq/v1/schedule_pb.js";
import type { ScheduleSchema } from "../../src/gen/hopmq/v1/schedule_pb.js";
import { DAY, MINUTE, SECOND, story, topologyFor } from "./story.js";
import type { Settings, Story } from "./story.js";

const HOUR = 60 * MINUTE;
const { method } = ScheduleService;

/** The simulated clock begins at midnight, on 1 January 2030. */
function every(cron: string, more: object = {}, settings: Settings = {}): [string, Settings] {
  return ["s1 - hq", { ...settings, schedules: { tick: { at: "hq", cron, to: "q", ...more } } }];
}

/** The due times of what waits in the queue, cut down to the digits from `start` to `end`. */
async function sent(net: Story, start = 11, end = 16): Promise<string[]> {
  return (await net.peek("q@hq")).map(({ headers }) => headers["hopmq-due"]!.slice(start, end));
}

function add(net: Story, schedule: MessageInitShape<typeof ScheduleSchema>) {
  return net.ask("hq", method.addSchedule, { schedule });
}

story(
  "each node of a schedule sends its message on time, as it was written",
  every("*/10 * * * *", {
    at: ["s1", "hq"],
    to: "q@hq",
    body: "close",
    type: "day.end",
    headers: { a: 1 },
    priority: 7,
  }),
  async (net) => {
    const inbox = await net.consume("q@hq");
    await net.pass(11 * MINUTE);
    expect(inbox.texts).toEqual(["close", "close"]);
    expect(inbox.messages.map(({ origin }) => origin)).toEqual(["hq", "s1"]);
    expect(inbox.messages[0]).toMatchObject({ sender: "schedule", type: "day.end", priority: 7 });
    expect(inbox.messages[0]?.headers).toEqual({
      a: "1",
      "hopmq-schedule": "tick",
      "hopmq-due": "2030-01-01T00:10:00.000Z",
    });
    for (const ms of inbox.arrivalsMs)
      expect(ms - 10 * MINUTE).toSatisfy((late: number) => late >= 0 && late < 50);
  },
);

story(
  "a power cut at any moment of the sending neither repeats a due time nor loses it",
  every("* * * * *"),
  async (net) => {
    for (let minute = 1; minute <= 24; minute++) {
      await net.pass(minute * MINUTE + (minute % 8) / 2 - net.clock.now());
      await net.reboot("hq");
    }
    await net.pass(SECOND);
    expect(await sent(net, 14, 16).then((minutes) => minutes.map(Number))).toEqual(
      Array.from({ length: 24 }, (_, index) => index + 1),
    );
  },
);

for (const [missed, expected] of Object.entries({
  latest: ["01:00", "04:00", "05:00"],
  skip: ["01:00", "05:00"],
})) {
  story(
    `what is missed while a node is off, with missed: ${missed}`,
    every("0 * * * *", { missed }),
    async (net) => {
      await net.pass(90 * MINUTE);
      await net.restart("hq", () => net.pass(3 * HOUR));
      await net.pass(SECOND);
      await net.restart("hq", () => net.pass(30 * MINUTE + 20 * SECOND));
      await net.pass(SECOND);
      expect(await sent(net)).toEqual(expected);
    },
  );
}

story("a clock that goes back repeats nothing", every("*/10 * * * *"), async (net) => {
  await net.pass(35 * MINUTE);
  net.site("hq").skewMs = -30 * MINUTE;
  await net.pass(10 * MINUTE);
  await net.reboot("hq");
  await net.pass(30 * MINUTE);
  expect(await sent(net)).toEqual(["00:10", "00:20", "00:30", "00:40"]);
});

story(
  "a clock that was years ahead for a while does not silence a schedule",
  every("0 * * * *"),
  async (net) => {
    await net.pass(70 * MINUTE);
    net.site("hq").skewMs = 730 * DAY;
    await net.pass(10 * MINUTE);
    await net.restart("hq", () => (net.site("hq").skewMs = 0));
    await net.pass(HOUR);
    expect(await sent(net, 0, 13)).toEqual(["2030-01-01T01", "2032-01-01T01", "2030-01-01T02"]);
  },
);

for (const [title, cron, from, expected] of [
  ["a skipped time of day is due when the gap ends", "30 2,14 * * *", "2030-03-31", ["01:00"]],
  ["a repeated time of day is due once", "30 2,14 * * *", "2030-10-27", ["00:30"]],
  ["an interval holds when clocks go forward", "30 * * * *", "2030-03-31", ["00:30", "01:30", "02:30"]],
  ["an interval holds when clocks go back", "30 * * * *", "2030-10-27", ["00:30", "01:30", "02:30"]],
] as const) {
  story(title, "s1 - hq", async (net) => {
    net.site("hq").skewMs = Date.parse(from) - net.clock.wall();
    await add(net, { name: "tick", cron, timezone: "Europe/Paris", to: "q" });
    await net.pass(70 * MINUTE);
    await net.reboot("hq");
    await net.pass(100 * MINUTE);
    expect(await sent(net)).toEqual(expected);
  });
}

story(
  "a message that is refused stays due, and its schedule says why",
  every("*/10 * * * *", {}, { nodes: { hq: { queues: { q: { max_depth: 1 } } } } }),
  async (net) => {
    await net.pass(35 * MINUTE);
    const { schedules } = await net.ask("hq", method.listSchedules, {});
    expect(schedules).toMatchObject([{ declared: true, refusal: { code: "QUEUE_FULL" } }]);
    expect(net.logged(/schedule tick is refused/)).not.toEqual([]);
    const inbox = await net.consume("q@hq");
    await net.pass(6 * MINUTE);
    expect(inbox.messages.map(({ headers }) => headers["hopmq-due"]!.slice(14, 16))).toEqual([
      "10",
      "30",
      "40",
    ]);
  },
);

story(
  "a schedule that is added lasts until it is removed, and a new pattern owes nothing",
  "s1 - hq",
  async (net) => {
    await add(net, { name: "tick", cron: "@yearly", to: "q" });
    await net.pass(25 * MINUTE);
    expect(await add(net, { name: "tick", cron: "*/10 * * * *", to: "q" })).toMatchObject({ replaced: true });
    await net.reboot("hq");
    await net.pass(10 * MINUTE);
    await net.ask("hq", method.removeSchedule, { name: "tick" });
    await net.reboot("hq");
    await net.pass(20 * MINUTE);
    expect(await sent(net)).toEqual(["00:30"]);
  },
);

story(
  "a declared schedule is changed only in the topology, and ends with it",
  every("* * * * *"),
  async (net) => {
    await expect(add(net, { name: "tick", cron: "@daily", to: "q" })).rejects.toMatchObject({
      code: "REFUSED",
    });
    await expect(net.ask("hq", method.removeSchedule, { name: "tick" })).rejects.toMatchObject({
      code: "REFUSED",
    });
    await net.pass(90 * SECOND);
    await net.restart("hq", () => (net.site("hq").topology = topologyFor("s1 - hq")));
    await net.pass(5 * MINUTE);
    expect(await sent(net)).toEqual(["00:01"]);
  },
);

story("a bad schedule is refused, from an operator and in a file", "s1 - hq", async (net) => {
  const mistakes = [
    [{ cron: "61 * * * *" }, /not a cron pattern/],
    [{ cron: "2031-01-01T00:00:00" }, /not a cron pattern/],
    [{ cron: "0 0 30 2 *" }, /never due/],
    [{ timezone: "Mars/Olympus" }, /not a time zone/],
    [{ to: "q@hx" }, /no node "hx"/],
    [{ type: "x".repeat(9000) }, /at most 8 KiB/],
  ] as const;
  for (const [mistake, complaint] of mistakes) {
    await expect(add(net, { name: "tick", cron: "@daily", to: "q", ...mistake })).rejects.toThrow(complaint);
    expect(() => topologyFor(...every("@daily", mistake))).toThrow(complaint);
  }
  expect(() => topologyFor(...every("@daily", { at: "s{1..2}" }))).toThrow(/no node "s2"/);
});
