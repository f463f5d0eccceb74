import fc from "fast-check";
import { expect, test } from "vitest";
import { formatAddress, parseAddress, parseQueueReference } from "../../src/model/address.js";
import { formatEndpoint, isLoopback, parseEndpoint } from "../../src/model/endpoint.js";
import {
  isName,
  isReservedQueue,
  neighbourOfQueue,
  parseName,
  transmitQueueName,
} from "../../src/model/names.js";
import { isTopic } from "../../src/model/topic.js";

const name = fc.stringMatching(/^[a-zA-Z0-9éЖ東][a-z0-9éЖ東._-]{0,20}$/);

const queue = name.filter((each) => !isReservedQueue(each));
const topic = fc.array(fc.stringMatching(/^[a-zA-Z0-9éЖ東_-]{1,8}$/), { minLength: 1, maxLength: 5 });
const single = fc.oneof(
  fc.record({ kind: fc.constant("queue"), queue, node: fc.option(name, { nil: undefined }) }),
  fc.record({
    kind: fc.constant("wildcard"),
    queue,
    nodes: fc.oneof(
      fc.constant("*"),
      name.map((each) => `${each}*`),
    ),
  }),
  fc.record({ kind: fc.constantFrom("list", "rule"), name }),
  fc.record({ kind: fc.constant("topic"), name: topic.map((words) => words.join(".")) }),
);

test("an address of any kind reads back as it was written", () => {
  const several = fc.record({ kind: fc.constant("several"), addresses: fc.array(single, { minLength: 2 }) });
  fc.assert(
    fc.property(fc.oneof(single, several), (address) => {
      expect(parseAddress(formatAddress(address))).toEqual(address);
      expect(parseAddress(formatAddress(address).normalize("NFD"))).toEqual(address);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("any text is an address made of names, or is refused in one printable line", () => {
  const scraps = fc.array(
    fc.oneof(
      name,
      fc.constantFrom("@", "\n", "\u0301", "to_", " ", ",", "*", ".", "topic:", "list:", "rule:"),
      fc.string({ unit: "binary" }),
    ),
    { maxLength: 5 },
  );
  fc.assert(
    fc.property(scraps, (parts) => {
      let address;
      try {
        address = parseAddress(parts.join(""));
      } catch (error) {
        expect(error).toMatchObject({ code: "BAD_ADDRESS", message: expect.stringMatching(/^\P{Cc}+$/u) });
        return;
      }
      expect(parseAddress(formatAddress(address))).toEqual(address);
      for (const each of address.addresses ?? [address]) {
        if (each.kind === "topic") expect(isTopic(each.name)).toBe(true);
        else
          expect(
            [each.queue ?? each.name, each.node ?? each.nodes?.replaceAll("*", "0") ?? "a"].every(isName),
          ).toBe(true);
      }
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test.each([
  "",
  "@",
  "q@",
  "@n",
  "q@n@m",
  "q @n",
  "../q",
  "-q",
  "q\n",
  "a,",
  "*@n",
  "topic:",
  "topic:a.*",
  "list:a@n",
  "server:a",
  "service:",
  "user:a b",
  "tmp.reply-short@mq1",
])("%j is not an address", (text) => {
  expect(() => parseAddress(text)).toThrow(expect.objectContaining({ code: "BAD_ADDRESS" }));
});

test("a queue that is left out is asked for", () => {
  expect(() => parseQueueReference("")).toThrow("No queue is named");
});

test.each(["to_mq2", "tmp.1", "dead-letters", "invalid-messages"])(
  "%s can be looked at, but not sent to",
  (queue) => {
    expect(parseQueueReference(`${queue}@mq1`).queue).toBe(queue);
    expect(() => parseAddress(queue)).toThrow("reserved");
  },
);

test("a name has at most 128 characters, in any script", () => {
  for (const letter of ["a", "𠮷"]) {
    expect(isName(letter.repeat(128))).toBe(true);
    expect(() => parseName(letter.repeat(129), "node")).toThrow("not a valid node name");
  }
});

test("the transmit queue to any node can be looked at", () => {
  for (const node of ["mq2", "n".repeat(128)]) {
    expect(neighbourOfQueue(parseQueueReference(`${transmitQueueName(node)}@mq1`).queue)).toBe(node);
  }
  expect(neighbourOfQueue("orders")).toBeUndefined();
});

test.each([
  ["127.0.0.1:7400", true],
  ["127.9.9.9:1", true],
  ["LocalHost:65535", true],
  ["[::1]:7400", true],
  ["[::]:7400", false],
  ["0.0.0.0:7400", false],
  ["127.0.0.1.example:7400", false],
])("the endpoint %s reads back, and is loopback: %s", (text, loopback) => {
  expect(formatEndpoint(parseEndpoint(text))).toBe(text);
  expect(isLoopback(parseEndpoint(text))).toBe(loopback);
});

test.each(["", "hq", ":1", "hq:0", "hq:65536", "127.0.0.256:1", "127.1:1", "::1:1", "[hq]:1", "http://hq:1"])(
  "%j is not an endpoint",
  (text) => {
    expect(() => parseEndpoint(text)).toThrow("HOST:PORT");
  },
);
