import { listSubscriptions } from "../../client/bindings.js";
import { AdminService } from "../../gen/hopmq/v1/admin_pb.js";
import type { Binding as WireBinding } from "../../gen/hopmq/v1/admin_pb.js";
import { formatAddress, parseQueueAddress } from "../../model/address.js";
import { LIST_PREFIX, parseBinding, patternOf, TOPIC_PREFIX } from "../../model/binding.js";
import type { Terms } from "../../model/binding.js";
import { demand, HopmqError } from "../../model/errors.js";
import { SERVICE_PREFIX } from "../../model/names.js";
import { askNode } from "../ask-node.js";
import type { GlobalOptions } from "../options.js";
import { printResult } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";

interface BindOptions extends GlobalOptions, Terms {
  readonly where?: string;
  readonly group?: string;
}

const { method } = AdminService;

export function add(queue: string, pattern: string, options: BindOptions): Promise<void> {
  return bind(TOPIC_PREFIX + pattern, queue, options);
}

export function remove(queue: string, pattern: string, options: GlobalOptions): Promise<void> {
  return unbind(TOPIC_PREFIX + pattern, queue, options);
}

export async function bind(address: string, queue: string, options: BindOptions): Promise<void> {
  const { where = "", group = "", weight, priority } = options;
  const binding = { ...checked(address, queue, options), where, group, weight, priority };
  const { changed, ...answer } = await askNode(options, method.bind, { binding });
  const { json, what } = describe(answer.binding, changed);
  await printResult(options, json, `${json.queue} is ${changed ? "now" : "already"} ${what}.`);
}

export async function unbind(address: string, queue: string, options: GlobalOptions): Promise<void> {
  const { changed, ...answer } = await askNode(options, method.unbind, checked(address, queue));
  const { json, what } = describe(answer.binding, changed);
  if (!changed) {
    const listing = "pattern" in json ? "subscription list" : "directory";
    throw new HopmqError("NOT_FOUND", `${json.queue} is not ${what}. "hopmq ${listing}" shows what is.`);
  }
  await printResult(options, json, `${json.queue} is no longer ${what}. It keeps its messages.`);
}

export async function list(options: GlobalOptions): Promise<void> {
  const subscriptions = await listSubscriptions((cursor) =>
    askNode(options, method.listSubscriptions, { cursor }),
  );
  const table = formatTable(subscriptions, [
    { title: "QUEUE", text: ({ queue }) => queue },
    { title: "PATTERN", text: ({ pattern }) => pattern },
    { title: "GROUP", text: ({ group }) => group ?? "-" },
    { title: "SOURCE", text: ({ source }) => source },
    {
      title: "KNOWN EVERYWHERE",
      text: ({ learned, waitingFor }) =>
        learned ? "yes" : `not yet${waitingFor.length > 0 ? `: waiting on ${waitingFor.join(", ")}` : ""}`,
      style: ({ learned }) => (learned ? undefined : "yellow"),
    },
    { title: "WHERE", text: ({ where }) => where ?? "-" },
  ]);
  await printResult(
    options,
    subscriptions,
    subscriptions.length > 0 ? table : "This node has no subscriptions.",
  );
}

/** A mistake in the command is reported even when no node is running. */
function checked(
  address: string,
  queue: string,
  { weight, priority }: Terms = {},
): { address: string; queue: string } {
  const parsed = parseQueueAddress(queue);
  return {
    address: parseBinding({ address, queue: parsed.queue, group: "", where: "", weight, priority }).address,
    queue: formatAddress(parsed),
  };
}

function describe(
  binding: WireBinding | undefined,
  changed: boolean,
): { json: { queue: string; changed: boolean }; what: string } {
  demand(binding !== undefined, "an answer lacks its binding");
  const { queue, address, where, group, weight, priority } = binding;
  const pattern = patternOf(binding);
  const answer = (fields: object, what: string): ReturnType<typeof describe> => ({
    json: { queue, ...fields, changed },
    what,
  });
  if (pattern !== undefined) {
    const fields = { pattern, where: where || null, group: group || null };
    return answer(fields, `subscribed to ${pattern}${group && ` in group ${group}`}`);
  }
  if (address.startsWith(SERVICE_PREFIX))
    return answer({ address, weight, priority }, `a provider of ${address}`);
  return answer({ address }, `${address.startsWith(LIST_PREFIX) ? "a member of" : "bound to"} ${address}`);
}
