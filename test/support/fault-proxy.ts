import { once } from "node:events";
import { connect, createServer } from "node:net";
import type { AddressInfo, Socket } from "node:net";

/** "up" is from the dialler to the target, "down" is back. */
export type Direction = "up" | "down";

export interface Shape {
  /** The bottleneck, in each direction, which all connections share. */
  bytesPerSecond?: number;
  /** One way, so a round trip takes twice this. */
  delayMs?: number;
  /** How much may wait at the bottleneck before the proxy stops reading. */
  queueBytes?: number;
}

export type FaultProxy = Awaited<ReturnType<typeof startFaultProxy>>;

const HOST = "127.0.0.1";

/** A TCP proxy on loopback that behaves like a bad line. */
export async function startFaultProxy(targetPort: number, listenPort = 0) {
  const sockets = new Set<Socket>();
  const bytes = { up: 0, down: 0 };
  const peakInFlight = { up: 0, down: 0 };
  const inFlight = { up: 0, down: 0 };
  const busyUntil = { up: 0, down: 0 };
  const discarding = { up: false, down: false };
  /** Connections that have lost bytes. TCP would never deliver what follows a hole. */
  const holed = new Set<Socket>();
  let shape: Shape = {};
  let calls = 0;

  function carry(from: Socket, to: Socket, direction: Direction) {
    const line: { dueAt: number; chunk: Buffer | undefined }[] = [];
    let timer: NodeJS.Timeout | undefined;
    const lost = () => {
      if (discarding[direction]) holed.add(from);
      return holed.has(from);
    };
    const deliver = () => {
      clearTimeout(timer);
      while (line[0] && line[0].dueAt <= performance.now()) {
        const { chunk } = line.shift()!;
        inFlight[direction] -= chunk?.length ?? 0;
        if (to.destroyed || lost()) continue;
        if (chunk === undefined) to.end(() => from.destroyed && to.destroy());
        else to.write(chunk);
        bytes[direction] += chunk?.length ?? 0;
      }
      if (line[0]) timer = setTimeout(deliver, line[0].dueAt - performance.now()).unref();
      const { bytesPerSecond, queueBytes = 64 * 1024 } = shape;
      const queued = bytesPerSecond
        ? ((busyUntil[direction] - performance.now()) * bytesPerSecond) / 1000
        : 0;
      if ((line.length > 0 && queued > queueBytes) || to.writableNeedDrain) from.pause();
      else from.resume();
    };
    const enqueue = (chunk: Buffer | undefined) => {
      const size = chunk?.length ?? 0;
      const sendingMs = (size * 1000) / (shape.bytesPerSecond ?? Infinity);
      busyUntil[direction] = Math.max(busyUntil[direction], performance.now()) + sendingMs;
      line.push({ dueAt: busyUntil[direction] + (shape.delayMs ?? 0), chunk });
      inFlight[direction] += size;
      peakInFlight[direction] = Math.max(peakInFlight[direction], inFlight[direction]);
    };

    sockets.add(from);
    from.on("data", (chunk: Buffer) => {
      if (lost()) return;
      // A slow line trickles, so what it carries is cut into packets.
      const packet = Math.max(1400, Math.floor((shape.bytesPerSecond ?? Infinity) / 100));
      for (let start = 0; start < chunk.length; start += packet)
        enqueue(chunk.subarray(start, start + packet));
      deliver();
    });
    const hangUp = () => {
      enqueue(undefined);
      deliver();
    };
    from.on("end", hangUp);
    from.on("error", () => {});
    from.on("close", () => {
      sockets.delete(from);
      hangUp();
    });
    to.on("drain", deliver);
  }

  const server = createServer({ allowHalfOpen: true, noDelay: true }, (dialler) => {
    calls++;
    const target = connect({ host: HOST, port: targetPort, allowHalfOpen: true, noDelay: true });
    carry(dialler, target, "up");
    carry(target, dialler, "down");
  });
  await once(server.listen(listenPort, HOST), "listening");
  const { port } = server.address() as AddressInfo;

  async function cut() {
    const closed = new Promise((resolve) => server.close(resolve));
    for (const socket of sockets) socket.destroy();
    await closed;
  }

  return {
    port,
    endpoint: { host: HOST, port },
    address: `${HOST}:${port}`,
    /** Delivered so far. */
    bytes,
    /** The most that has been on the line at once. */
    peakInFlight,
    /** How many connections it has accepted. */
    get calls() {
      return calls;
    },
    /** Closes every connection and refuses new ones. */
    cut,
    /** Stays open and discards. A connection that loses bytes stays dead in that direction after `heal`. */
    blackhole(direction: Direction | "both" = "both") {
      if (direction !== "down") discarding.up = true;
      if (direction !== "up") discarding.down = true;
    },
    shape(next: Shape) {
      shape = next;
    },
    /** Ends a cut or a black hole. The shape stays until `shape({})`. */
    async heal() {
      discarding.up = discarding.down = false;
      if (!server.listening) await once(server.listen(port, HOST), "listening");
    },
    close: cut,
  };
}
