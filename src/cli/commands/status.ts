import { setTimeout as sleep } from "node:timers/promises";
import { AdminService } from "../../gen/hopmq/v1/admin_pb.js";
import { StatusService } from "../../gen/hopmq/v1/status_pb.js";
import { HopmqError } from "../../model/errors.js";
import { printable } from "../../model/text.js";
import { askNode } from "../ask-node.js";
import { EXIT } from "../exit-status.js";
import { PATIENCE_MS } from "../find-node.js";
import type { GlobalOptions } from "../options.js";
import { formatStatus } from "../status/format-status.js";
import { readStatus } from "../status/read-status.js";
import type { Status } from "../status/read-status.js";
import { stopSignal, whenAborted } from "../stop-signal.js";
import { print, printResult, toJson, write } from "../terminal/output.js";
import { isScreen, styled } from "../terminal/style.js";

interface StatusOptions extends GlobalOptions {
  readonly all?: true;
  readonly wait?: number;
  readonly patience?: number;
  readonly failOn: "warning" | "critical" | "never";
  readonly watch?: true;
  readonly interval: number;
}

const CLEAR_SCREEN = "\x1b[H\x1b[2J";

export async function status(nodes: string[], options: StatusOptions): Promise<void> {
  if (options.watch) return watch(nodes, options);
  const found = await look(nodes, options);
  if (found.health === "critical" ? options.failOn !== "never" : found.health === options.failOn)
    process.exitCode = EXIT.fault;
  await printResult(options, found, formatStatus(found, options.all === true));
}

async function look(nodes: string[], options: StatusOptions): Promise<Status> {
  const { at, wait: waitMs = 0, patience } = options;
  const request = {
    nodes: nodes.length === 0 && at !== undefined ? [at] : nodes,
    waitMs,
    // To the node, 0 means its default.
    patienceMs: patience === undefined ? 0n : BigInt(Math.max(1, patience)),
  };
  const [network, own] = await Promise.all([
    askNode(options, StatusService.method.getStatus, request, waitMs + PATIENCE_MS),
    askNode(options, AdminService.method.getNode, {}),
  ]);
  return readStatus(network, own);
}

/** It outlasts a restart of the node, and ends only if it is stopped or refused. */
async function watch(nodes: string[], options: StatusOptions): Promise<void> {
  const signal = stopSignal();
  const stopped = whenAborted(signal);
  const passing = (error: unknown): HopmqError => {
    if (error instanceof HopmqError && error.retryable) return error;
    throw error;
  };
  while (!signal.aborted) {
    const found = await Promise.race([look(nodes, options).catch(passing), stopped]);
    if (!found) return;
    await show(found, options);
    await sleep(options.interval, undefined, { signal }).catch(() => {});
  }
}

function show(found: Status | HopmqError, { json, all }: StatusOptions): Promise<void> {
  if (json) return print(toJson(found));
  const text =
    found instanceof HopmqError ? styled("red", printable(found.message)) : formatStatus(found, all === true);
  const page = `${styled("dim", `${new Date().toISOString().slice(0, 19)}Z`)} ${text}`;
  if (!isScreen(process.stdout)) return print(`${page}\n`);
  // Trouble comes first, so that is the end which must not scroll away.
  return write(CLEAR_SCREEN + page.split("\n", process.stdout.rows || undefined).join("\n"));
}
