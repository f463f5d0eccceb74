import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { connect as connectHttp2 } from "node:http2";
import { connect, createServer } from "node:net";
import { promisify } from "node:util";
import { Client, credentials, status } from "@grpc/grpc-js";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { AdminService } from "../../src/gen/hopmq/v1/admin_pb.js";
import { MessagingService } from "../../src/gen/hopmq/v1/messaging_pb.js";
import { HopmqError } from "../../src/model/errors.js";
import { BUNDLE_BYTES, MAX_CALLS_PER_CONNECTION, MAX_FRAME_BYTES } from "../../src/model/limits.js";
import { borrowBuffer } from "../../src/model/spare-buffers.js";
import { MiB } from "../../src/model/units.js";
import { listenGrpc } from "../../src/transport/grpc-listen.js";
import { grpcNetwork } from "../../src/transport/grpc-network.js";
import { startFaultProxy } from "../support/fault-proxy.js";

const host = "127.0.0.1";
const STREAMING = MessagingService.method.send;
const UNARY = AdminService.method.getNode;
const until = (check) => vi.waitFor(check, { timeout: 20_000, interval: 5 });

/** Records what a pipe hears. */
function watch(pipe, onFrame = (_frame, _pipe) => {}) {
  const frames = [];
  const ended = new Promise<HopmqError>((resolve) => {
    pipe.listen({
      frame(frame) {
        frames.push(frame);
        onFrame(frame, pipe);
      },
      ended: resolve,
    });
  });
  return { pipe, frames, ended };
}

async function serve(onFrame = (frame, pipe) => pipe.write(frame), limits = {}) {
  const calls = [];
  const doors = [STREAMING, UNARY].map((method) => ({
    method,
    accept: (pipe) => calls.push(watch(pipe, onFrame)),
  }));
  const listener = await listenGrpc({ host, port: 0 }, doors, limits);
  onTestFinished(() => listener.close());
  return { listener, calls, ...listener.endpoint };
}

function dial({ port }, method = STREAMING) {
  const call = watch(grpcNetwork.dial({ host, port }, method));
  onTestFinished(() => call.pipe.end());
  return call;
}

async function echoed(target) {
  const call = dial(target);
  call.pipe.write(Buffer.from("hello"));
  await until(() => expect(call.frames.map(String)).toEqual(["hello"]));
  return call;
}

async function proxyTo({ port }) {
  const proxy = await startFaultProxy(port);
  onTestFinished(() => proxy.close());
  return proxy;
}

async function occupy(server) {
  await once(server.listen(0, host), "listening");
  onTestFinished(() => void server.close());
  return server.address();
}

function stockCall({ port }, request) {
  const client = new Client(`${host}:${port}`, credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
  onTestFinished(() => client.close());
  const same = (bytes) => bytes;
  return new Promise((resolve, reject) => {
    client.makeUnaryRequest("/hopmq.v1.AdminService/GetNode", same, same, request, (error, response) =>
      error ? reject(error) : resolve(response),
    );
  });
}

describe("a call", () => {
  test("carries frames in order, from empty to the largest, both ways", async () => {
    const call = dial(await serve());
    const sizes = [0, 1, MAX_FRAME_BYTES, 3];
    const written = vi.fn();
    for (const size of sizes) call.pipe.write(new Uint8Array(size + 1).fill(7).subarray(1), written);
    await until(() => expect(call.frames.map((frame) => frame.length)).toEqual(sizes));
    expect(written).toHaveBeenCalledTimes(4);
  });

  test("never uses a frame's buffer again while its bytes have yet to leave", async () => {
    const frameOf = (number) => borrowBuffer(BUNDLE_BYTES).fill(number);
    const call = dial(await serve((frame, pipe) => pipe.write(frameOf(frame.at(-1)))));
    const numbers = Array.from({ length: 60 }, (_, index) => index);
    for (const number of numbers) {
      call.pipe.write(frameOf(number));
      if (number % 20 === 19) await until(() => expect(call.frames.length).toBeGreaterThan(number - 10));
    }
    await until(() => expect(call.frames).toHaveLength(numbers.length));
    expect(call.frames.map((frame) => frame.every((byte) => byte === frame[0]) && frame[0])).toEqual(numbers);
  });

  test("ends with TOO_LARGE on a frame above the limit", async () => {
    const server = await serve();
    const call = dial(server);
    call.pipe.write(new Uint8Array(MAX_FRAME_BYTES + 1));
    expect((await call.ended).code).toBe("TOO_LARGE");
    await expect(stockCall(server, Buffer.alloc(MAX_FRAME_BYTES + 1))).rejects.toMatchObject({
      code: status.RESOURCE_EXHAUSTED,
    });
  });

  test("delivers what the dialler wrote before it ended, then CLOSED", async () => {
    const server = await serve(() => {});
    const { pipe } = dial(server);
    for (let count = 0; count < 50; count++) pipe.write(Buffer.from("x"));
    pipe.end();
    await until(() => expect(server.calls).toHaveLength(1));
    expect((await server.calls[0].ended).code).toBe("CLOSED");
    expect(server.calls[0].frames).toHaveLength(50);
  });

  test("delivers what the listener wrote before its error, then the error in any script", async () => {
    const message = "Очередь 注文 is 100% full 🙂";
    const proxy = await proxyTo(
      await serve((frame, pipe) => {
        for (let count = 0; count < 50; count++) pipe.write(frame);
        pipe.end(new HopmqError("QUEUE_FULL", `${message}\ud800`));
      }),
    );
    // The delay makes frames arrive together.
    proxy.shape({ delayMs: 20, bytesPerSecond: 1e9 });
    const call = dial(proxy);
    call.pipe.write(Buffer.from("x"));
    expect(await call.ended).toMatchObject({ code: "QUEUE_FULL", message: `${message}\ufffd` });
    expect(call.frames).toHaveLength(50);
  });

  test("is UNREACHABLE at both ends when the line is cut", async () => {
    const server = await serve();
    const proxy = await proxyTo(server);
    const call = await echoed(proxy);
    await proxy.cut();
    expect((await call.ended).code).toBe("UNREACHABLE");
    expect((await server.calls[0].ended).code).toBe("UNREACHABLE");
  });

  test("bears a throw in its listener alone", async () => {
    const server = await serve((frame, pipe) => {
      if (String(frame) !== "hello") throw new Error("a bug");
      pipe.write(frame);
    });
    const call = dial(server);
    call.pipe.write(Buffer.from("bad"));
    expect(await call.ended).toMatchObject({ code: "INTERNAL", message: "a bug" });
    await echoed(server);
  });

  test.each(["up", "down"])("keeps far more than HTTP/2's 64 KiB in flight going %s", async (direction) => {
    const bulk = new Uint8Array(4 * MiB);
    const proxy = await proxyTo(
      await serve((_, pipe) => pipe.write(direction === "up" ? Buffer.alloc(1) : bulk)),
    );
    proxy.shape({ delayMs: 150 });
    const call = dial(proxy);
    call.pipe.write(direction === "up" ? bulk : Buffer.alloc(1));
    await until(() => expect(call.frames).toHaveLength(1));
    expect(proxy.peakInFlight[direction]).toBeGreaterThan(MiB / 2);
  });
});

describe("a stock gRPC client", () => {
  test("gets an answer that comes after its half-close", async () => {
    const server = await serve((frame, pipe) => {
      setTimeout(() => {
        pipe.write(frame);
        pipe.end();
      }, 20);
    });
    expect(String(await stockCall(server, Buffer.from("hello")))).toBe("hello");
  });

  test("gets a fitting status, the message and the code", async () => {
    const server = await serve((_, pipe) => pipe.end(new HopmqError("NOT_FOUND", "Нет очереди.")));
    const error = await stockCall(server, Buffer.alloc(0)).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: status.NOT_FOUND, details: "Нет очереди." });
    expect(error.metadata.get("hopmq-code")).toEqual(["NOT_FOUND"]);
  });
});

describe("dialling", () => {
  test("says that the connection was refused, and connects at once when the port opens", async () => {
    const proxy = await proxyTo(await serve());
    await proxy.cut();
    expect(await dial(proxy).ended).toMatchObject({
      code: "UNREACHABLE",
      message: expect.stringMatching(/refused/),
    });
    await proxy.heal();
    await echoed(proxy);
  });

  test("leaves no connection behind, though the port opens soon after it was refused", async () => {
    const server = createServer();
    const endpoint = await occupy(server);
    await once(server.close(), "close");
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    await dial(endpoint).ended;
    await once(server.listen(endpoint.port, host), "listening");
    const first = once(server, "connection");

    await vi.advanceTimersByTimeAsync(10_000);
    const marker = connect(endpoint.port, host);
    await once(marker, "connect");
    const [accepted] = await first;
    onTestFinished(() => [marker, accepted].forEach((socket) => socket.destroy()));
    expect(accepted.remotePort).toBe(marker.localPort);
  });

  test("says that a web server, or another gRPC server, is not a hopmq node", async () => {
    const web = await occupy(createHttpServer());
    expect((await dial(web).ended).message).toMatch(/not a hopmq node/);
    const other = await serve();
    expect((await dial(other, MessagingService.method.receive).ended).message).toMatch(/not a hopmq node/);
  });

  test("says that there is no such host", async () => {
    const { default: dns } = await import("node:dns");
    const lookup = vi.spyOn(dns, "lookup").mockImplementation((name, _options, done) => {
      process.nextTick(
        done,
        Object.assign(new Error(`getaddrinfo ENOTFOUND ${name}`), { code: "ENOTFOUND" }),
      );
    });
    onTestFinished(() => lookup.mockRestore());
    const call = watch(grpcNetwork.dial({ host: "склад.invalid", port: 7400 }, STREAMING));
    expect((await call.ended).message).toMatch(/склад.invalid:7400 .*no such host/);
  });

  test("takes a host name, and ignores proxy settings", async () => {
    const { port } = await serve();
    const decoy = await proxyTo({ port });
    await decoy.cut();
    for (const name of ["grpc_proxy", "https_proxy"]) vi.stubEnv(name, `http://${decoy.address}`);
    for (const name of ["no_grpc_proxy", "no_proxy"]) vi.stubEnv(name, "");
    onTestFinished(() => void vi.unstubAllEnvs());
    const call = watch(grpcNetwork.dial({ host: "localhost", port }, STREAMING), (_, pipe) => pipe.end());
    call.pipe.write(Buffer.from("hello"));
    await until(() => expect(call.frames).toHaveLength(1));
  });

  test("lets go of a peer that accepts and stays silent", async () => {
    const silent = createServer((socket) => socket.resume());
    const call = dial(await occupy(silent));
    const [socket] = await once(silent, "connection");
    call.pipe.end();
    await until(() => expect(socket.destroyed).toBe(true));
  });
});

describe("a listener", () => {
  test("explains a port in use", async () => {
    const { port } = await serve();
    await expect(grpcNetwork.listen({ host, port }, [])).rejects.toThrow(/the port is in use/);
  });

  test("explains an address that is not this machine's", async () => {
    await expect(grpcNetwork.listen({ host: "192.0.2.1", port: 0 }, [])).rejects.toThrow(
      /not an address of this/,
    );
  });

  test("ends open calls when it closes, even those of a silent peer, and frees its port", async () => {
    const server = await serve();
    const proxy = await proxyTo(server);
    const healthy = await echoed(server);
    await echoed(proxy);
    proxy.blackhole();
    await server.listener.close();
    expect(await healthy.ended).toMatchObject({ code: "UNREACHABLE", message: "The node is stopping." });
    expect((await server.calls[1].ended).code).toBe("UNREACHABLE");
    await (await grpcNetwork.listen(server.listener.endpoint, [])).close();
  });

  test("cuts a connection with no call and a call with no frame, but not a quiet call", async () => {
    const server = await serve(undefined, { idleMs: 500 });
    const quiet = await echoed(server);
    const socket = connect({ host, port: server.port, allowHalfOpen: true }).resume();
    const [reason] = await Promise.all([dial(server).ended, once(socket, "end")]);
    socket.destroy();
    expect(reason.code).toBe("TIMEOUT");
    quiet.pipe.write(Buffer.from("still here"));
    await until(() => expect(quiet.frames).toHaveLength(2));
  });

  test("limits connections, and the calls on each", async () => {
    const server = await serve(undefined, { maxConnections: 2 });
    await echoed(server);
    const session = connectHttp2(`http://${host}:${server.port}`);
    const [settings] = await once(session, "remoteSettings");
    expect(settings.maxConcurrentStreams).toBe(MAX_CALLS_PER_CONNECTION);
    expect((await dial(server).ended).code).toBe("UNREACHABLE");
    session.destroy();
  });

  test("survives what is not HTTP/2", async () => {
    const server = await serve();
    const socket = connect({ host, port: server.port }).on("error", () => {});
    await new Promise((resolve) => socket.end("GET / HTTP/1.1\r\n\r\n").resume().on("close", resolve));
    expect((await echoed(server)).frames).toHaveLength(1);
  });
});

test("a process ends by itself, and quietly, once its pipes and listeners are closed", async () => {
  const proxy = await proxyTo(await serve());
  proxy.blackhole();
  const script = `
    import { grpcNetwork } from "./src/transport/grpc-network.ts";
    import { MessagingService } from "./src/gen/hopmq/v1/messaging_pb.ts";
    const method = MessagingService.method.send;
    const echo = (pipe) => pipe.listen({ frame: (frame) => pipe.write(frame), ended() {} });
    const listener = await grpcNetwork.listen({ host: "${host}", port: 0 }, [{ method, accept: echo }]);
    await grpcNetwork.listen(listener.endpoint, []).catch((error) => console.log(error.code));
    const unanswered = grpcNetwork.dial({ host: "${host}", port: ${proxy.port} }, method);
    grpcNetwork.dial(listener.endpoint, method).end();
    const pipe = grpcNetwork.dial(listener.endpoint, method);
    pipe.listen({ frame() { unanswered.end(); listener.close(); }, ended: (reason) => console.log(reason.code) });
    pipe.write(new Uint8Array(1));`;
  const args = ["--import", "tsx", "--input-type=module", "--eval", script];
  const output = await promisify(execFile)(process.execPath, args, { timeout: 25_000 });
  expect(output).toEqual({ stdout: "PORT_IN_USE\nUNREACHABLE\n", stderr: "" });
});
