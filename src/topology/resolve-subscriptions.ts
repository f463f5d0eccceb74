import { bindingName, parseTerms, TOPIC_PREFIX } from "../model/binding.js";
import { MAX_FILTERS } from "../model/limits.js";
import { SERVICE_PREFIX } from "../model/names.js";
import { quote, withCommas } from "../model/text.js";
import { parsePattern } from "../model/topic.js";
import type { Compile } from "./compile-expressions.js";
import type { Located, Problems } from "./problems.js";
import type { Written } from "./read-settings.js";
import { OWN_NAME } from "./schema.js";
import type { nodeSchema } from "./schema.js";
import type { Subscription } from "./topology.js";

/** A node has the subscriptions of the defaults, of its range and of its own entry together. */
export function resolveSubscriptions(
  node: string,
  written: Written<typeof nodeSchema>,
  compile: Compile,
  problems: Problems,
): Subscription[] {
  const subscriptions = new Map<string, Subscription>();
  const filters = new Set<string>();
  for (const [{ value: queue }, { subscribe = [] }] of written.queues ?? []) {
    for (const entry of subscribe) {
      const {
        topic: topics = [],
        where,
        group,
      } = "place" in entry ? { topic: [entry], where: undefined, group: undefined } : entry;
      const filter = compile(where);
      if (where && filters.add(where.value).size === MAX_FILTERS + 1) {
        problems.add(
          where.place,
          `${node} has over ${withCommas(MAX_FILTERS)} different filters.`,
          "Use topics instead.",
        );
      }
      for (const pattern of topics.flatMap((topic) => patternAt(node, topic, problems) ?? [])) {
        const binding = {
          address: TOPIC_PREFIX + pattern,
          queue,
          group: group?.value ?? "",
          where: where?.value ?? "",
        };
        subscriptions.set(Object.values(binding).join(" "), { ...binding, filter });
      }
    }
  }
  return [...subscriptions.values()];
}

/** Where a queue is said twice to provide a service, the later terms count. */
export function resolveProvisions({ queues = [] }: Written<typeof nodeSchema>): Subscription[] {
  const provisions = new Map<string, Subscription>();
  for (const [{ value: queue }, { provide = [] }] of queues) {
    for (const entry of provide) {
      const { service, weight, priority } =
        "place" in entry ? { service: entry, weight: undefined, priority: undefined } : entry;
      if (!service) continue;
      const address = SERVICE_PREFIX + service.value;
      const terms = parseTerms(address, { weight: weight?.value, priority: priority?.value });
      provisions.set(bindingName({ queue, address }), {
        address,
        queue,
        group: "",
        where: "",
        ...terms,
        filter: undefined,
      });
    }
  }
  return [...provisions.values()];
}

function patternAt(node: string, { value, place }: Located<string>, problems: Problems): string | undefined {
  const text = value.replaceAll(OWN_NAME, node);
  try {
    return parsePattern(text);
  } catch {
    problems.add(
      place,
      `At ${node} this is ${quote(text)}, which is not a pattern.`,
      "Shorten it, or rename the node.",
    );
    return undefined;
  }
}
