import { LocateService } from "../gen/hopmq/v1/locate_pb.js";
import type { LocateRequest } from "../gen/hopmq/v1/locate_pb.js";
import { messageId } from "../model/bundle.js";
import { HopmqError } from "../model/errors.js";
import { quote } from "../model/text.js";
import { formatDuration } from "../model/units.js";
import { followTrail, readLogbook } from "../node/watching/locate.js";
import type { Run } from "../node/run.js";
import type { Door } from "../transport/network.js";
import type { AdminDoor } from "./admin-door.js";
import { askAt } from "./ask-at.js";
import { LOOK } from "./rule.js";

export function locateDoors(door: AdminDoor): Door[] {
  const { method } = LocateService;
  return [
    door(method.readLogbook, LOOK, (run, { id }) => readLogbook(run, id)),
    door(method.locate, LOOK, async (run, request, caller) => {
      const trails = (await idsOf(run, request)).map((id) =>
        followTrail(id, run.plan.network.nodes.keys(), (node) =>
          askAt(door, { run, caller, node }, method.readLogbook, { id }),
        ),
      );
      return { trails: await Promise.all(trails) };
    }),
  ];
}

async function idsOf({ plan, keys, store }: Run, { message }: LocateRequest): Promise<string[]> {
  if (message.case !== "idempotencyKey") return [message.value ?? ""];
  const originals = await keys.originalsUnder(message.value, store);
  if (originals.length > 0) return originals.map(({ run, id }) => messageId(plan.node, run, id));
  throw new HopmqError(
    "NOT_FOUND",
    `${plan.node} has accepted no message with the key ${quote(message.value)} in the last ` +
      `${formatDuration(plan.settings.idempotencyWindowMs)}. Name the node that it was sent at with --at.`,
  );
}
