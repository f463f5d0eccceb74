import { ErrandService } from "../gen/hopmq/v1/errand_pb.js";
import type { Errand } from "../link/signals/errands.js";
import { demand } from "../model/errors.js";
import { isName } from "../model/names.js";
import type { Plan } from "../routing/plan.js";
import { trusts } from "../routing/transit.js";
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
function partyOf(plan: Plan, from: string, client: string): Party {
  const isTrusted = trusts(plan, from);
  const identity =
    isTrusted && client !== ""
      ? ({ kind: "client", name: client } as const)
      : ({ kind: "node", name: from } as const);
  return { identity, loopback: false, vouchedFor: isTrusted, unproven: plan.policy.isExposed };
}
