import { AdminService } from "../../gen/hopmq/v1/admin_pb.js";
import { formatAddress, parseQueueAddress } from "../../model/address.js";
import { DRAIN_PREFIX } from "../../model/binding.js";
import { HopmqError } from "../../model/errors.js";
import { parseName, SERVICE_PREFIX } from "../../model/names.js";
import { compareText } from "../../model/sorted.js";
import { askNode } from "../ask-node.js";
import type { GlobalOptions } from "../options.js";
import { printResult } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";
import { readDirectory } from "./directory.js";

export async function list(options: GlobalOptions): Promise<void> {
  const providers = (await readDirectory(options))
    .filter(({ address }) => address.startsWith(SERVICE_PREFIX))
    .flatMap(({ address, members, state, priority, weight, source }) =>
      (members.length > 0 ? members : [null]).map((queue) => {
        return { service: address.slice(SERVICE_PREFIX.length), queue, state, priority, weight, source };
      }),
    )
    .sort((a, b) => compareText(a.service, b.service) || compareText(a.queue ?? "", b.queue ?? ""));
  const table = formatTable(providers, [
    { title: "SERVICE", text: ({ service }) => service },
    { title: "PROVIDER", text: ({ queue }) => queue ?? "nobody" },
    {
      title: "STATE",
      text: ({ state }) => state ?? "-",
      style: ({ state }) => (state === "up" ? undefined : "yellow"),
    },
    { title: "PRIORITY", text: ({ priority }) => String(priority ?? "-") },
    { title: "WEIGHT", text: ({ weight }) => String(weight ?? "-") },
    { title: "SOURCE", text: ({ source }) => source },
  ]);
  await printResult(options, providers, providers.length > 0 ? table : "This node knows of no services.");
}

export async function drain(name: string, queue: string | undefined, options: GlobalOptions): Promise<void> {
  const { service, binding, who } = drainOf(name, queue);
  const { changed } = await askNode(options, AdminService.method.bind, { binding });
  const text = `${who} is ${changed ? "now" : "already"} drained of service:${service}. Its queues keep what they have.`;
  await printResult(options, { service, queue: queue ?? null, changed }, text);
}

export async function resume(name: string, queue: string | undefined, options: GlobalOptions): Promise<void> {
  const { service, binding, who } = drainOf(name, queue);
  const { changed } = await askNode(options, AdminService.method.unbind, binding);
  if (!changed) {
    const remedy = "Name a queue only if the drain did.";
    throw new HopmqError("NOT_FOUND", `${who} is not drained of service:${service}. ${remedy}`);
  }
  await printResult(
    options,
    { service, queue: queue ?? null, changed },
    `${who} takes messages for service:${service} again.`,
  );
}

function drainOf(
  name: string,
  written: string | undefined,
): { service: string; binding: { address: string; queue: string }; who: string } {
  const service = parseName(
    name.startsWith(SERVICE_PREFIX) ? name.slice(SERVICE_PREFIX.length) : name,
    "service",
  );
  const queue = written === undefined ? "" : formatAddress(parseQueueAddress(written));
  return {
    service,
    binding: { address: DRAIN_PREFIX + service, queue },
    who: queue ? `The queue ${queue}` : "This node",
  };
}
