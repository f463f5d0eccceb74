import { expect, test } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import * as limits from "../../src/model/limits.js";
import { startSites } from "../support/memory-sites.js";
import { failure, numbered, outcomesOf, take, takeTexts } from "../support/messages.js";
import { blockOf, parcelOf, rawNeighbour, rawReceiver, rawSender } from "./raw-client.js";

test("a sender beyond the limit is refused, until another leaves", async () => {
  const sites = await startSites();
  const senders = numbered(limits.MAX_PRODUCERS).map(() => rawSender(sites));
  await sites.until(() => senders.every(({ heard }) => heard.length > 0));
  await expect(sites.connect()).rejects.toEqual(failure("LIMIT_REACHED", "4,096 senders"));
  senders[0]!.stream.close();
  await sites.pass(1);
  await (await sites.connect()).send("q", "");
});

test("a receiver beyond the limit is refused, until another leaves", async () => {
  const sites = await startSites();
  const mq = await sites.connect();
  await mq.send("mine", "x");
  const receivers = numbered(limits.MAX_CONSUMERS).map(() => rawReceiver(sites));
  await sites.until(() => receivers.every(({ heard }) => heard.length > 0));
  await expect(take(mq, "mine", 1)).rejects.toEqual(failure("LIMIT_REACHED", "4,096 consumers"));
  receivers[0]!.stream.close();
  await sites.pass(1);
  expect(await takeTexts(mq, "mine", 1)).toEqual(["x"]);
});

test("a queue beyond the limit is refused to senders, receivers and operators, until one is deleted", async () => {
  const sites = await startSites();
  const mq = await sites.connect();
  await Promise.all(numbered(limits.MAX_QUEUES).map((queue) => mq.send(queue, "")));
  const refusal = failure("LIMIT_REACHED", "10,000 queues");
  await expect(mq.send("more", "")).rejects.toEqual(refusal);
  await expect(take(mq, "more", 1)).rejects.toEqual(refusal);
  await expect(sites.ask("mq1", AdminService.method.createQueue, { queue: "more" })).rejects.toEqual(refusal);
  await sites.ask("mq1", AdminService.method.deleteQueue, { queue: "0" });
  await mq.send("more", "");
});

test("a lane beyond the limit is refused, and those that exist still take messages", async () => {
  const sites = await startSites({ mq1: {}, mq2: {} });
  sites.crash("mq2");
  const mq = await sites.connect();
  await Promise.all(numbered(limits.MAX_LANES).map((queue) => mq.send(`${queue}@mq2`, "")));
  await expect(mq.send("more@mq2", "")).rejects.toEqual(failure("LIMIT_REACHED", "50,000 different queues"));
  expect(await outcomesOf([mq.send("0@mq2", "")])).toEqual(["sent"]);
});

test("the largest message that goes whole, with the most headers, crosses a link", async () => {
  const sites = await startSites({ mq1: { max_message: "16MiB" }, mq2: { max_message: "16MiB" } });
  const mq = await sites.connect();
  const body = Buffer.alloc(limits.MAX_INLINE_BYTES, "hopmq");
  const headers = Object.fromEntries(numbered(limits.MAX_HEADERS).map((n) => [n.padEnd(3), "x".repeat(253)]));
  await expect(mq.send("q@mq2", Buffer.alloc(body.length + 1))).rejects.toEqual(failure("TOO_LARGE"));
  await mq.send("q@mq2", body, { headers });
  const [message] = await take(await sites.connect("mq2"), "q", 1);
  expect([message!.body.equals(body), message!.headers]).toEqual([true, headers]);
});

test("senders that hang up cannot pile up bytes behind a slow disk, and the library waits its turn", async () => {
  const sites = await startSites();
  const mq = await sites.connect();
  await mq.send("q", "first");
  sites.disk("mq1").syncLatencyMs = () => 5000;
  const submission = {
    address: "q",
    sequence: 1n,
    ...blockOf({ bodies: [Buffer.alloc(limits.MAX_INLINE_BYTES)] }),
  };
  const endings = [];
  for (let bytes = 0; bytes <= limits.MAX_NODE_UNANSWERED_BYTES; bytes += limits.MAX_INLINE_BYTES) {
    const { stream, closed } = rawSender(sites);
    stream.send({ submissions: [submission] });
    await sites.pass(1);
    stream.close();
    endings.push((await closed).code);
  }
  expect(endings).toEqual([...Array(16).fill("CLOSED"), "LIMIT_REACHED"]);
  await mq.send("q", "last");
  expect(await sites.queue("q@mq1")).toMatchObject({ depth: 18 });
});

test("a receiver cannot pile up acknowledgements behind a slow disk", async () => {
  const sites = await startSites();
  sites.disk("mq1").syncLatencyMs = () => 5000;
  const { stream, closed } = rawReceiver(sites);
  await sites.pass(1);
  for (let count = 0; count <= limits.MAX_PREFETCH; count++)
    stream.send({ acknowledge: [{ start: 0n, end: 1n }] });
  expect(await closed).toEqual(failure("PROTOCOL_ERROR", "settles more"));
});

test("a neighbour cannot pause more lanes than the limit", async () => {
  const sites = await startSites({ mq0: {}, mq1: {} });
  sites.crash("mq0");
  const { stream, closed } = await rawNeighbour(sites);
  const paused = numbered(limits.MAX_PAUSES + 1).map((lane) => ({ lane }));
  while (paused.length > 0) stream.send({ pauses: { paused: paused.splice(0, 50_000) } });
  expect(await closed).toEqual(failure("PROTOCOL_ERROR", "too many"));
});

test("a neighbour cannot make a frame too large for a receiver, or a peek, with long headers", async () => {
  const sites = await startSites({ mq0: {}, mq1: {} });
  sites.crash("mq0");
  const { stream } = await rawNeighbour(sites);
  const path = ["mq0", ...numbered(253).map((n) => "𝒜".repeat(125) + n)];
  const count = 140;
  for (const n of numbered(count)) stream.send({ cargo: { parcels: [parcelOf(Number(n) + 1, { path })] } });
  await sites.until(() =>
    sites.queue("q@mq1").then(
      ({ depth }) => depth === count,
      () => false,
    ),
  );
  expect((await sites.ask("mq1", AdminService.method.peekQueue, { queue: "q", count })).cursor).toBeDefined();
  expect(await take(await sites.connect(), "q", count)).toHaveLength(count);
});
