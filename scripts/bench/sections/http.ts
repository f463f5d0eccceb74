import { Agent, request } from "node:http";
import type { IncomingMessage } from "node:http";
import { text as textOf } from "node:stream/consumers";
import { KiB } from "../../../src/model/units.js";
import { freePorts } from "../../../test/support/processes.js";
import { atLeast, median, perSecond, timed } from "../figures.js";
import type { Section } from "../figures.js";
import { startSites } from "../hopmq.js";

const CONNECTIONS = 64;
const ROUNDS = 3;

/** One node's HTTP API, with a token. Each connection waits for an answer before it calls again. */
export const http: Section = async (stage) => {
  const [port] = await freePorts(1);
  const { sites } = await startSites(stage, ["mq1"], { nodes: { mq1: { http: `127.0.0.1:${port}` } } });
  const { token } = await sites[0].ask<{ token: string }>("token issue bench");
  const agent = new Agent({ keepAlive: true, maxSockets: CONNECTIONS });
  stage.onClear(async () => agent.destroy());
  const target = {
    host: "127.0.0.1",
    port,
    method: "POST",
    agent,
    headers: { authorization: `Bearer ${token}` },
  };

  const post = async (path: string, status: number, body?: string) => {
    const response = await new Promise<IncomingMessage>((resolve, reject) =>
      request({ ...target, path }, resolve)
        .on("error", reject)
        .end(body),
    );
    const text = await textOf(response);
    if (response.statusCode !== status) throw new Error(`${path} got ${response.statusCode}: ${text}`);
    return { text, receipt: String(response.headers["hopmq-receipt"]) };
  };
  const rateOf = async (count: number, work: () => Promise<unknown>): Promise<number> => {
    let left = count;
    const connection = async (): Promise<void> => {
      while (left-- > 0) await work();
    };
    return perSecond(count, await timed(() => Promise.all(Array.from({ length: CONNECTIONS }, connection))));
  };

  const waiting = new Set<string>();
  let serial = 0;
  const send = async (): Promise<void> => {
    const body = String(serial++).padEnd(KiB, ".");
    await post("/v1/send/orders", 200, body);
    waiting.add(body);
  };
  const receive = async (): Promise<void> => {
    const { text, receipt } = await post("/v1/queues/orders/receive?wait=10s", 200);
    if (!waiting.delete(text)) throw new Error("A message was doubled or damaged.");
    await post(`/v1/receipts/${receipt}/ack`, 204);
  };

  const count = stage.scaled(10_000);
  const sendRates: number[] = [];
  for (let round = 0; round <= ROUNDS; round++) sendRates.push(await rateOf(count, send));
  const receiveRate = await rateOf(count, receive);
  if ((await sites[0].depth("orders")) !== waiting.size) throw new Error("A message was lost or doubled.");
  const measure = `HTTP from ${CONNECTIONS} connections`;
  return [
    {
      measure: `${measure}: sends`,
      values: [median(sendRates.slice(1))],
      unit: "perSecond",
      target: atLeast(3000),
    },
    { measure: `${measure}: received and acknowledged`, values: [receiveRate], unit: "perSecond" },
  ];
};
