import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Caller } from "../access/caller.js";
import { ADMIN, toBind, toReceive } from "../access/need.js";
import type { Need } from "../access/need.js";
import { AdminService, Source } from "../gen/hopmq/v1/admin_pb.js";
import type { BindRequest, DirectoryEntrySchema, UnbindRequest } from "../gen/hopmq/v1/admin_pb.js";
import { parseQueueAddress } from "../model/address.js";
import { DRAIN_PREFIX, parseBinding, patternOf } from "../model/binding.js";
import type { Binding } from "../model/binding.js";
import { formatTarget } from "../model/bundle.js";
import { demand } from "../model/errors.js";
import { groupBy } from "../model/group-by.js";
import { quote } from "../model/text.js";
import { KiB } from "../model/units.js";
import { nameHere } from "../node/manage-queues.js";
import type { Run } from "../node/run.js";
import type { Door } from "../transport/network.js";
import type { AdminDoor } from "./admin-door.js";
import { directoryRows } from "./directory-rows.js";
import type { Row } from "./directory-rows.js";
import { ANY_CALLER, LOOK } from "./rule.js";
import type { Rule } from "./rule.js";

const SOURCES = { topology: Source.TOPOLOGY, durable: Source.DURABLE, live: Source.LIVE } as const;

/** A page ends at either. */
const PAGE_ROWS = 20_000;
const PAGE_CHARACTERS = 2048 * KiB;

const BIND: Rule<BindRequest> = {
  needs({ binding }, caller, run) {
    demand(binding !== undefined, "a request lacks its binding");
    return needsOfChange(binding, !binding.address.startsWith(DRAIN_PREFIX), caller, run);
  },
  deed: ({ binding }) => `bind ${quote(binding?.queue ?? "")} to ${quote(binding?.address ?? "")}`,
};

const UNBIND: Rule<UnbindRequest> = {
  needs: (binding, caller, run) => needsOfChange(binding, false, caller, run),
  deed: ({ queue, address }) => `unbind ${quote(queue)} from ${quote(address)}`,
};

export function directoryDoors(door: AdminDoor): Door[] {
  const { method } = AdminService;
  return [
    door(method.bind, BIND, (run, { binding }) => {
      demand(binding !== undefined, "a request lacks its binding");
      return answer(run, run.interest.bind({ ...binding, queue: queueHere(run, binding.queue) }));
    }),
    door(method.unbind, UNBIND, (run, { address, queue }) =>
      answer(run, run.interest.unbind({ address, queue: queueHere(run, queue) })),
    ),
    door(method.listSubscriptions, ANY_CALLER, async (run, { cursor }, caller) => {
      const { interest } = run;
      await interest.enquire();
      const maySee = ({ queue }: Binding): boolean =>
        caller.may(ADMIN) || caller.may(toReceive({ queue, node: run.plan.node }));
      const subscriptions = [...interest.local].filter(
        (each) => patternOf(each) !== undefined && maySee(each),
      );
      const page = pageOf(subscriptions, cursor, ({ queue, address, group, where, source }) => [
        queue,
        address,
        group,
        where,
        source,
      ]);
      return {
        subscriptions: page.rows.map((binding) => ({
          binding: writeBinding(run, binding),
          source: SOURCES[binding.source],
          learned: interest.isLearned(binding),
        })),
        waitingFor: interest.host.canvass.waitingFor,
        cursor: page.cursor,
      };
    }),
    door(method.listDirectory, LOOK, (run, { cursor }) => {
      const page = pageOf(directoryRows(run), cursor, (row) => [...kindOf(row), row.member]);
      return { entries: gather(page.rows), cursor: page.cursor };
    }),
    door(method.listRoutes, LOOK, ({ plan }, { cursor }) => {
      const page = pageOf([...plan.routes], cursor, ([destination, { via }]) => [destination, via]);
      const routes = page.rows.map(([destination, { cost, ...route }]) => ({
        ...route,
        destination,
        cost: cost === undefined ? undefined : BigInt(cost),
      }));
      return { routes, cursor: page.cursor };
    }),
  ];
}

/**
 * A binding decides what enters its queue, so only the queue's readers and an administrator may change one. An
 * administrator needs no further right for a change that `attracts` no messages.
 */
function needsOfChange(
  written: Pick<Binding, "address" | "queue">,
  attracts: boolean,
  caller: Caller,
  run: Run,
): Need[] {
  const named = { address: written.address, queue: queueHere(run, written.queue) };
  const { address, queue } = parseBinding({ ...named, group: "", where: "" });
  if (caller.may(ADMIN)) return attracts ? [toBind(address)] : [];
  return [toBind(address), queue === "" ? ADMIN : toReceive({ queue, node: run.plan.node })];
}

/** Only a drain may name none. */
function queueHere(run: Run, queue: string): string {
  return queue && nameHere(run, parseQueueAddress(queue));
}

async function answer(
  run: Run,
  { binding, changed }: { binding: Binding; changed: boolean },
): Promise<{ binding: Binding; changed: boolean }> {
  await run.context.committer.committed();
  return { binding: writeBinding(run, binding), changed };
}

function writeBinding({ plan }: Run, { address, queue, group, where, weight, priority }: Binding): Binding {
  return {
    address,
    queue: queue && formatTarget({ node: plan.node, queue }),
    group,
    where,
    weight,
    priority,
  };
}

function gather(rows: readonly Row[]): MessageInitShape<typeof DirectoryEntrySchema>[] {
  return groupBy(rows, (row) => kindOf(row).join("\0")).map((alike) => ({
    ...alike[0],
    members: alike.flatMap(({ member }) => member || []),
  }));
}

/** Rows that are alike in this share an entry. */
function kindOf({ address, group, where, source, state, priority, weight }: Row): string[] {
  return [address, group, where, source, state, priority, weight].map(String);
}

/** The cursor is the last row's key, so a change between two pages neither repeats nor hides another row. */
function pageOf<Item>(
  items: readonly Item[],
  after: string,
  fieldsOf: (item: Item) => string[],
): { rows: Item[]; cursor: string } {
  const keyed = items
    .map((item) => ({ item, key: fieldsOf(item).join("\0") }))
    .filter(({ key }) => key > after);
  keyed.sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key));
  let characters = 0;
  const end = keyed.findIndex(
    ({ key }, index) => index === PAGE_ROWS || (characters += key.length) > PAGE_CHARACTERS,
  );
  const page = end < 0 ? keyed : keyed.slice(0, end);
  return { rows: page.map(({ item }) => item), cursor: end < 0 ? "" : (page.at(-1)?.key ?? "") };
}
