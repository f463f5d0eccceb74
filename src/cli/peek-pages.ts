import { AdminService } from "../gen/hopmq/v1/admin_pb.js";
import type { PeekCursor } from "../gen/hopmq/v1/admin_pb.js";
import type { Delivery } from "../gen/hopmq/v1/messaging_pb.js";
import { MAX_PEEK } from "../model/limits.js";
import { askNode } from "./ask-node.js";
import type { GlobalOptions } from "./options.js";

/** The first `count` messages of a queue, a page at a time. They stay where they are. */
export async function* peekPages(
  options: GlobalOptions,
  queue: string,
  count = Infinity,
): AsyncGenerator<Delivery[]> {
  let cursor: PeekCursor | undefined;
  for (let left = count; left > 0;) {
    const request = { queue, count: Math.min(left, MAX_PEEK), cursor };
    const page = await askNode(options, AdminService.method.peekQueue, request);
    yield page.deliveries;
    for (const { bundle } of page.deliveries) left -= bundle?.header?.count ?? 0;
    ({ cursor } = page);
    if (!cursor) return;
  }
}
