import { HopmqError, toHopmqError } from "../../model/errors.js";
import type { Call } from "./call.js";
import { json } from "./reply.js";
import type { Reply } from "./reply.js";

/** Ready is to have the store open. A full disk or a link that is down leaves a node ready, since it still delivers. */
export function readiness(call: Call): Reply {
  try {
    return json({ status: "ready", node: call.run.plan.node });
  } catch (error) {
    if (toHopmqError(error).code !== "STORE_FAILED") throw error;
    // Anybody may ask, and the cause names files and databases.
    throw new HopmqError("STORE_FAILED", "The node cannot use its store, and keeps trying. See its log.");
  }
}
