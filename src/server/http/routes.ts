import { ANY_CALLER, LOOK, PUBLIC } from "../rule.js";
import { callAdmin } from "./console/admin.js";
import { consoleFiles } from "./console/files.js";
import { routeOf } from "./console/route-of.js";
import { readiness } from "./health.js";
import { listHistory, listLinks, listPrepared, listQueues } from "./listings.js";
import { decide, extend, prepare, receive, request, send, settle } from "./messaging.js";
import { SCRAPE, scrape } from "./metrics/scrape.js";
import { OPENAPI } from "./openapi.js";
import { json } from "./reply.js";
import { route } from "./route.js";
import type { Route } from "./route.js";

/** All that a node answers over HTTP. */
export function routesOf(): Route[] {
  return [
    // The doors behind the gateway judge each address and queue, as they do for the library.
    route("POST /v1/send/{address}", ANY_CALLER, send),
    route("POST /v1/request/{address}", ANY_CALLER, request),
    route("POST /v1/queues/{queue}/receive", ANY_CALLER, receive),
    route("POST /v1/receipts/{receipt}/ack", ANY_CALLER, settle("ack")),
    route("POST /v1/receipts/{receipt}/retry", ANY_CALLER, settle("retry", "delay", "why")),
    route("POST /v1/receipts/{receipt}/dead-letter", ANY_CALLER, settle("dead-letter", "why")),
    route("POST /v1/receipts/{receipt}/invalid", ANY_CALLER, settle("invalid", "why")),
    route("POST /v1/receipts/{receipt}/extend", ANY_CALLER, extend),
    route("POST /v1/prepared", ANY_CALLER, prepare),
    route("POST /v1/prepared/{id}/commit", ANY_CALLER, decide("commit")),
    route("POST /v1/prepared/{id}/rollback", ANY_CALLER, decide("rollback")),
    route("GET /v1/prepared", ANY_CALLER, listPrepared),

    route("GET /v1/queues", LOOK, listQueues),
    route("GET /v1/links", LOOK, listLinks),
    route("GET /v1/route", LOOK, routeOf),
    route("GET /v1/history", LOOK, listHistory),
    route("POST /v1/admin/{call}", LOOK, callAdmin),
    route("GET /metrics", SCRAPE, scrape),

    route("GET /openapi.json", PUBLIC, () => json(OPENAPI)),
    route("GET /healthz", PUBLIC, () => json({ status: "alive" })),
    route("GET /readyz", PUBLIC, readiness),
    ...consoleFiles(),
  ];
}
