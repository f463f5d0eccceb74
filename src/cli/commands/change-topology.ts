import { TopologyService } from "../../gen/hopmq/v1/topology_pb.js";
import type { PollTopologiesResponse, VersionStamp } from "../../gen/hopmq/v1/topology_pb.js";
import { demand, HopmqError } from "../../model/errors.js";
import { groupBy } from "../../model/group-by.js";
import { plural, printable, someOf } from "../../model/text.js";
import { formatDuration } from "../../model/units.js";
import { loadCheckedTopology } from "../../routing/check-topology.js";
import { loadTopology, parseTopology } from "../../topology/load-topology.js";
import { pack, unpack } from "../../topology/pack.js";
import type { Topology } from "../../topology/topology.js";
import { askNode } from "../ask-node.js";
import { describeForecast, shortened } from "../changing/describe-forecast.js";
import { forecast } from "../changing/forecast.js";
import type { Forecast } from "../changing/forecast.js";
import { keepAsking } from "../changing/keep-asking.js";
import type { ConfirmOptions, GlobalOptions } from "../options.js";
import { confirm } from "../terminal/confirm.js";
import { print, printResult, write } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

const { getTopology, pollTopologies, applyTopology } = TopologyService.method;

/** Long enough to see a node come back that the version has cut off. */
const WAIT_MS = 90_000;

/** A node checks every route of a file before it answers. */
const CHECK_MS = 120_000;

interface ApplyOptions extends ConfirmOptions {
  readonly wait?: number;
}

/** How far a version has got at one node. One that is `away` did not answer before either. */
interface Progress {
  readonly node: string;
  readonly state: "running" | "away" | "pending" | "failed";
  readonly reason: string;
}

export async function show(options: GlobalOptions): Promise<void> {
  const { node, digest, serial, setback, deflatedText } = await askNode(options, getTopology, {
    withText: true,
  });
  const text = unpack(deflatedText);
  if (options.json) return printResult(options, { node, digest, version: serial || null, setback, text }, "");
  // A file has to come out as it went in, and a terminal must not obey it.
  await write(process.stdout.isTTY ? text.split(/\r?\n/).map(printable).join("\n") : text);
}

export async function diff(
  file: string | undefined,
  options: GlobalOptions & { readonly against?: string },
): Promise<void> {
  const after = await loadCheckedTopology(file ?? options.topology);
  const { against } = options;
  const change =
    against === undefined
      ? await askWhatChanges(options, after)
      : forecast(await loadTopology(against), after);
  await printResult(options, change, describeForecast(change, against === undefined));
}

export async function apply(file: string | undefined, options: ApplyOptions): Promise<void> {
  const { json, yes, dryRun = false, wait = WAIT_MS } = options;
  const after = await loadCheckedTopology(file ?? options.topology);
  const request = { deflatedText: pack(after.text()) };
  await askNode(options, applyTopology, { ...request, dryRun: true }, CHECK_MS);
  const change = await askWhatChanges(options, after);
  if (dryRun) return printResult(options, { ...change, dryRun }, describeForecast(change, true));
  if (!json) await print(`${describeForecast(change, true)}\n`);
  if (change.nodes.removed.length > 0 && !yes)
    await confirm(`remove ${someOf(change.nodes.removed)} from the network`);

  const { stamp } = await askNode(options, applyTopology, { ...request, replaces: change.before }, CHECK_MS);
  demand(stamp !== undefined, "an answer lacks its version");
  const away = new Set([...change.unanswered, ...change.nodes.added]);
  const progress = await follow(options, stamp, [...after.nodes.keys()], away, wait);
  await printResult(
    options,
    { ...change, dryRun, version: stamp.serial, progress },
    describeProgress(stamp, progress),
  );
  const having = (wanted: Progress["state"]): string =>
    someOf(progress.filter(({ state }) => state === wanted).map(({ node }) => node));
  if (having("failed"))
    throw new HopmqError(
      "REFUSED",
      `Version ${stamp.serial} does not run at ${having("failed")}. Correct the file, and apply it again.`,
    );
  if (having("pending")) {
    const doubt = `Version ${stamp.serial} is applied, but was not seen to run at ${having("pending")} within ${formatDuration(wait)}`;
    throw new HopmqError("TIMEOUT", `${doubt}. It keeps spreading: see "hopmq status".`);
  }
}

async function askWhatChanges(options: GlobalOptions, after: Topology): Promise<Forecast> {
  const [running, poll] = await Promise.all([
    askNode(options, getTopology, { withText: true }),
    askNode(options, pollTopologies, { withWaiting: true }),
  ]);
  const before = parseTopology(unpack(running.deflatedText), `the topology of ${running.node}`);
  // The text has lost its passwords.
  return forecast({ ...before, digest: running.digest }, after, poll);
}

async function follow(
  options: GlobalOptions,
  stamp: VersionStamp,
  nodes: readonly string[],
  away: ReadonlySet<string>,
  waitMs: number,
): Promise<Progress[]> {
  const known = new Map<string, Progress>(
    nodes.map((node) => [node, { node, state: away.has(node) ? "away" : "pending", reason: "" }]),
  );
  const pending = (): number => [...known.values()].filter(({ state }) => state === "pending").length;
  const note = ({ answers, unanswered }: PollTopologiesResponse): number => {
    for (const { node, digest, serial, unsettled, setback } of answers) {
      if (!known.has(node)) continue;
      const outcome = digest === stamp.digest ? "running" : "failed";
      const state = serial < stamp.serial || unsettled ? "pending" : outcome;
      known.set(node, {
        node,
        state,
        reason: state === "failed" ? setback || "It has been given another topology since." : "",
      });
    }
    for (const { node, failure } of unanswered)
      if (known.get(node)?.state === "pending")
        known.set(node, { node, state: "pending", reason: failure?.message ?? "" });
    return pending();
  };
  await withProgress(
    () => `Waiting for ${plural(pending(), "node")}`,
    () =>
      keepAsking(
        waitMs,
        () => askNode(options, pollTopologies, {}).then(note),
        (left) => left === 0,
      ),
  );
  return [...known.values()];
}

function describeProgress({ serial, digest }: VersionStamp, progress: readonly Progress[]): string {
  const running = progress.filter(({ state }) => state === "running").length;
  const others = groupBy(
    progress.filter(({ state }) => state !== "running"),
    ({ state, reason }) => state + reason,
  );
  const lines = others.map((alike) => {
    const [{ state, reason }] = alike;
    const nodes = someOf(alike.map(({ node }) => node));
    if (state === "away") return `Away or new, and will get it on connecting: ${nodes}.`;
    return printable(
      `${state === "failed" ? "Not running it" : "Not yet seen to run it"}: ${nodes}. ${reason}`.trimEnd(),
    );
  });
  const headline = `Version ${serial} (${digest}) runs at ${running} of ${plural(progress.length, "node")}.`;
  return shortened([headline, ...lines], (shown) => shown.join("\n"));
}
