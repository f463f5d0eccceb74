import { setImmediate } from "node:timers/promises";
import { formatAddress, parseAddress } from "../../../model/address.js";
import { HopmqError } from "../../../model/errors.js";
import { parseName } from "../../../model/names.js";
import { notInNetwork } from "../../../routing/plan.js";
import { Survey } from "../../../routing/explain/survey.js";
import { growTree } from "../../../routing/explain/trace-tree.js";
import type { Tree } from "../../../routing/explain/trace-tree.js";
import type { Call } from "../call.js";
import { json } from "../reply.js";
import type { Reply } from "../reply.js";

/** Every way that a message for an address could go now, by what this node knows of links and of the directory. */
export async function routeOf(call: Call): Promise<Reply> {
  const { plan, interest } = call.run;
  const { network, topology, failures } = plan;
  const { address: written = "", from: origin = plan.node } = call.options("address", "from");
  const [address, from] = [parseAddress(written), parseName(origin, "node")];
  if (!network.nodes.has(from)) throw notInNetwork(plan, from);
  const survey = new Survey(
    network,
    new Map(Array.from(failures.keys(), (link) => [link, link.replace(" ", "-")])),
  );
  const work = growTree(topology, from, address, () => undefined, survey, {
    network,
    directory: interest.directory,
  });
  const { signal } = call;
  let piece = work.next();
  for (; !piece.done; piece = work.next()) {
    await setImmediate();
    if (signal.aborted) throw new HopmqError("CLOSED", "The caller has hung up.");
  }
  const trees = treesIn(piece.value);
  return json({
    address: formatAddress(address),
    from,
    hops: trees.flatMap(({ branches }) =>
      branches.map(({ hop: { node, via, reason } }) => ({ node, via, reason })),
    ),
    destinations: trees.flatMap(destinationsAt),
  });
}

function treesIn(tree: Tree): Tree[] {
  return [tree, ...tree.branches.flatMap((branch) => treesIn(branch.tree))];
}

/** Of a subscription that was added at run time, only its own node knows the queue. */
function destinationsAt({ node, deliveries, branches, destinations }: Tree): object[] {
  if (deliveries.length > 0) return deliveries.map(({ queue, reason }) => ({ node, queue, reason }));
  const beyond = branches.reduce((sum, { tree }) => sum + tree.destinations, 0);
  return destinations > beyond ? [{ node, reason: "has a subscription that matches" }] : [];
}
