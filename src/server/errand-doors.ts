import { ErrandService } from "../gen/hopmq/v1/errand_pb.js";
import { HopmqError } from "../model/errors.js";
import { MAX_ERRAND_WAIT_MS } from "../model/limits.js";
import { parseName } from "../model/names.js";
import type { Door } from "../transport/network.js";
import { methodName } from "../transport/unary.js";
import type { AdminDoor } from "./admin-door.js";
import { sendErrand } from "./ask-at.js";
import { checkWait } from "./check-wait.js";
import { LOOK } from "./rule.js";

/** The door behind `--at`. What is done there is judged, and logged, by the node that does it. */
export function errandDoors(door: AdminDoor): Door[] {
  const { callAt } = ErrandService.method;
  return [
    door(callAt, LOOK, async (run, { node, method, request, waitMs }, caller) => {
      if (method === methodName(callAt))
        throw new HopmqError(
          "BAD_ARGUMENT",
          "A call goes to one other node. Name the one that is to answer.",
        );
      checkWait(waitMs, MAX_ERRAND_WAIT_MS);
      const target = { run, caller, node: parseName(node, "node"), waitMs: waitMs || undefined };
      return { response: await sendErrand(door, target, method, request) };
    }),
  ];
}
