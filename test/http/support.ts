import { writeFileSync } from "node:fs";
import { request } from "node:http";
import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import { request as secureRequest } from "node:https";
import type { RequestOptions } from "node:https";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { startNode } from "../../src/server/index.js";
import { freePorts, tempDirectory } from "../support/processes.js";

export interface Answer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly bytes: Buffer;
  readonly text: string;
  readonly json: any;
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
    const outgoing = send(url, { method, path, agent: false, ...options }, (response) => {
      const { statusCode: status = 0, headers } = response;
      buffer(response).then((bytes) => {
        const text = bytes.toString();
        const json = headers["content-type"]?.includes("json") && text ? JSON.parse(text) : undefined;
        return resolve({ status, headers, bytes, text, json });
      }, reject);
    });
    outgoing.on("error", reject).end(body);
  });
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
  return { node, url, topology, directory, start, call };
}
