import { ErrandService } from "../gen/hopmq/v1/errand_pb.js";
import type { Errand } from "../link/errands.js";
import { demand } from "../model/errors.js";
import { isName } from "../model/names.js";
import type { Plan } from "../routing/plan.js";
import type { Party } from "../transport/network.js";
import { methodName } from "../transport/unary.js";
import type { AdminDoor } from "./admin-door.js";

/** Opens this node's doors to the errands of others. */
export async function answerErrand(
  door: AdminDoor,
  plan: Plan,
  from: string,
  errand: Errand,
): Promise<Uint8Array> {
  const { method, request, client } = errand;
  demand(client === "" || isName(client), "an errand's client has no name");
  demand(method !== methodName(ErrandService.method.callAt), "an errand asks for another");
  return door.answer({ party: partyOf(plan, from, client), remote: `through ${from}` }, method, request);
}

/** A node that is trusted says whose call it is. A leaf speaks only for itself, whoever is at its keyboard. */
function partyOf({ policy, network }: Plan, from: string, client: string): Party {
  // With automatic routing this node's file may not have the sender, whose neighbours have checked what it says of itself.
  const isTrusted =
    !policy.distrustsLeaves || (!policy.confines(from) && network.nodes.get(from)?.transit === true);
  const identity =
    isTrusted && client !== ""
      ? ({ kind: "client", name: client } as const)
      : ({ kind: "node", name: from } as const);
  return { identity, loopback: false, vouchedFor: isTrusted };
}
