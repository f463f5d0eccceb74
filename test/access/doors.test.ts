import { readdirSync } from "node:fs";
import type { DescMethod, DescService, MessageInitShape } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { CleaningService } from "../../src/gen/hopmq/v1/cleaning_pb.js";
import { ConfirmationService } from "../../src/gen/hopmq/v1/confirmation_pb.js";
import { DoctorService } from "../../src/gen/hopmq/v1/doctor_pb.js";
import { ErrandService } from "../../src/gen/hopmq/v1/errand_pb.js";
import { BodyService } from "../../src/gen/hopmq/v1/large_pb.js";
import { LinkService } from "../../src/gen/hopmq/v1/link_pb.js";
import { LocateService } from "../../src/gen/hopmq/v1/locate_pb.js";
import { MessagingService } from "../../src/gen/hopmq/v1/messaging_pb.js";
import type { SubmissionSchema } from "../../src/gen/hopmq/v1/messaging_pb.js";
import { RecoveryService } from "../../src/gen/hopmq/v1/recovery_pb.js";
import { ScheduleService } from "../../src/gen/hopmq/v1/schedule_pb.js";
import { Settlement, SimpleService } from "../../src/gen/hopmq/v1/simple_pb.js";
import { TopologyService } from "../../src/gen/hopmq/v1/topology_pb.js";
import { StatusService } from "../../src/gen/hopmq/v1/status_pb.js";
import { TraceService } from "../../src/gen/hopmq/v1/trace_pb.js";
import { TransactionService } from "../../src/gen/hopmq/v1/transaction_pb.js";
import { toHopmqError } from "../../src/model/errors.js";
import { readFailure } from "../../src/model/wire.js";
import type { Standing } from "../../src/testing/memory-network.js";
import { story } from "../scenarios/story.js";
import type { Story } from "../scenarios/story.js";
import { blockOf, parcelOf } from "../server/raw-client.js";
import { ask, client, node } from "./callers.js";

const EVERY_RIGHT = { send: "**", publish: "**", subscribe: "**", receive: "**", bind: "**", admin: true };
type Grants = Partial<Record<keyof typeof EVERY_RIGHT, string | boolean>>;

/** One use of a door of hq, and exactly the rights that it takes. */
interface Row {
  readonly method: DescMethod;
  readonly needs: Grants;
  readonly use: (net: Story, standing: Standing) => Promise<unknown>;
  /** For a request about what is not there: how it ends when it is let in. */
  readonly ending?: string;
}

function row<Method extends DescMethod>(
  method: Method,
  needs: Grants,
  request: MessageInitShape<Method["input"]>,
  ending?: string,
): Row {
  return { method, needs, ending, use: (net, standing) => ask(net, "hq", standing, method, request) };
}

function submitting(needs: Grants, submission: MessageInitShape<typeof SubmissionSchema>): Row {
  const { send } = MessagingService.method;
  const request = { open: {}, submissions: [submission] };
  const use = async (net: Story, standing: Standing) => {
    const { outcomes } = await ask(net, "hq", standing, send, request, (frame) => frame.outcomes.length > 0);
    const { refusal } = outcomes[0]!.transactions[0] ?? outcomes[0]!.verdicts[0]!;
    if (refusal) throw readFailure(refusal);
  };
  return { method: send, needs, use };
}

/** The three ways to send a message: by itself, in a transaction, and in one that is prepared. */
function sending(needs: Grants, address: string, replyTo = ""): Row[] {
  const part = { address, ...blockOf({ bodies: [Buffer.from("x")], properties: [{ replyTo }] }) };
  const group = { parts: [part], sizes: [1], order: [0] };
  return [
    submitting(needs, { sequence: 1n, ...part }),
    submitting(needs, { sequence: 1n, group }),
    submitting(needs, { sequence: 1n, group: { ...group, preparation: { producer: "shop" } } }),
  ];
}

/** A message as a file has it. */
function importing(needs: Grants, queue: string, changes: Parameters<typeof parcelOf>[1] = {}): Row {
  const { header, slice } = parcelOf(1, changes);
  const deliveries = [{ bundle: { header, block: slice } }];
  return row(CleaningService.method.importMessages, needs, {
    queue,
    key: "k",
    total: 1n,
    again: true,
    deliveries,
  });
}

const admin = true;
const { receive } = MessagingService.method;
const { bind, unbind, ...manage } = AdminService.method;
const { moveMessages, removeMessages } = CleaningService.method;
const { addSchedule, removeSchedule, listSchedules } = ScheduleService.method;
const NOWHERE = { id: 1n, bytes: 1n, chunkBytes: 1024, digest: new Uint8Array(32) };

const ROWS: Row[] = [
  row(LocateService.method.locate, { admin }, { message: { case: "id", value: "hq.0.1" } }),
  row(LocateService.method.readLogbook, { admin }, { id: "hq.0.1" }),
  ...sending({ send: "q@s1" }, "q@s1"),
  ...sending({ send: "q" }, "q"),
  ...sending({ send: "q@s*" }, "q@s*"),
  ...sending({ send: "list:all" }, "list:all"),
  ...sending({ send: "rule:sort" }, "rule:sort"),
  ...sending({ send: "service:stock" }, "service:stock"),
  ...sending({ send: "user:*" }, "user:alice"),
  ...sending({ publish: "prices.*" }, "topic:prices.eu"),
  ...sending({ send: "q@s1", publish: "prices.eu" }, "q@s1,topic:prices.eu"),
  ...sending({ publish: "prices.eu", send: "answers@s1" }, "topic:prices.eu", "answers@s1"),
  ...sending({}, "tmp.reply-000000000000@s1"),
  row(receive, { receive: "q@hq" }, { open: { queue: "q" } }),
  row(receive, { subscribe: "prices.**" }, { open: { watch: { pattern: "prices.*" } } }),
  row(receive, { bind: "service:stock" }, { open: { queue: "service:stock" } }),
  row(receive, { bind: "user:{client}" }, { open: { queue: "user:nobody" } }, "ACCESS_DENIED"),
  row(receive, { bind: "user:alice" }, { open: { queue: "user:alice" } }),
  row(receive, {}, { open: { queue: "tmp.reply-000000000000" } }),
  row(BodyService.method.upload, {}, { open: { token: "t", chunkBytes: 1024 } }),
  row(BodyService.method.download, {}, { open: { body: NOWHERE } }, "NOT_FOUND"),
  row(bind, { subscribe: "prices.*", receive: "q" }, { binding: { address: "topic:prices.eu", queue: "q" } }),
  row(bind, { bind: "list:all", receive: "q" }, { binding: { address: "list:all", queue: "q" } }),
  row(bind, { bind: "user:bob", receive: "q" }, { binding: { address: "user:bob", queue: "q" } }),
  row(bind, { bind: "service:tax", receive: "q" }, { binding: { address: "service:tax", queue: "q" } }),
  row(bind, { bind: "service:tax", receive: "q" }, { binding: { address: "drain:tax", queue: "q" } }),
  row(bind, { admin }, { binding: { address: "drain:tax" } }),
  row(unbind, { subscribe: "prices.*", receive: "q" }, { address: "topic:prices.eu", queue: "q" }),
  row(unbind, { admin }, { address: "drain:tax" }),
  row(SimpleService.method.sendMessage, { send: "q@s1" }, { address: "q@s1" }),
  row(SimpleService.method.requestReply, { send: "q@s1" }, { address: "q@s1", timeout: "1s" }, "TIMEOUT"),
  row(SimpleService.method.receiveMessage, { receive: "idle@hq" }, { queue: "idle" }),
  row(SimpleService.method.settleMessage, {}, { receipt: "r", settlement: Settlement.ACK }, "LEASE_LOST"),
  row(SimpleService.method.extendLease, {}, { receipt: "r" }, "LEASE_LOST"),
  row(manage.ping, {}, {}),
  row(manage.listSubscriptions, {}, {}),
  ...[
    manage.getNode,
    manage.listQueues,
    manage.listLinks,
    manage.listDirectory,
    manage.listRoutes,
    listSchedules,
  ].map((method) => row(method, { admin }, {})),
  row(manage.getQueue, { admin }, { queue: "q" }),
  row(manage.peekQueue, { admin }, { queue: "q", count: 1 }),
  row(manage.createQueue, { admin }, { queue: "new" }),
  row(manage.purgeQueue, { admin }, { queue: "new" }),
  row(manage.deleteQueue, { admin }, { queue: "new" }),
  row(manage.setLinkPaused, { admin }, { peer: "s1", paused: false }),
  row(removeMessages, { admin }, { queue: "q" }),
  row(moveMessages, { admin }, { queue: "dead-letters" }),
  row(moveMessages, { admin, send: "other" }, { queue: "q", to: "other" }),
  row(moveMessages, { admin, send: "other@s1" }, { queue: "q", to: "other@s1" }),
  importing({ admin, send: "q" }, "q"),
  importing({ admin, send: "q@s1" }, "dead-letters", { legs: [{ node: "s1", queue: "q", first: 1n }] }),
  importing({ admin, publish: "a" }, "dead-letters", {
    topics: ["a"],
    legs: [{ node: "s1", queue: "*", first: 1n, subscribers: true }],
  }),
  row(addSchedule, { admin, send: "q@s1" }, { schedule: { name: "a", cron: "0 0 1 1 *", to: "q@s1" } }),
  row(addSchedule, { admin, publish: "a" }, { schedule: { name: "a", cron: "0 0 1 1 *", to: "topic:a" } }),
  row(removeSchedule, { admin }, { name: "a" }),
  row(TransactionService.method.check, {}, { open: { producer: "shop" } }),
  row(TransactionService.method.listPrepared, { admin }, {}),
  row(TransactionService.method.listPrepared, {}, { ownOnly: true }),
  row(
    TransactionService.method.decidePrepared,
    { admin },
    { decisions: { ids: ["hq.a.1-0"], decisions: [1] } },
  ),
  row(ConfirmationService.method.reconcile, { admin }, { queue: "q" }),
  row(ConfirmationService.method.replay, { admin, send: "q" }, { queue: "q" }, "NOT_FOUND"),
  row(ErrandService.method.callAt, { admin }, { node: "hq", method: "hopmq.v1.AdminService/Ping" }),
  row(TopologyService.method.getTopology, { admin }, {}),
  row(TopologyService.method.pollTopologies, { admin }, {}),
  row(TopologyService.method.reload, { admin }, {}),
  row(TopologyService.method.applyTopology, { admin }, {}, "BAD_TOPOLOGY"),
  row(StatusService.method.getReport, { admin }, {}),
  row(StatusService.method.getStatus, { admin }, { nodes: ["hq"] }),
  row(TraceService.method.trace, { admin }, { address: "q@s1" }),
  row(DoctorService.method.examine, { admin }, {}),
  row(RecoveryService.method.makeFile, { admin }, { open: {} }),
  row(RecoveryService.method.takeFile, { admin }, { open: {} }),
];

/** Every right but one. An administrator may tend any queue's bindings, so that goes too where it is not asked for. */
function allBut(right: string, { needs, method }: Row): Grants {
  const dropped = [right, [bind, unbind].some((each) => each === method) && !needs.admin && "admin"];
  return Object.fromEntries(Object.entries(EVERY_RIGHT).filter(([name]) => !dropped.includes(name)));
}

const clients = Object.fromEntries(
  ROWS.flatMap((each, index) => [
    [`exact-${index}`, each.needs],
    ...Object.keys(each.needs).map((right) => [`no-${right}-${index}`, allBut(right, each)]),
  ]),
);

const NETWORK = {
  nodes: { s1: { transit: false }, hq: { queues: { q: {} } } },
  lists: { all: ["secret@s1"] },
  rules: { sort: { cases: [], otherwise: "secret@s1" } },
  services: { stock: {} },
};

function endingOf(use: Promise<unknown>): Promise<string> {
  return use.then(
    () => "done",
    (error: unknown) => toHopmqError(error).code,
  );
}

story(
  "each door lets in exactly the rights that it needs, and nobody who lacks one of them",
  [
    "s1 - hq",
    {
      ...NETWORK,
      access: { nodes: { hq: EVERY_RIGHT, s1: { ...EVERY_RIGHT, admin: false, receive: [] } }, clients },
    },
  ],
  async (net) => {
    for (const [index, { method, needs, use, ending = "done" }] of ROWS.entries()) {
      const title = `${method.name} with ${JSON.stringify(needs)}`;
      const lacking = ending === "ACCESS_DENIED" ? [] : Object.keys(needs);
      for (const name of [...lacking.map((right) => `no-${right}-${index}`), "stranger"])
        expect(await endingOf(use(net, client(name))), `${title}, as ${name}`).toBe("ACCESS_DENIED");
      if (Object.keys(needs).length > 0)
        expect(await endingOf(use(net, node("s1"))), `${title}, as s1`).toBe("ACCESS_DENIED");
      expect(await endingOf(use(net, client(`exact-${index}`))), title).toBe(ending);
    }
  },
);

story(
  "a client can put nothing into the network that its node may not",
  ["s1 - hq", { ...NETWORK, access: { clients: { root: EVERY_RIGHT } } }],
  async (net) => {
    for (const { method, needs, use } of ROWS) {
      const isOutward = !!(needs.publish ?? needs.subscribe ?? needs.bind) || /[@:]/.test(`${needs.send}`);
      const attracts = method !== unbind && !(method === bind && needs.bind === "service:tax");
      if (isOutward && attracts)
        expect(await endingOf(use(net, client("root"))), JSON.stringify(needs)).toBe("ACCESS_DENIED");
    }
    expect(await endingOf(sending({}, "q")[0]!.use(net, client("root")))).toBe("done");
  },
);

story(
  "without access, only administration is refused, and only from beyond loopback",
  ["s1 - hq", NETWORK],
  async (net) => {
    for (const { method, needs, use, ending = "done" } of ROWS.filter(
      (each) => each.ending !== "ACCESS_DENIED",
    )) {
      const title = `${method.name} with ${JSON.stringify(needs)}`;
      expect(await endingOf(use(net, node("s1"))), title).toBe("ACCESS_DENIED");
      for (const afar of [{}, client("ledger")])
        expect(await endingOf(use(net, afar)), title).toBe(needs.admin ? "ACCESS_DENIED" : ending);
      expect(await endingOf(use(net, { machine: "hq" })), title).toBe(ending);
    }
    for (const standing of [node("hq"), { ...client("ledger"), machine: "hq" }])
      expect(await ask(net, "hq", standing, manage.getNode, {})).toMatchObject({ node: "hq" });
  },
);

test("every door has a row here", async () => {
  const folder = new URL("../../src/gen/hopmq/v1/", import.meta.url);
  const modules = await Promise.all(readdirSync(folder).map((file) => import(new URL(file, folder).href)));
  const services = modules
    .flatMap((each) => Object.values<DescService>(each))
    .filter(({ kind }) => kind === "service");
  const forNeighbours = [LinkService.method.session, DoctorService.method.introduce];
  const covered = new Set([...forNeighbours, ...ROWS.map(({ method }) => method)].map(String));
  expect(services.flatMap(({ methods }) => methods.map(String)).filter((name) => !covered.has(name))).toEqual(
    [],
  );
  expect(services.length).toBeGreaterThan(5);
});
