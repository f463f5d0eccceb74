import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { MAIN, until } from "../../../test/support/processes.js";
import { atMost, median, ratioFigure, timed } from "../figures.js";
import type { Section } from "../figures.js";
import { startRow } from "../hopmq.js";

const ROUNDS = 31;

/** `hopmq send` from the start of its process to the end, in turn with Node running an empty file. */
export const sendCommand: Section = async (stage) => {
  const arrived: string[] = [];
  const { sites } = await startRow(stage, 1, (body) => arrived.push(body.toString()));
  const empty = join(stage.directory(), "empty.js");
  writeFileSync(empty, "");

  const bodies = Array.from({ length: stage.scaled(ROUNDS) }, (_, index) => `order ${index}`);
  const rounds = [];
  for (const body of bodies) {
    const bareMs = await timeNode(empty);
    rounds.push({
      bareMs,
      sendMs: await timeNode(MAIN, "--node", sites[0]!.address, "send", "orders", body),
    });
  }
  await until(() => arrived.length >= bodies.length);
  assert.deepEqual(arrived, bodies, "What arrived is not what was sent.");

  const sendMs = median(rounds.map((round) => round.sendMs));
  const bareMs = median(rounds.map((round) => round.bareMs));
  return [
    { measure: "hopmq send: from start to exit", values: [sendMs], unit: "milliseconds" },
    ratioFigure("hopmq send: against bare Node", sendMs / bareMs, atMost(2.5)),
  ];
};

/** Extra certificates would add the same time to both, and flatter the ratio. */
function timeNode(...args: string[]): Promise<number> {
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };
  return timed(() => promisify(execFile)(process.execPath, args, { env }));
}
