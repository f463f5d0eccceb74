import { fromBinary } from "@bufbuild/protobuf";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { FileDescriptorProtoSchema } from "@bufbuild/protobuf/wkt";
import { expect } from "vitest";
import {
  Health,
  HealthCheckResponse_ServingStatus as Status,
} from "../../src/gen/grpc/health/v1/health_pb.js";
import { ServerReflection } from "../../src/gen/grpc/reflection/v1/reflection_pb.js";
import type {
  ServerReflectionRequestSchema,
  ServerReflectionResponse,
} from "../../src/gen/grpc/reflection/v1/reflection_pb.js";
import { ServerReflection as AlphaReflection } from "../../src/gen/grpc/reflection/v1alpha/reflection_pb.js";
import { file_hopmq_store_v1_records } from "../../src/gen/hopmq/store/v1/records_pb.js";
import { SimpleService } from "../../src/gen/hopmq/v1/simple_pb.js";
import { MAX_HEALTH_WATCHES, MAX_REFLECTIONS } from "../../src/server/standard/limits.js";
import { ask, client, dial } from "../access/callers.js";
import { reloadWith } from "../scenarios/changing.js";
import { story, topologyFor } from "../scenarios/story.js";
import type { Story } from "../scenarios/story.js";

type Question = MessageInitShape<typeof ServerReflectionRequestSchema>["messageRequest"];

const { check, watch } = Health.method;
const reflect = ServerReflection.method.serverReflectionInfo;
const STRANGER = client("stranger");
const LIST = { case: "listServices", value: "" } as const;
const symbol = (value: string) => ({ case: "fileContainingSymbol", value }) as const;

function watching(net: Story, service = "") {
  const call = dial(net, "hq", STRANGER, watch);
  call.stream.send({ service });
  return { call, statuses: () => call.heard.map(({ status }) => Status[status]) };
}

/** Asks them all in one call. */
async function reflected(net: Story, questions: Question[], method = reflect) {
  const call = dial(net, "hq", STRANGER, method);
  for (const messageRequest of questions) call.stream.send({ messageRequest });
  await net.until(() => call.heard.length === questions.length || call.ended !== undefined);
  if (call.ended) throw call.ended;
  call.stream.close();
  return call.heard;
}

function filesIn({ messageResponse }: ServerReflectionResponse) {
  if (messageResponse.case !== "fileDescriptorResponse") return [];
  return messageResponse.value.fileDescriptorProto.map((bytes) =>
    fromBinary(FileDescriptorProtoSchema, bytes),
  );
}

story(
  "anybody may check health, of the node or of a service that it has",
  ["s1 - hq", { access: {} }],
  async (net) => {
    for (const service of ["", SimpleService.typeName, Health.typeName])
      expect(await ask(net, "hq", STRANGER, check, { service })).toMatchObject({ status: Status.SERVING });
    await expect(ask(net, "hq", STRANGER, check, { service: "orders" })).rejects.toMatchObject({
      code: "NOT_FOUND",
    });
    const unknown = watching(net, "orders");
    await net.pass(1000);
    expect([unknown.statuses(), unknown.call.ended]).toEqual([["SERVICE_UNKNOWN"], undefined]);
  },
);

story("a watch of health hears of a failed store, of its return and of a stop", "s1 - hq", async (net) => {
  const { call, statuses } = watching(net);
  await net.send("hq", "q", ["a"]);
  await net.settle();
  net.site("hq").disk.failNextWrite(false);
  await net.send("hq", "q", ["b"]);
  await net.site("hq").stop();
  await net.until(() => call.ended !== undefined);
  expect(statuses()).toEqual(["SERVING", "NOT_SERVING", "SERVING", "NOT_SERVING"]);
});

story("a change of topology leaves a node healthy, and fails no unary call", "s1 - hq", async (net) => {
  const { statuses } = watching(net);
  const { sendMessage, receiveMessage } = SimpleService.method;
  const waiting = ask(net, "hq", STRANGER, receiveMessage, { queue: "late", wait: "1m" });
  net.site("hq").disk.syncLatencyMs = () => 50;
  await net.pass(100);
  const reloaded = reloadWith(
    net,
    "hq",
    topologyFor("s1 - hq", { nodes: { hq: { queues: { spare: {} } } } }),
  );
  const sends = [];
  for (let index = 0; index < 40; index++) {
    sends.push(ask(net, "hq", STRANGER, sendMessage, { address: "q" }));
    await net.pass(10);
  }
  await Promise.all([reloaded, ...sends]);
  expect(await net.waiting("q@hq")).toHaveLength(40);
  await net.send("hq", "late", ["a"]);
  expect((await waiting).message).toMatchObject({ attempt: 1 });
  expect(statuses()).toEqual(["SERVING"]);
});

story(
  "both versions of reflection describe every service whole, and no record of the store",
  ["s1 - hq", { access: {} }],
  async (net) => {
    for (const { method } of [ServerReflection, AlphaReflection]) {
      const { messageResponse } = (await reflected(net, [LIST], method.serverReflectionInfo))[0]!;
      const names =
        messageResponse.case === "listServicesResponse"
          ? messageResponse.value.service.map(({ name }) => name)
          : [];
      expect(names).toEqual(
        expect.arrayContaining([SimpleService, Health, AlphaReflection].map(({ typeName }) => typeName)),
      );
      for (const name of names) {
        const files = (await reflected(net, [symbol(name)], method.serverReflectionInfo)).flatMap(filesIn);
        const [declaring] = files;
        expect(declaring!.service.map((service) => `${declaring!.package}.${service.name}`)).toContain(name);
        const imports = files.flatMap(({ dependency }) => dependency);
        expect(files.map((file) => file.name)).toEqual(expect.arrayContaining(imports));
        expect(files.filter((file) => file.package.includes("store"))).toEqual([]);
      }
    }
    const hidden = await reflected(net, [
      { case: "fileByFilename", value: "hopmq/store/v1/records.proto" },
      symbol(file_hopmq_store_v1_records.messages[0]!.typeName),
    ]);
    expect(hidden.map(({ messageResponse }) => messageResponse.value)).toMatchObject([
      { errorCode: 5 },
      { errorCode: 5 },
    ]);
  },
);

story(
  "reflection finds every kind of name, goes on after a miss, and sends each import once",
  "s1 - hq",
  async (net) => {
    const names = [
      "SimpleService.SendMessage",
      "ReceivedMessage.body",
      "SendMessageRequest.precedence",
      "SETTLEMENT_ACK",
      "nothing",
      "Settlement",
    ];
    const found = await reflected(
      net,
      names.map((name) => symbol(`hopmq.v1.${name}`)),
    );
    expect(found.map((each) => filesIn(each)[0]?.name)).toEqual(
      names.map((name) => (name === "nothing" ? undefined : "hopmq/v1/simple.proto")),
    );

    const admin = { case: "fileByFilename", value: "hopmq/v1/admin.proto" } as const;
    const [first, again, numbers, extension] = await reflected(net, [
      admin,
      admin,
      { case: "allExtensionNumbersOfType", value: "hopmq.v1.PingRequest" },
      {
        case: "fileContainingExtension",
        value: { containingType: "hopmq.v1.PingRequest", extensionNumber: 9 },
      },
    ]);
    expect(filesIn(first!).length).toBeGreaterThan(1);
    expect(filesIn(again!).map(({ name }) => name)).toEqual([admin.value]);
    expect(again!.originalRequest?.messageRequest).toEqual(admin);
    expect(numbers!.messageResponse.value).toMatchObject({
      baseTypeName: "hopmq.v1.PingRequest",
      extensionNumber: [],
    });
    expect(extension!.messageResponse.value).toMatchObject({ errorCode: 5 });
  },
);

story(
  "requests that are empty, too long, repeated or far ahead of their reader end their call",
  "s1 - hq",
  async (net) => {
    await expect(reflected(net, [undefined])).rejects.toMatchObject({ code: "BAD_ARGUMENT" });
    await expect(reflected(net, [symbol("x".repeat(5000))])).rejects.toMatchObject({ code: "TOO_LARGE" });
    const { call } = watching(net);
    call.stream.send({});
    await net.until(() => call.ended !== undefined);
    expect(call.ended).toMatchObject({ code: "PROTOCOL_ERROR" });

    net.network.shape("callers/", "hq", { bytesPerSecond: 100_000 });
    const many = Array.from({ length: 300 }, () => symbol("hopmq.v1.AdminService"));
    await expect(reflected(net, many).then(() => "answered")).rejects.toThrow("waiting to be read");
  },
);

story("open watches and reflections are limited, and one that ends makes room", "s1 - hq", async (net) => {
  for (const [method, request, limit] of [
    [watch, {}, MAX_HEALTH_WATCHES],
    [reflect, { messageRequest: symbol("none") }, MAX_REFLECTIONS],
  ] as const) {
    const calls = Array.from({ length: limit }, () => dial(net, "hq", STRANGER, method));
    for (const { stream } of calls) stream.send(request);
    await net.until(() => calls.every(({ heard }) => heard.length > 0));
    await expect(ask(net, "hq", STRANGER, method, request)).rejects.toMatchObject({ code: "LIMIT_REACHED" });
    expect(await ask(net, "hq", STRANGER, check, {})).toMatchObject({ status: Status.SERVING });
    calls[0]!.stream.close();
    await net.pass(100);
    await ask(net, "hq", STRANGER, method, request);
  }
});
