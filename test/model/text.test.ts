import { expect, test } from "vitest";
import { decodeText } from "../../src/model/decode-text.js";
import { didYouMean, plural, printable, quote } from "../../src/model/text.js";

test("outside text can neither move the cursor nor break the line", () => {
  expect(printable("a\u001b[2J\n\u202e\ud800")).toBe("a\\u001b[2J\\u000a\\u202e\\ud800");
  expect(printable("Zürich 東京 🙂")).toBe("Zürich 東京 🙂");
});

test("a long text is quoted in part", () => {
  expect(quote("x".repeat(1000))).toBe(`"${"x".repeat(140)}…"`);
});

test("counts read as English", () => {
  expect([0, 1, 1_234_567].map((count) => plural(count, "node"))).toEqual([
    "0 nodes",
    "1 node",
    "1,234,567 nodes",
  ]);
});

test("only a near miss gets a suggestion", () => {
  expect(didYouMean("hqq", ["north", "hq"])).toBe(" Did you mean hq?");
  expect(didYouMean("NORTH", ["north", "hq"])).toBe(" Did you mean north?");
  expect(didYouMean("warehouse", ["north", "hq"])).toBe("");
});

test.each(["a", "name: 東京\n", "сеть: магазины\n"])("%j is decoded however it was saved", (text) => {
  for (const written of [text, `\ufeff${text}`]) {
    const utf16 = () => Buffer.from(written, "utf16le");
    expect([Buffer.from(written), utf16(), utf16().swap16()].map(decodeText)).toEqual([text, text, text]);
  }
});
