import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { PropertiesSchema } from "../../src/gen/hopmq/v1/bundle_pb.js";
import { Content } from "../../src/model/content.js";
import { Expression } from "../../src/model/expression.js";
import { MAX_EXAMINED_BYTES, MAX_EXPRESSION_LENGTH } from "../../src/model/limits.js";

const ORDER = JSON.stringify({ total: 1500, sku: "TEA-7", lines: [{ n: 2 }], note: null });

function passes(where: string, body: string | Buffer = ORDER) {
  const headers = [
    { name: "region", value: "eu" },
    { name: "__proto__", value: "odd" },
  ];
  const properties = [create(PropertiesSchema, { type: "paid", contentType: "application/json", headers })];
  const content = new Content({ origin: "s1", priority: 4 }, { bodies: [Buffer.from(body)], properties }, 0);
  return new Expression(where).test(content, "orders.new");
}

test.for([
  "type == 'paid' && content_type.endsWith('json')",
  "origin == 's1' && priority > 3 && topic.startsWith('orders.')",
  "headers.region in ['eu', 'uk'] && headers['__proto__'] == 'odd' && !('trace' in headers)",
  "body.total > 1000 && body.total == 1500 && body.lines[0].n == 2 && body.note == null",
  "body.total * 2 == 3000 && body.total % 2 == 0 && 3000 / body.total == 2",
  "has(body.sku) && !has(body.customer) && size(body.lines) == 1",
  "body.sku.matches('^TEA-[0-9]+$')",
  "body.missing == 1 || type == 'paid'",
  "type\u00a0==\u00a0'paid' && 'a\u00a0b' != 'a b'",
  "type == 'paid' ? true : false",
])("%s passes", (where) => expect(passes(where)).toBe(true));

test.for([
  "body.missing == 1",
  "!(body.missing == 1)",
  "body.sku > 3",
  "headers.trace == ''",
  "body.total",
  "body.constructor != null",
])("%s does not", (where) => expect(passes(where)).toBe(false));

test("a body is its text unless it is JSON, however that was saved", () => {
  expect(passes("body.contains('ERROR')", "12:00 ERROR disk")).toBe(true);
  expect(passes("body.total == 1500", `\ufeff${ORDER}\r\n`)).toBe(true);
  expect(passes("body.total == 1", '{"$typeName": "google.protobuf.Any", "total": 1}')).toBe(true);
  expect(passes("body.total > 0", Buffer.from([0xff, 0xfe, 0]))).toBe(false);
  expect(passes("body.total > 0", "[".repeat(200_000) + "]".repeat(200_000))).toBe(false);
});

test.for([
  ["type = 'paid'", "at character 6"],
  ["typ == 'paid'", "Did you mean type?"],
  ["type == paid", "put text in quotes"],
  ["lower(type) == 'paid'", "lower, which is not a function"],
  ["type.startswith('p')", "Did you mean startsWith?"],
  ["body.lines.exists(line, line.n > 1)", "loops over a list"],
  ["type.matches(body.sku)", "not written out"],
  ["type.matches('(')", "bad regular expression"],
  ["type.matches('(.*a){1000}')", "too large"],
  ["google.protobuf.Empty{} == body", "builds a message"],
  ["body.total + 1", "not true or false"],
  ["type", "not true or false"],
  ["", "not an expression"],
  ["(".repeat(MAX_EXPRESSION_LENGTH), "not an expression"],
  [`type == '${"x".repeat(MAX_EXPRESSION_LENGTH)}'`, "longer than"],
])("a mistake is refused with its remedy (%#)", ([where, words]) => {
  expect(() => new Expression(where!)).toThrow(
    expect.objectContaining({ code: "BAD_ARGUMENT", message: expect.stringContaining(words!) }),
  );
});

test("what is too large to examine is not guessed at", () => {
  const tooLarge = expect.objectContaining({ code: "TOO_LARGE" });
  const huge = "a".repeat(MAX_EXAMINED_BYTES + 1);
  expect(() => passes("body.total > 1000", huge)).toThrow(tooLarge);
  expect(() => passes("body.matches('(a|b){100}c')", huge.slice(1))).toThrow(tooLarge);
  expect(passes("type == 'paid'", huge)).toBe(true);
});

const repeated = (part: string, joint: string, length = 50) => Array.from({ length }, () => part).join(joint);
const ONES = JSON.stringify(Array.from({ length: 50_000 }, () => 1));
const TEXT = "a".repeat(MAX_EXAMINED_BYTES);

test.for([
  ["joining lists", `2 in (${repeated("body", " + ")})`, ONES],
  ["searching lists", repeated("2 in body", " || "), ONES],
  ["comparing what is nested", repeated("[body] != [body]", " || "), ONES],
  ["joining texts", `(${repeated("body", " + ")}).contains('b')`, TEXT],
  [
    "seeking a long text",
    "body.a.contains(body.b)",
    JSON.stringify({ a: TEXT.slice(0, 2e5), b: `${TEXT.slice(0, 1e4)}b` }),
  ],
  ["reading a long number", "int(body.a) < 0", JSON.stringify({ a: "9".repeat(1e5) })],
])("%s is given up before it can stall the node", ([, where, body]) => {
  expect(() => passes(where!, body)).toThrow("too much work");
});

test("ordinary questions are answered of the largest body", () => {
  expect(passes("body.contains('ERROR') || body.contains('WARN') || size(body) > 9", TEXT)).toBe(true);
  expect(passes(`${repeated("size(body) < 1", "||")} || body != null && !(2 in body)`, ONES)).toBe(true);
});

test("once a message has cost many filters dear, only cheap ones are still answered", () => {
  const properties = [create(PropertiesSchema, { type: "paid" })];
  const content = new Content({ origin: "s1", priority: 4 }, { bodies: [Buffer.from(TEXT)], properties }, 0);
  const dear = new Expression(repeated("body < 'a'", " || ", 30));
  const answers = Array.from({ length: 10 }, () => dear.test(content, ""));
  expect(answers).not.toContain(true);
  expect(() => [dear.test(content, ""), dear.test(content, "")]).toThrow("too much work");
  expect(new Expression("type == 'paid' && body.startsWith('a')").test(content, "")).toBe(true);
});
