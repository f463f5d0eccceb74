import type { Rule } from "../rule.js";
import type { Call } from "./call.js";
import { percentDecoded } from "./header-text.js";
import type { Reply } from "./reply.js";

export interface Route {
  readonly method: string;
  /** As in OpenAPI: `/v1/queues/{queue}/receive`. */
  readonly path: string;
  readonly rule: Rule<Call>;
  readonly answer: (call: Call) => Reply | Promise<Reply>;
}

/** A throw from `answer` is sent as an error with the status that fits its code. */
export function route(
  line: `${"GET" | "POST"} /${string}`,
  rule: Rule<Call>,
  answer: Route["answer"],
): Route {
  const [method = "", path = ""] = line.split(" ");
  return { method, path, rule, answer };
}

export interface Match {
  readonly route: Route;
  readonly params: Readonly<Record<string, string>>;
}

/** Gives what finds the routes of a path, whatever their methods. */
export function routeFinder(routes: readonly Route[]): (path: string) => Match[] {
  const patterns = routes.map((each) => ({ route: each, pattern: patternOf(each.path) }));
  return (path) =>
    patterns
      .filter(({ pattern }) => pattern.test(path))
      .map((each) => {
        const parts = Object.entries(each.pattern.exec(path)?.groups ?? {});
        return {
          route: each.route,
          params: Object.fromEntries(parts.map(([name, part]) => [name, percentDecoded(part)])),
        };
      });
}

function patternOf(path: string): RegExp {
  return new RegExp(`^${path.replaceAll(".", "\\.").replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`);
}
