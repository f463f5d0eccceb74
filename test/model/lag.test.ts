import { expect, test } from "vitest";
import { Lag, postmarkOf } from "../../src/model/lag.js";

/** Two ends whose clocks have nothing in common. `send` says how much is taken off a delay that is so long on its way. */
function stream() {
  const sender = { steady: 5, wall: 1.8e12 };
  let now = 7_000_000;
  const lag = new Lag({ now: () => now });
  const pass = (ms, senderMs = ms) => {
    now += ms;
    sender.steady += senderMs;
    sender.wall += senderMs;
  };
  const send = (transitMs) => {
    const postmark = postmarkOf({ now: () => sender.steady, wall: () => sender.wall });
    pass(transitMs);
    return now - lag.sentAt(postmark);
  };
  return { sender, pass, send };
}

test("what a delay waits in a busy stream is taken off it, and the length of the line is not", () => {
  const { send } = stream();
  expect([send(40), send(30), send(30)]).toEqual([0, 0, 0]);
  expect(send(230)).toSatisfy((ms) => ms > 195 && ms <= 200);
});

test.each([
  ["sleeps", "steady"],
  ["has its clock set back", "wall"],
])("nothing is made early by a sender that %s", (_, clock) => {
  const { sender, send } = stream();
  send(10);
  sender[clock] -= 20_000;
  expect(send(10)).toBe(0);
});

test("nor by clocks that drift apart for a day", () => {
  const { pass, send } = stream();
  for (let minute = 0; minute < 1440; minute++) {
    pass(60_000, 59_970);
    expect(send(10)).toBe(0);
  }
});

test("a second is the most that is taken off", () => {
  const { send } = stream();
  send(10);
  expect(send(60_000)).toSatisfy((ms) => ms > 990 && ms <= 1000);
});
