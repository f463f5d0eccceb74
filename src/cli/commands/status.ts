import { AdminService } from "../../gen/hopmq/v1/admin_pb.js";
import { plural } from "../../model/text.js";
import { formatSize } from "../../model/units.js";
import { askNode } from "../ask-node.js";
import { formatCounts, readCounts } from "../counts.js";
import type { GlobalOptions } from "../options.js";
import { printResult } from "../terminal/output.js";
import { formatFields, formatTable } from "../terminal/table.js";

export async function status(options: GlobalOptions): Promise<void> {
  const answer = await askNode(options, AdminService.method.getNode, {});
  const { network, node, run } = answer;
  const heldBytes = Number(answer.heldBytes);
  const capacityBytes = Number(answer.capacityBytes);
  const [keptMessages, keptBytes] = [Number(answer.keptMessages), Number(answer.keptBytes)];
  const undelivered = readCounts(answer.undelivered);
  const damage = answer.damage.map(({ foundAtMs, description }) => ({
    foundAt: new Date(Number(foundAtMs)).toISOString(),
    description,
  }));

  const percent = capacityBytes === 0 ? 100 : Math.floor((100 * heldBytes) / capacityBytes);
  const fields = formatFields({
    Node: `${node} of network ${network}`,
    Run: run,
    Holds: `${formatSize(heldBytes)} of ${formatSize(capacityBytes)}, ${percent}% full`,
    ...(keptMessages > 0 && {
      Keeps: `copies of ${plural(keptMessages, "message")}, ${formatSize(keptBytes)}`,
    }),
    Undelivered: formatCounts(undelivered),
    Damage: damage.length > 0 ? `${plural(damage.length, "finding")}. Check the disk.` : "none found",
  });
  const findings = formatTable(damage, [
    { title: "FOUND", text: ({ foundAt }) => foundAt },
    { title: "DAMAGE", text: ({ description }) => description, style: () => "red" },
  ]);
  await printResult(
    options,
    { network, node, run, heldBytes, capacityBytes, keptMessages, keptBytes, undelivered, damage },
    damage.length > 0 ? `${fields}\n\n${findings}` : fields,
  );
}
