import { sourceName } from "../../client/bindings.js";
import { AdminService } from "../../gen/hopmq/v1/admin_pb.js";
import { withCommas } from "../../model/text.js";
import { askNode } from "../ask-node.js";
import type { GlobalOptions } from "../options.js";
import { printResult } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";

interface Entry {
  readonly address: string;
  readonly group: string | null;
  readonly where: string | null;
  readonly source: string;
  readonly members: string[];
  readonly weight: number | null;
  readonly priority: number | null;
  readonly state: string | null;
}

const MEMBERS_SHOWN = 6;

export async function readDirectory(options: GlobalOptions): Promise<Entry[]> {
  // An entry with many members may run on from one page to the next.
  const gathered = new Map<string, Entry>();
  let cursor = "";
  do {
    const page = await askNode(options, AdminService.method.listDirectory, { cursor });
    for (const { address, group, where, source, members, weight, priority, state } of page.entries) {
      const key = JSON.stringify([address, group, where, source, weight, priority, state]);
      const earlier = gathered.get(key)?.members ?? [];
      gathered.set(key, {
        address,
        group: group || null,
        where: where || null,
        source: sourceName(source),
        members: [...earlier, ...members],
        weight: weight ?? null,
        priority: priority ?? null,
        state: state || null,
      });
    }
    ({ cursor } = page);
  } while (cursor !== "");
  return [...gathered.values()];
}

export async function directory(options: GlobalOptions): Promise<void> {
  const entries = await readDirectory(options);
  const table = formatTable(entries, [
    { title: "ADDRESS", text: ({ address }) => address },
    { title: "GROUP", text: ({ group }) => group ?? "-" },
    { title: "SOURCE", text: ({ source }) => source },
    { title: "GOES TO", text: describeMembers },
  ]);
  await printResult(
    options,
    entries,
    entries.length > 0 ? table : "This node knows of no subscriptions, lists, services or names.",
  );
}

function describeMembers({ members, where, state }: Entry): string {
  const hidden = members.length - MEMBERS_SHOWN;
  return [
    members.slice(0, MEMBERS_SHOWN).join(", ") || "nobody",
    hidden > 0 ? ` and ${withCommas(hidden)} more` : "",
    where === null ? "" : `, if ${where}`,
    state === null || state === "up" || state === "bound" ? "" : ` (${state})`,
  ].join("");
}
