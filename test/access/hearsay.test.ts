import { expect, test } from "vitest";
import { Hearsay } from "../../src/link/directory/hearsay.js";

const stamp = (node: string, version: number, lapsed = false) => ({ node, version, mark: 1, lapsed });

/** In a network of hq and s1, at a node that has version 5 of the record of hq. */
function setUp() {
  const listeners = [];
  const clock = { wall: () => 1000 };
  const records = {
    get: (node: string) => (node === "hq" ? stamp("hq", 5) : undefined),
    onChange: (listener) => listeners.push(listener),
  };
  const hearsay = new Hearsay({ topology: { nodes: new Set(["hq", "s1"]) } }, clock, records);
  const told = [];
  hearsay.onStamp((each) => told.push(each));
  return { hearsay, clock, told, take: (record) => listeners.forEach((listener) => listener(record)) };
}

test("a leaf's word for a made-up node, an absurd version or a lapse goes no further", () => {
  const { hearsay, told } = setUp();
  for (const said of [stamp("nobody", 1), stamp("s1", 2 ** 52), stamp("hq", 4), stamp("hq", 5, true)])
    hearsay.note(said);
  expect([told, [...hearsay]]).toEqual([[], []]);
});

test("a stamp is passed on once, and kept until a record is as new", () => {
  const { hearsay, told, take } = setUp();
  for (const version of [7, 7, 6]) hearsay.note(stamp("hq", version));
  expect(told).toEqual([stamp("hq", 7)]);
  take(stamp("hq", 6));
  expect(hearsay.get("hq")).toEqual(stamp("hq", 7));
  take(stamp("hq", 8));
  expect([...hearsay]).toEqual([]);
});

test("a version above the highest lie is believed later", () => {
  const { hearsay, clock, told } = setUp();
  const above = stamp("hq", 2 ** 50 + 1001);
  hearsay.note(above);
  expect(told).toEqual([]);
  clock.wall = () => 2000;
  hearsay.note(above);
  expect(told).toEqual([above]);
});
