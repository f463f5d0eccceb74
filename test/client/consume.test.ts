import { describe, expect, onTestFinished, test, vi } from "vitest";
import { startSites } from "../support/memory-sites.js";
import { failure, numbered, outcomesOf, sendAll, take } from "../support/messages.js";

async function withBacklog(count: number) {
  const sites = await startSites();
  const mq = await sites.connect();
  await sendAll(mq, "q", numbered(count));
  const drained = () => sites.until(async () => (await sites.queue("q@mq1")).depth === 0);
  return { sites, mq, drained };
}

describe("consume", () => {
  test.each([undefined, 8, 40])(
    "runs as many handlers at once as its concurrency of %s",
    async (concurrency) => {
      const { sites, mq, drained } = await withBacklog(100);
      const begun: string[] = [];
      let [running, most] = [0, 0];
      const handle = async (message: { text(): string }) => {
        begun.push(message.text());
        most = Math.max(most, ++running);
        await sites.pass(10);
        running--;
      };
      mq.consume("q", handle, { concurrency });
      await drained();
      expect([most, begun]).toEqual([concurrency ?? 1, numbered(100)]);
    },
  );

  test("tries a message that threw again after its back-off, and goes on with the others meanwhile", async () => {
    const { sites, mq, drained } = await withBacklog(2);
    const calls: unknown[] = [];
    const onError = vi.fn();
    const began = sites.clock.now();
    mq.consume(
      "q",
      (message) => {
        calls.push([message.text(), message.attempt, Math.floor((sites.clock.now() - began) / 1000)]);
        if (message.text() === "0" && message.attempt < 3) throw new Error("not yet");
      },
      { onError },
    );
    await drained();
    expect(calls.join(" ")).toBe("0,1,0 1,1,0 0,2,1 0,3,6");
    expect(onError.mock.calls.map(([error, message]) => error.message + message.text())).toEqual([
      "not yet0",
      "not yet0",
    ]);
  });

  test("without onError, warns of the first throw", async () => {
    const { mq, drained } = await withBacklog(3);
    const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    mq.consume("q", ({ redelivered }) => redelivered || JSON.parse("{"));
    await drained();
    expect(warn.mock.calls).toEqual([
      [expect.stringMatching(/threw on mq1\..*JSON.*onError/), "HopmqWarning"],
    ]);
  });

  test("stops with the error that onError throws, and gives the message back", async () => {
    const { sites, mq } = await withBacklog(5);
    const fatal = new Error("fatal");
    const { done } = mq.consume("q", () => Promise.reject(fatal), {
      onError: (error) => Promise.reject(error),
    });
    await expect(done).rejects.toBe(fatal);
    expect(await sites.queue("q@mq1")).toEqual({ depth: 5, inFlight: 0, consumers: 0 });
  });

  test("stops with the node's refusal", async () => {
    const { mq } = await withBacklog(0);
    await expect(mq.consume("q@mq2", () => {}, { concurrency: 4 }).done).rejects.toEqual(failure("REFUSED"));
    expect(() => mq.consume("q", undefined as never)).toThrow(failure("BAD_ARGUMENT"));
  });

  test("on stop, finishes the running handlers and begins no more", async () => {
    const { sites, mq } = await withBacklog(10);
    const consumer = mq.consume("q", () => sites.pass(1000), { concurrency: 2 });
    await sites.pass(500);
    await consumer.stop();
    expect(await sites.queue("q@mq1")).toEqual({ depth: 8, inFlight: 0, consumers: 0 });
    expect((await take(mq, "q", 8)).filter(({ redelivered }) => redelivered)).toEqual([]);
  });

  test("carries on through crashes until every message has been handled", async () => {
    const { sites, mq, drained } = await withBacklog(200);
    const handled = new Set<string>();
    const unmarked: string[] = [];
    const handle = (message: { text(): string; redelivered: boolean }) => {
      if (handled.has(message.text()) && !message.redelivered) unmarked.push(message.text());
      handled.add(message.text());
      return sites.pass(20);
    };
    mq.consume("q", handle, { concurrency: 4 });
    for (let crashes = 0; crashes < 4; crashes++) await sites.pass(210).then(() => sites.restart("mq1"));
    await drained();
    expect([handled.size, unmarked]).toEqual([200, []]);
  });
});

describe("close", () => {
  test("finishes sends, running handlers and what those send", async () => {
    const { sites, mq } = await withBacklog(3);
    mq.consume("q", () => sites.pass(1000).then(() => mq.send("out", "from the handler")));
    await sites.pass(500);
    void mq.send("out", "not awaited");
    await mq.close();
    expect(await sites.queue("out@mq1")).toMatchObject({ depth: 2 });
    expect(await sites.queue("q@mq1")).toEqual({ depth: 2, inFlight: 0, consumers: 0 });
  });

  test("ends loops, and gives back what they held: marked only if it was seen", async () => {
    const { sites, mq } = await withBacklog(2);
    for await (const message of mq.receive("q")) {
      await mq.close();
      await expect(message.ack()).rejects.toEqual(failure("CLOSED"));
    }
    expect((await take(await sites.connect(), "q", 2)).map(({ attempt }) => attempt)).toEqual([2, 1]);
  });

  test("refuses what comes after it, and may be called again", async () => {
    const { mq } = await withBacklog(0);
    await Promise.all([mq.close(), mq.close()]);
    await expect(mq.send("q", "")).rejects.toEqual(failure("CLOSED"));
    expect(() => mq.receive("q")).toThrow(failure("CLOSED"));
    expect(() => mq.consume("q", () => {})).toThrow(failure("CLOSED"));
  });

  test.each(["crashed", "silent"])("ends although the node is %s", async (state) => {
    const { sites, mq } = await withBacklog(1);
    await mq.receive("q").next();
    if (state === "crashed") sites.crash("mq1");
    else sites.network.blackhole("app", "mq1");
    await sites.pass(1);
    const outcomes = outcomesOf([mq.send("q", "")]);
    await mq.close();
    expect(await outcomes).toEqual([state === "crashed" ? "UNREACHABLE" : "OUTCOME_UNKNOWN"]);
  });
});
