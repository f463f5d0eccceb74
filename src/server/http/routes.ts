import { json } from "./reply.js";
import { PUBLIC, route } from "./route.js";
import type { Route } from "./route.js";

/** All that a node answers over HTTP. */
export function routesOf(): Route[] {
  return [
    route("GET /healthz", PUBLIC, () => json({ status: "alive" })),
    route("GET /readyz", PUBLIC, ({ run }) => json({ status: "ready", node: run.plan.node })),
  ];
}
