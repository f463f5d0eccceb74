import { expect, onTestFinished, test, vi } from "vitest";
import { Canvass } from "../../src/link/directory/canvass.js";
import { Judge } from "../../src/link/judge.js";
import { Receiver } from "../../src/link/receiver.js";
import { DEAD_LETTERED } from "../../src/model/flow.js";
import { Ranges } from "../../src/model/ranges.js";
import { Calendar } from "../../src/node/schedules/calendar.js";
import { Lookout } from "../../src/node/confirmation/lookout.js";
import { DurableBindings } from "../../src/node/bindings/durable-bindings.js";
import { IdempotencyKeys } from "../../src/node/origin/idempotency-keys.js";
import { Move } from "../../src/node/cleaning/move.js";
import { Origin } from "../../src/node/origin/origin.js";
import { Producers } from "../../src/node/origin/producers.js";
import { Register } from "../../src/node/transactions/register.js";
import { Consumer } from "../../src/queues/consumer.js";
import { KeptCopies } from "../../src/queues/kept-copies.js";
import { Lane } from "../../src/queues/lane.js";
import { Ledger } from "../../src/queues/ledger/ledger.js";
import { LocalQueue } from "../../src/queues/local-queue.js";
import { OrderKeys } from "../../src/queues/order-keys.js";
import { StrictOrder } from "../../src/queues/ledger/strict-order.js";
import { TransmitQueue } from "../../src/queues/transmit-queue.js";
import { Directory } from "../../src/routing/directory/directory.js";
import { Blocks } from "../../src/store/blocks.js";
import { Committer } from "../../src/store/committer.js";
import { OWED_REPORTS_KEY } from "../../src/store/keys.js";
import { Dice } from "./dice.js";
import { drawNetwork, STEADY_QUEUE } from "./draw-network.js";
import { mixOf, simulate } from "./simulate.js";

/** No more than seeds.test.ts runs, so each of these bugs would fail `npm test`. */
const SEEDS = 250;

/** Replaces a method of the real code for the length of one test. */
function plant<Part extends object, Name extends keyof Part>(
  prototype: Part,
  name: Name,
  bug: (original: Part[Name]) => Part[Name],
): void {
  const original = prototype[name];
  expect(original, "The method is gone.").toBeTypeOf("function");
  prototype[name] = bug(original);
  onTestFinished(() => void (prototype[name] = original));
}

async function expectToFind(kind: string, isWorthRunning = (_seed: number) => true): Promise<void> {
  const found = new Set<string>();
  for (let seed = 1; seed <= SEEDS && !found.has(kind); seed++) {
    if (!isWorthRunning(seed)) continue;
    for (const violation of (await simulate(seed)).violations) found.add(violation.kind);
  }
  expect([...found]).toContain(kind);
}

function runs(workload: ReturnType<typeof mixOf>[number]) {
  return (seed: number) => mixOf(seed).includes(workload);
}

function hasSteadyStream(seed: number): boolean {
  return JSON.stringify(drawNetwork(new Dice(seed).fork("network")).file).includes(STEADY_QUEUE);
}

test("answering before the sync loses messages", async () => {
  plant(Committer.prototype, "afterCommit", (afterCommit) => {
    return function (this: Committer, task) {
      afterCommit.call(this, () => {});
      queueMicrotask(task);
    };
  });
  // An outbox gathers by batch, and would otherwise hold back all but the first answer of each.
  const batch = Object.getOwnPropertyDescriptor(Committer.prototype, "batch") ?? {};
  Object.defineProperty(Committer.prototype, "batch", { get: () => NaN });
  onTestFinished(() => void Object.defineProperty(Committer.prototype, "batch", batch));
  await expectToFind("lost");
});

test("deleting before the acknowledgement loses messages", async () => {
  plant(TransmitQueue.prototype, "take", (take) => {
    return function (this: TransmitQueue, floor, hauler, wake) {
      const taken = take.call(this, floor, hauler, wake);
      if (taken && !(taken instanceof Lane)) this.remove(taken);
      return taken;
    };
  });
  await expectToFind("lost");
});

test("an origin that sends before its own sync doubles messages", async () => {
  plant(TransmitQueue.prototype, "append", (append) => {
    return function (this: TransmitQueue, target, arrival) {
      append.call(this, target, arrival, true);
    };
  });
  await expectToFind("doubled");
});

test("not recognising a client's retry doubles messages", async () => {
  plant(Producers.prototype, "recall", () => () => undefined);
  await expectToFind("doubled");
});

test("a ledger that is a high-water mark loses messages", async () => {
  plant(Ledger.prototype, "takeIn", (takeIn) => {
    return function (this: Ledger, flow, { start, end }) {
      const above = takeIn.call(this, flow, { start: 0, end }).within(start, end);
      return new Ranges(above.map((range) => ({ start: range.start - start, end: range.end - start })));
    };
  });
  await expectToFind("lost");
});

test("a ledger that remembers nothing doubles messages", async () => {
  plant(
    Ledger.prototype,
    "takeIn",
    () =>
      (_, { start, end }) =>
        new Ranges([{ start: 0, end: end - start }]),
  );
  await expectToFind("doubled");
});

test("not saving a delivery's attempt leaves a repeat unmarked", async () => {
  plant(Lane.prototype, "update", (update) => {
    return function (this: Lane, entry) {
      update.call(this, { ...entry, attempts: new Uint8Array(0) });
    };
  });
  await expectToFind("unmarked");
});

test("taking a frame's bundles in backwards reorders messages", async () => {
  plant(Receiver.prototype, "receive", (receive) => {
    return function (this: Receiver, parcels) {
      const whole = parcels.every(({ header, slice }) => header?.blockBytes === slice.length);
      receive.call(this, whole ? parcels.toReversed() : parcels);
    };
  });
  await expectToFind("reordered");
});

test("not offering again what a broken session had taken leaves messages stuck", async () => {
  plant(Lane.prototype, "rewind", () => () => {});
  await expectToFind("stuck");
});

test("mixing up a bundle's fields garbles messages", async () => {
  plant(Origin.prototype, "accept", (accept) => {
    return function (this: Origin, submission, wake) {
      return accept.call(this, { ...submission, sender: "somebody" }, wake);
    };
  });
  await expectToFind("garbled");
});

test("never releasing a block leaks it", async () => {
  plant(Blocks.prototype, "release", () => () => {});
  await expectToFind("store");
});

test("calling a subscription learned before the neighbours have confirmed it loses publications", async () => {
  plant(Canvass.prototype, "ask", () => (_, answer) => answer(0));
  await expectToFind("lost");
});

test("superseding a publication by one on another topic loses it", async () => {
  plant(TransmitQueue.prototype, "append", (append) => {
    return function (this: TransmitQueue, target, arrival) {
      append.call(this, target, arrival);
      const lane = this.lane(target, arrival.header.priority);
      const older = lane?.upcoming.at(-2);
      if (lane && older?.header.keepLatest && arrival.header.keepLatest)
        this.outbound(target, lane.priority)?.supersede(lane, older, older.header.legs);
    };
  });
  await expectToFind("lost");
});

test("routing by offers that were withdrawn wastes crossings", async () => {
  plant(Directory.prototype, "remove", (remove) => {
    // With a name or a provider that only the directory still has, a node would pass messages to itself for ever.
    return function (this: Directory, node, offer) {
      if (!offer.address.startsWith("topic:")) remove.call(this, node, offer);
    };
  });
  await expectToFind("wasted");
});

test("not taking back a neighbour's copy after a wipe loses subscriptions", async () => {
  plant(DurableBindings.prototype, "adopt", (adopt) => {
    return function (this: DurableBindings, contents) {
      for (const binding of adopt.call(this, contents)) this.remove(binding);
      return [];
    };
  });
  await expectToFind("unsubscribed");
});

test("a strict queue that holds nothing back lets messages overtake", async () => {
  plant(StrictOrder.prototype, "append", () => (queue, _, arrival) => queue.append(arrival));
  await expectToFind("overtaken", hasSteadyStream);
});

test("forgetting which flow came before lets a new run overtake the old", async () => {
  plant(Ledger.prototype, "follow", () => () => {});
  await expectToFind("overtaken", hasSteadyStream);
});

test("ignoring the notice of a dead letter stalls a strict queue", async () => {
  plant(Ledger.prototype, "takeVoid", (takeVoid) => {
    return function (this: Ledger, arrived) {
      return arrived.reason === DEAD_LETTERED ? new Ranges() : takeVoid.call(this, arrived);
    };
  });
  await expectToFind("stalled");
});

test("lanes that do not follow their route leave messages stuck", async () => {
  plant(TransmitQueue.prototype, "followRoutes", () => () => {});
  await expectToFind("stuck");
});

test("splitting an entry without a further hold on its block damages the store", async () => {
  plant(Blocks.prototype, "hold", () => () => {});
  await expectToFind("logged");
});

test("not noticing that a link is back fails it over for no cause", async () => {
  plant(Judge.prototype, "up", () => () => {});
  await expectToFind("hasty");
});

test("giving a provider's messages to another although they may have been sent doubles them", async () => {
  const untouched = vi.spyOn(Lane.prototype, "untouched", "get").mockReturnValue(0);
  onTestFinished(() => untouched.mockRestore());
  await expectToFind("doubled", runs("bound"));
});

test("delivering a key while another message of it is out reorders it", async () => {
  plant(OrderKeys.prototype, "isFree", () => () => true);
  await expectToFind("reordered", runs("workers"));
});

test("a delay that is counted from a little too soon releases messages early", async () => {
  plant(LocalQueue.prototype, "append", (append) => {
    return function (this: LocalQueue, { header, ...arrival }) {
      append.call(this, { ...arrival, header: { ...header, dueAt: header.dueAt && header.dueAt - 200 } });
    };
  });
  await expectToFind("early", runs("timed"));
});

test("forgetting at a restart which reports are owed leaves events without one", async () => {
  plant(Committer.prototype, "put", (put) => {
    return function (this: Committer, key, schema, record) {
      if (key !== OWED_REPORTS_KEY) put.call(this, key, schema, record);
    };
  });
  await expectToFind("misreported", runs("timed"));
});

test("a schedule that forgets at a restart how far it had got loses due times", async () => {
  const done = vi.spyOn(Calendar.prototype, "done", "get").mockReturnValue([]);
  onTestFinished(() => done.mockRestore());
  await expectToFind("lost", runs("timed"));
});

test("forgetting an idempotency key doubles its message", async () => {
  plant(IdempotencyKeys.prototype, "use", () => () => {});
  await expectToFind("doubled", runs("letters"));
});

test("taking a dead letter without passing it on loses it", async () => {
  plant(Move.prototype, "carry", () => () => 0);
  await expectToFind("lost", runs("letters"));
});

test("a decision that is not written down lets the other one through", async () => {
  plant(Register.prototype, "decide", (decide) => {
    return function (this: Register, serial, decisions) {
      decide.call(this, serial, decisions);
      const prepared = this.get(serial);
      if (prepared?.stowage && decisions[0]?.decision === "rollback") prepared.states[decisions[0].index] = 0;
    };
  });
  await expectToFind("overruled", runs("transactions"));
});

test("a transaction that goes through although its lease is lost doubles its messages", async () => {
  plant(Consumer.prototype, "holds", () => () => true);
  await expectToFind("doubled", runs("transactions"));
});

test("a search that overlooks what waits in a lane calls slow messages lost", async () => {
  plant(Lookout.prototype, "sawEntry", () => () => {});
  await expectToFind("slandered");
});

test("not finding the copies that were kept loses their messages", async () => {
  plant(KeptCopies.prototype, "walk", () => () => Promise.resolve());
  await expectToFind("lost", runs("kept"));
});

test("a ledger that takes no note of a loss leaves it unreported", async () => {
  plant(Ledger.prototype, "takeVoid", (takeVoid) => {
    return function (this: Ledger, arrived) {
      return arrived.reason === "lost" ? new Ranges() : takeVoid.call(this, arrived);
    };
  });
  await expectToFind("lost", runs("kept"));
});
