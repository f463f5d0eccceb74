import type { Command } from "commander";
import { MAX_PREFETCH } from "../../model/limits.js";
import { parseDuration } from "../../model/units.js";
import { define, lazily, untilStopped } from "./define.js";
import { carrying, providing } from "./flags.js";
import { wholeNumber } from "./parsers.js";

export function defineServices(program: Command): void {
  carrying(
    define(program, "request <address> [body]", "send a request, and print the reply", [
      "-n mq1 request service:stock tea --timeout 3s",
      "-n hq request 'till@store-*' total --all --json",
    ]),
  )
    .option(
      "--timeout <duration>",
      "how long to wait; the request expires then too (default: 30s)",
      parseDuration,
    )
    .option("--all", "gather a reply from every recipient")
    .action(lazily(async () => (await import("../commands/request.js")).request));

  providing(
    define(program, "reply <address> [command...]", "answer the requests for a queue, service or name", [
      "-n mq3 reply service:stock --body 'in stock'",
      "-n mq3 reply user:alice --echo",
      "-n mq3 reply shout -- tr a-z A-Z",
    ])
      .option("--echo", "answer with the request's body")
      .option("--body <text>", "answer with this")
      .option(
        "--concurrency <n>",
        "how many to answer at once (default: 16, or 1 with a command)",
        wholeNumber(1, MAX_PREFETCH),
      ),
  ).action(untilStopped(async () => (await import("../commands/reply.js")).reply));

  const service = define(program, "service", "list the providers of services, and drain them", [
    "-n mq1 service list",
    "-n mq3 service drain stock",
  ]);
  define(service, "list", "list every provider that the node knows of, and whether it can be reached", [
    "-n mq1 service list",
    "service ls --json",
  ]).action(lazily(async () => (await import("../commands/service.js")).list));
  define(
    service,
    "drain <service> [queue]",
    "send no more to this node's providers of a service, or to one of them",
    ["-n mq3 service drain stock"],
  ).action(lazily(async () => (await import("../commands/service.js")).drain));
  define(service, "resume <service> [queue]", "undo a drain", ["-n mq3 service resume stock"]).action(
    lazily(async () => (await import("../commands/service.js")).resume),
  );
}
