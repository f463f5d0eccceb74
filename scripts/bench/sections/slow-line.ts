import { atMost } from "../figures.js";
import type { Section } from "../figures.js";
import { consume, senderTo, startSites } from "../hopmq.js";
import { Traffic } from "../traffic.js";

const LINE = { bytesPerSecond: 50_000 / 8, delayMs: 300 };
const SMALL_BYTES = 200;
const SMALL_COUNT = 20;
const LOOK_MS = 100;
const PATIENCE_MS = 300_000;

/** A megabyte among small messages, over 50 kbit/s with a round trip of 600 ms. It takes three minutes. */
export const slowLine: Section = async (stage) => {
  const largeBytes = stage.quick ? 10_000 : 1_000_000;
  const { sites, proxies } = await startSites(stage, ["store", "hq"], { shape: LINE });
  const [store, hq] = sites;
  const { bytes } = proxies[0]!;
  const small = new Traffic(SMALL_BYTES);
  const large = new Traffic(largeBytes, 1);
  await consume(hq, "sales", (body) => (body.length === largeBytes ? large : small).check(body));
  const send = await senderTo(store, "sales@hq");
  await small.carry(send, 1);

  const startedAt = performance.now();
  const bytesBefore = bytes.up + bytes.down;
  let moved = { bytes: bytes.up, at: startedAt };
  let longestHaltMs = 0;
  const watch = setInterval(() => {
    if (bytes.up > moved.bytes) moved = { bytes: bytes.up, at: performance.now() };
    longestHaltMs = Math.max(longestHaltMs, performance.now() - moved.at);
  }, LOOK_MS);
  await small.send(send, SMALL_COUNT / 2);
  await large.send(send, 1);
  await small.send(send, SMALL_COUNT / 2);
  await small.arrival(small.sent, PATIENCE_MS);
  clearInterval(watch);
  const elapsedMs = performance.now() - startedAt;
  small.audit();
  large.audit();

  const wireShare = (bytes.up + bytes.down - bytesBefore) / (largeBytes + SMALL_COUNT * SMALL_BYTES);
  const [link] = await store.ask<{ state: string; sinceMs: number }[]>("link list");
  const broke = link?.state !== "up" || link.sinceMs < elapsedMs;
  return [
    { measure: "50 kbit/s: breaks of the link", values: [Number(broke)], unit: "count", target: atMost(0) },
    {
      measure: "50 kbit/s: longest halt",
      values: [longestHaltMs],
      unit: "milliseconds",
      target: atMost(2000),
    },
    {
      measure: "50 kbit/s: bytes on the line, both ways, a byte of body",
      values: [wireShare],
      unit: "times",
      target: atMost(1.2),
    },
  ];
};
