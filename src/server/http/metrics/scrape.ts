import { ADMIN } from "../../../access/need.js";
import type { LinkReport } from "../../../link/link.js";
import { groupBy } from "../../../model/group-by.js";
import type { Run } from "../../../node/run.js";
import type { Keyring } from "../../../recovery/signatures.js";
import { LINK_STATES } from "../../admin-doors.js";
import type { Rule } from "../../rule.js";
import { validUntil } from "../../status/report.js";
import type { Call } from "../call.js";
import { MAX_METRIC_NAMES } from "../limits.js";
import { text } from "../reply.js";
import type { Reply } from "../reply.js";
import { EXPOSITION_TYPE, family } from "./exposition.js";
import type { Series } from "./exposition.js";
import { OTHERS, queueMetrics } from "./queue-metrics.js";

/** Without `access` any known caller may take every message, so their counts are no secret from it. */
export const SCRAPE: Rule<unknown> = {
  needs: (_request, _caller, { plan }) => (plan.policy.restricts ? [ADMIN] : []),
};

/** All is worked out now, from what the node keeps anyway. The way of a message does nothing for it. */
export async function scrape({ run, keyring }: Call): Promise<Reply> {
  const families = [
    ...nodeMetrics(run, keyring),
    ...(await queueMetrics(run)),
    ...linkMetrics(Array.from(run.links, ({ report }) => report)),
    ...processMetrics(),
  ];
  return text(families.join(""), EXPOSITION_TYPE);
}

function nodeMetrics(run: Run, keyring: Keyring | undefined): string[] {
  const { plan, context, space, confirmation, queues, scope } = run;
  const { network, digest } = plan.topology;
  return [
    family("hopmq_node_info", "Who the node is, and the digest of its topology.", [
      [{ network, node: plan.node, topology: digest }, 1],
    ]),
    single(
      "hopmq_store_held_bytes",
      "The bytes of the messages that the node holds.",
      context.blocks.heldBytes,
    ),
    single(
      "hopmq_store_capacity_bytes",
      "How many it could hold, by its max_disk and its disk.",
      space.capacityBytes,
    ),
    single(
      "hopmq_store_damage_timestamp_seconds",
      "When damage was last found in the store, or 0.",
      Number(context.damage.latest.at(-1)?.foundAtMs ?? 0) / 1000,
    ),
    single("hopmq_kept_messages", "The copies that it keeps for keep_at_origin.", confirmation.kept("depth")),
    single(
      "hopmq_certificate_validity_seconds",
      "How long its certificate and the authority's are both still valid.",
      keyring && (validUntil(keyring) - Math.floor(scope.clock.wall())) / 1000,
    ),
    family(
      "hopmq_undelivered_messages_total",
      "Messages for topics, lists and other shared addresses that reached no queue here.",
      Object.entries(queues.undelivered.counts.voided).map(([reason, count]) => [{ reason }, count]),
    ),
  ];
}

function linkMetrics(links: readonly LinkReport[]): string[] {
  const named = links.slice(0, MAX_METRIC_NAMES);
  const peers = new Set(named.map(({ peer }) => peer));
  const labelOf = ({ peer }: LinkReport): string => (peers.has(peer) ? peer : OTHERS);
  const states = groupBy(links, labelOf).flatMap((group) =>
    Object.keys(LINK_STATES).map((state): Series => [
      { peer: labelOf(group[0]), state },
      group.filter((link) => link.state === state).length,
    ]),
  );
  const each = (figure: (link: LinkReport) => Series[1]): Series[] =>
    named.map((link) => [{ peer: link.peer }, figure(link)]);
  return [
    family("hopmq_link_state", "1 for the state that the link is in.", states),
    family(
      "hopmq_link_failed_over",
      "1 while routes go round the link.",
      each(({ failedOver }) => Number(failedOver)),
    ),
    family(
      "hopmq_link_sent_bytes_total",
      "The bytes of all frames sent.",
      each(({ bytesSent }) => bytesSent),
    ),
    family(
      "hopmq_link_received_bytes_total",
      "The bytes of all frames received.",
      each(({ bytesReceived }) => bytesReceived),
    ),
  ];
}

function processMetrics(): string[] {
  const { user, system } = process.cpuUsage();
  return [
    single(
      "process_cpu_seconds_total",
      "The processor time that the process has used.",
      (user + system) / 1e6,
    ),
    single("process_resident_memory_bytes", "Its resident memory.", process.memoryUsage.rss()),
    single(
      "process_start_time_seconds",
      "When it started, in seconds since 1970.",
      performance.timeOrigin / 1000,
    ),
  ];
}

function single(name: string, help: string, value: Series[1]): string {
  return family(name, help, [[{}, value]]);
}
