import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { Agent, request } from "node:http";
import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import { Agent as SecureAgent, request as secureRequest } from "node:https";
import type { RequestOptions } from "node:https";
import { createConnection } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { connect } from "../../src/client/index.js";
import { startNode } from "../../src/server/index.js";
import { freePorts, tempDirectory } from "../support/processes.js";

interface Answer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly bytes: Buffer;
  readonly text: string;
  readonly json: Record<string, unknown>;
  /** The path under which a message that it brought is settled. */
  readonly receipt: string;
}

interface Options extends RequestOptions {
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: string | Uint8Array;
}

/** Unlike `fetch`, it sends whatever headers it is given. `line` is as in "GET /healthz". */
export function callAt(url: string, line: string, { body, ...options }: Options = {}): Promise<Answer> {
  const [method, path] = line.split(" ");
  return new Promise((resolve, reject) => {
    const send = url.startsWith("https") ? secureRequest : request;
    const outgoing = send(
      url,
      {
        method,
        path,
        agent: new (url.startsWith("https") ? SecureAgent : Agent)({ keepAlive: true }),
        ...options,
      },
      (response) => {
        const { statusCode: status = 0, headers } = response;
        buffer(response).then((bytes) => {
          const text = bytes.toString();
          const json = headers["content-type"]?.includes("json") && text ? JSON.parse(text) : undefined;
          return resolve({
            status,
            headers,
            bytes,
            text,
            json,
            receipt: `/v1/receipts/${String(headers["hopmq-receipt"])}`,
          });
        }, reject);
      },
    );
    outgoing.on("error", reject).end(body);
  });
}

export function refusal(status: number, code: string) {
  return { status, json: { code } };
}

/** A real node mq1, in this process, for the rest of the test. `top` and `settings` are added to its topology. */
export async function httpNode({ top = {}, settings = {}, directory = tempDirectory() } = {}) {
  const [address, http] = (await freePorts(2)).map((port) => `127.0.0.1:${port}`);
  const topology = join(directory, "hopmq.yaml");
  writeFileSync(
    topology,
    JSON.stringify({ network: "test", nodes: { mq1: { address, http, ...settings } }, ...top }),
  );
  const start = async () => {
    const started = await startNode({ topology, node: "mq1", data: join(directory, "mq1") });
    onTestFinished(() => started.stop());
    return started;
  };
  const node = await start();
  const url = node.http ?? "";
  const call = (line: string, options?: Options) => callAt(url, line, options);
  const client = async () => {
    const connected = await connect(address);
    onTestFinished(() => connected.close());
    return connected;
  };
  return { client, node, url, topology, directory, start, call };
}

export async function rawConnection(url: string, written = "") {
  const socket = createConnection(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
  onTestFinished(() => void socket.destroy());
  await once(socket, "connect");
  socket.write(written);
  return socket;
}

export const head = (line: string, ...more: string[]) =>
  [`${line} HTTP/1.1`, "Host: localhost", ...more, "", ""].join("\r\n");
