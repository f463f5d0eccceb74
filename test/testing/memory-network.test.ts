import { expect, test } from "vitest";
import { HopmqError } from "../../src/model/errors.js";
import { MAX_FRAME_BYTES } from "../../src/model/limits.js";
import { MemoryNetwork } from "../../src/testing/memory-network.js";
import { steppedClock } from "../support/stepped-clock.js";

const TALK = { name: "Talk" };
const HQ = { host: "hq", port: 7400 };

/** One end of a call, with all that it has heard: the text of each frame, then the code that it ended with. */
function watch(pipe) {
  const heard = [];
  pipe.listen({
    frame: (frame) => heard.push(Buffer.from(frame).toString()),
    ended: (reason) => heard.push(reason.code),
  });
  return { pipe, heard, say: (text, written) => pipe.write(Buffer.from(text), written) };
}

/** A shop with a call open to hq. */
async function connected() {
  const clock = steppedClock();
  const net = new MemoryNetwork(clock);
  const accepted = [];
  const listener = await net
    .host("hq")
    .listen(HQ, [{ method: TALK, accept: (pipe) => accepted.push(watch(pipe)) }]);
  const dial = (endpoint = HQ, method = TALK) => watch(net.host("shop").dial(endpoint, method));
  const shop = dial();
  await clock.pass(0);
  return { clock, net, listener, accepted, dial, shop, hq: accepted[0] };
}

test("frames arrive later, copied and in order, and then the end", async () => {
  const { clock, net, shop, hq } = await connected();
  const frame = Buffer.from("one");
  shop.pipe.write(frame);
  frame.fill(0);
  shop.say("two");
  shop.pipe.end(new HopmqError("TIMEOUT", "A dialler's reason stays with it."));
  hq.say("too late");
  expect(hq.heard).toEqual([]);
  await clock.pass(0);
  expect([hq.heard, shop.heard]).toEqual([["one", "two", "CLOSED"], []]);
  expect(net.sentBytes("shop", "hq")).toBe(6);
});

test("a listener's reason reaches the dialler", async () => {
  const { clock, shop, hq } = await connected();
  hq.say("bye");
  hq.pipe.end(new HopmqError("REFUSED", "No."));
  await clock.pass(0);
  expect(shop.heard).toEqual(["bye", "REFUSED"]);
});

test("a wrong port, a wrong method and an oversized frame each end their own call", async () => {
  const { clock, dial, shop } = await connected();
  const calls = [dial({ ...HQ, port: 1 }), dial(HQ, { name: "Other" }), dial(), shop];
  calls[2].pipe.write(new Uint8Array(MAX_FRAME_BYTES + 1));
  await clock.pass(0);
  expect(calls.map(({ heard }) => heard)).toEqual([["UNREACHABLE"], ["PROTOCOL_ERROR"], ["TOO_LARGE"], []]);
});

test("a port is taken until its listener closes, which ends its calls", async () => {
  const { clock, net, listener, shop, hq } = await connected();
  await expect(net.host("hq").listen(HQ, [])).rejects.toMatchObject({ code: "PORT_IN_USE" });
  await listener.close();
  await clock.pass(0);
  expect([shop.heard, hq.heard]).toEqual([["CLOSED"], ["CLOSED"]]);
  expect((await net.host("hq").listen(HQ, [])).endpoint).toEqual(HQ);
  expect((await net.host("hq").listen({ ...HQ, port: 0 }, [])).endpoint.port).toBeGreaterThan(0);
});

test("a cut ends calls and refuses dials until it is healed", async () => {
  const { clock, net, accepted, dial, shop, hq } = await connected();
  shop.say("lost");
  net.cut("hq", "shop");
  const refused = dial();
  await clock.pass(0);
  for (const { heard } of [shop, hq, refused]) expect(heard).toEqual(["UNREACHABLE"]);
  net.heal("shop", "hq");
  dial().say("again");
  await clock.pass(0);
  expect(accepted[1].heard).toEqual(["again"]);
});

test("a pipe that lost a frame in a black hole never delivers another that way", async () => {
  const { clock, net, accepted, dial, shop, hq } = await connected();
  net.blackhole("shop", "hq", { oneWay: true });
  shop.say("lost");
  hq.say("heard");
  const unanswered = dial();
  await clock.pass(0);
  net.heal("shop", "hq");
  shop.say("beyond the gap");
  shop.pipe.end();
  await clock.pass(1000);
  expect([hq.heard, shop.heard, unanswered.heard]).toEqual([[], ["heard"], []]);
  expect(accepted).toHaveLength(1);
});

test("a shaped line lets frames leave at its rate and arrive after its delay", async () => {
  const { clock, net, shop, hq } = await connected();
  net.shape("shop", "hq", { delayMs: 300, bytesPerSecond: 10 });
  const leftAtMs = [];
  for (const text of ["a", "bb"]) shop.say(text, () => leftAtMs.push(clock.now()));
  await clock.pass(599);
  expect([leftAtMs, hq.heard]).toEqual([[100, 300], ["a"]]);
  net.shape("shop", "hq", {});
  shop.say("no overtaking");
  await clock.pass(1);
  expect(hq.heard).toEqual(["a", "bb", "no overtaking"]);
});

test("an inspector sees frames and may drop them", async () => {
  const { clock, net, shop, hq } = await connected();
  net.inspect = ({ from, frame }) => (from === "hq" && frame.length === 3 ? "drop" : undefined);
  for (const text of ["hello", "ack", "later"]) hq.say(text);
  shop.say("ack");
  await clock.pass(0);
  expect([shop.heard, hq.heard]).toEqual([["hello"], ["ack"]]);
});

test.each([false, true])("a killed host hears and says nothing more (silently: %s)", async (silently) => {
  const { clock, net, shop, hq } = await connected();
  const pastLife = net.host("hq");
  shop.say("unheard");
  net.kill("hq", { silently });
  hq.say("unsaid");
  const ghost = watch(pastLife.dial({ host: "shop", port: 1 }, TALK));
  await clock.pass(1000);
  expect([hq.heard, ghost.heard, shop.heard]).toEqual([[], [], silently ? [] : ["UNREACHABLE"]]);
  expect((await net.host("hq").listen(HQ, [])).endpoint).toEqual(HQ);
});
