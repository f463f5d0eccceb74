import { ADMIN } from "../../access/need.js";
import { AdminService } from "../../gen/hopmq/v1/admin_pb.js";
import { TransactionService } from "../../gen/hopmq/v1/transaction_pb.js";
import { readLink, readPrepared, readQueue } from "../../model/summaries.js";
import type { PreparedRow } from "../../model/summaries.js";
import type { Call } from "./call.js";
import { MAX_HTTP_PREPARED } from "./limits.js";
import { json } from "./reply.js";
import type { Reply } from "./reply.js";

export async function listQueues(call: Call): Promise<Reply> {
  call.options();
  return json((await call.ask(AdminService.method.listQueues, {})).queues.map(readQueue));
}

export async function listLinks(call: Call): Promise<Reply> {
  call.options();
  return json((await call.ask(AdminService.method.listLinks, {})).links.map(readLink));
}

export function listHistory(call: Call): Reply {
  call.options();
  return json({ node: call.run.plan.node, queues: call.history.queues });
}

export async function listPrepared(call: Call): Promise<Reply> {
  const { producer } = call.options("producer");
  const ownOnly = !call.caller.may(ADMIN);
  const rows: PreparedRow[] = [];
  let cursor = 0n;
  do {
    const page = await call.ask(TransactionService.method.listPrepared, { cursor, producer, ownOnly });
    rows.push(...page.transactions.map(readPrepared));
    ({ cursor } = page);
  } while (cursor !== 0n && rows.length < MAX_HTTP_PREPARED);
  return json(rows.slice(0, MAX_HTTP_PREPARED));
}
