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
}

const MEMBERS_SHOWN = 6;

export async function directory(options: GlobalOptions): Promise<void> {
  // An entry with many members may run on from one page to the next.
  const gathered = new Map<string, Entry>();
  let cursor = "";
  do {
    const page = await askNode(options, AdminService.method.listDirectory, { cursor });
    for (const { address, group, where, source, members } of page.entries) {
      const key = JSON.stringify([address, group, where, source]);
      const earlier = gathered.get(key)?.members ?? [];
      gathered.set(key, {
        address,
        group: group || null,
        where: where || null,
        source: sourceName(source),
        members: [...earlier, ...members],
      });
    }
    ({ cursor } = page);
  } while (cursor !== "");

  const entries = [...gathered.values()];
  const table = formatTable(entries, [
    { title: "ADDRESS", text: ({ address }) => address },
    { title: "GROUP", text: ({ group }) => group ?? "-" },
    { title: "SOURCE", text: ({ source }) => source },
    { title: "GOES TO", text: describeMembers },
  ]);
  await printResult(
    options,
    entries,
    entries.length > 0 ? table : "This node knows of no subscriptions or lists.",
  );
}

function describeMembers({ members, where }: Entry): string {
  const hidden = members.length - MEMBERS_SHOWN;
  const names = members.slice(0, MEMBERS_SHOWN).join(", ") || "nobody";
  return (
    names + (hidden > 0 ? ` and ${withCommas(hidden)} more` : "") + (where === null ? "" : `, if ${where}`)
  );
}
