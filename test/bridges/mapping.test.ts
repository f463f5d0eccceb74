import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { Mapping } from "../../src/bridges/mapping.js";
import type { MappingOptions } from "../../src/bridges/mapping.js";
import { checkFilter, matches } from "../../src/bridges/mqtt-message.js";
import { Remote } from "../../src/bridges/remote.js";
import type { Message } from "../../src/client/index.js";

function inward(options: Partial<MappingOptions>, topic: string, headers = {}, isPublication = true) {
  const arrival = { topic, headers, isPublication, fields: {}, body: Buffer.alloc(0) };
  return new Mapping({ name: "north", ...options }, "/").inward(arrival);
}

function outward(options: Partial<MappingOptions>, message: Partial<Message>) {
  const whole = { id: "id", address: "orders", headers: {}, ...message } as Message;
  return new Mapping({ name: "north", ...options }, "/").outward(whole, "orders@mq1");
}

describe("mapping", () => {
  test.each([
    [undefined, "plant/größe/1", "topic:plant.größe.1"],
    [undefined, "/a b//$c.d", "topic:_.a_b._._c_d"],
    ["topic:hq.{2..}", "plant/oven/heat", "topic:hq.oven.heat"],
    ["{3}@{2}", "to/hq/sales", "sales@hq"],
    ["in-{1}", "a@hq,topic:b*", "in-a_hq_topic_b_"],
    ["user:{header.who}", "a", "user:alice_hq"],
  ])("--to %s sends %s to %s", (to, topic, address) => {
    expect(inward({ to }, topic, { who: "alice@hq" })?.address).toBe(address);
  });

  test("a message that was not published has its queue for a topic", () => {
    expect(outward({ as: "hq/{topic}" }, {})?.topic).toBe("hq/orders");
    expect(outward({ as: "hq/{topic}" }, { topic: "prices.eu" })?.topic).toBe("hq/prices/eu");
  });

  test("an address needs all of its parts, and a key is left out without them", () => {
    expect(() => inward({ to: "{header.toString}" }, "a")).toThrow("lacks a word or a header");
    expect(inward({ idempotencyKey: "{header.id}" }, "a")?.options.idempotencyKey).toBeUndefined();
  });

  test.each(["{0}", "{topics}", "{header.}", "a{1", "a}", "", "two words"])(
    "--to %j is refused at once",
    (to) =>
      expect(() => new Mapping({ name: "north", to }, "/")).toThrow(
        expect.objectContaining({ retryable: false }),
      ),
  );

  test("a message goes once round a ring of two bridges", () => {
    const { address, options } = inward({}, "a/b")!;
    const { topic, headers } = outward(
      { name: "south" },
      { address, topic: "a.b", headers: options.headers! },
    )!;
    expect(inward({}, topic, headers)).toBeUndefined();
    expect(inward({ name: "east" }, topic, headers)).toBeDefined();
    expect(inward({}, "a/answer", headers)).toBeDefined();
  });

  test("an echo that was meant for one queue is refused, not dropped", () => {
    const { options } = inward({ to: "orders@mq1" }, "a")!;
    expect(() => outward({}, { headers: options.headers! })).toThrow("--name of its own");
    expect(() => inward({}, "orders", outward({}, {})!.headers, false)).toThrow("--name of its own");
  });

  test("MQTT filters are checked and matched", () => {
    for (const filter of ["", "a/#/b", "a+", "a\n"])
      expect(() => checkFilter(filter)).toThrow("not an MQTT filter");
    const filters = ["#", "a/#", "a/b/#", "+/b", "$share/g/a/+", "a", "a/+/c", "b/#"];
    expect(filters.filter((filter) => matches(filter, "a/b"))).toEqual(filters.slice(0, 5));
  });
});

describe("a bridge's URL", () => {
  test("shows neither its password nor its path", () => {
    const remote = new Remote("https://me:open%2Fsesame@[::1]/sesame?sesame", ["https"], { key: "sesame" });
    expect([remote.name, remote.host, remote.password()]).toEqual([
      "https://[::1]:443",
      "::1",
      "open/sesame",
    ]);
    expect(inspect(remote, { showHidden: true }) + JSON.stringify(remote)).not.toContain("sesame");
  });

  test.each([
    "me:sesame@host",
    "http://me:sesame@host",
    "amqp://me:sesame/@host",
    "amqp://me:1/sesame@host",
    "amqp://me:1?sesame@host",
    "amqp://me:1#sesame@host",
    "amqp://me:sesame%@host",
  ])("%s is refused, and not repeated", (url) => {
    expect(() => new Remote(url, ["amqp"])).toThrow(/^The bridge's URL (?!.*sesame)/);
  });
});
