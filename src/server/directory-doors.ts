import type { MessageInitShape } from "@bufbuild/protobuf";
import { AdminService, Source } from "../gen/hopmq/v1/admin_pb.js";
import type { DirectoryEntrySchema } from "../gen/hopmq/v1/admin_pb.js";
import { formatAddress, parseQueueAddress } from "../model/address.js";
import { LIST_PREFIX, patternOf } from "../model/binding.js";
import type { Binding } from "../model/binding.js";
import { formatTarget } from "../model/bundle.js";
import { demand } from "../model/errors.js";
import { KiB } from "../model/units.js";
import { nameHere } from "../node/manage-queues.js";
import type { Run } from "../node/run.js";
import { readVerdict } from "../routing/facts.js";
import { mergeOffers, offerOf, PRESENCE } from "../routing/offers.js";
import type { Offer } from "../routing/offers.js";
import type { Door } from "../transport/network.js";
import type { AdminDoor } from "./admin-door.js";

const SOURCES = { topology: Source.TOPOLOGY, durable: Source.DURABLE, watch: Source.WATCH } as const;

/** A page ends at either. */
const PAGE_ROWS = 20_000;
const PAGE_CHARACTERS = 2048 * KiB;

export function directoryDoors(door: AdminDoor): Door[] {
  const { method } = AdminService;
  return [
    door(method.bind, (run, { binding }) => {
      demand(binding !== undefined, "a request lacks its binding");
      return answer(
        run,
        run.interest.bind({ ...binding, queue: nameHere(run, parseQueueAddress(binding.queue)) }),
      );
    }),
    door(method.unbind, (run, { address, queue }) =>
      answer(run, run.interest.unbind({ address, queue: nameHere(run, parseQueueAddress(queue)) })),
    ),
    door(method.listSubscriptions, (run, { cursor }) => {
      const { interest } = run;
      const subscriptions = [...interest.local].filter((binding) => patternOf(binding) !== undefined);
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
    door(method.listDirectory, (run, { cursor }) => {
      const page = pageOf(directoryRows(run), cursor, ({ address, group, where, source, member }) => [
        address,
        group,
        where,
        String(source),
        member,
      ]);
      return { entries: gather(page.rows), cursor: page.cursor };
    }),
  ];
}

async function answer(
  run: Run,
  { binding, changed }: { binding: Binding; changed: boolean },
): Promise<{ binding: Binding; changed: boolean }> {
  await run.context.committer.committed();
  return { binding: writeBinding(run, binding), changed };
}

function writeBinding({ plan }: Run, { address, queue, group, where }: Binding): Binding {
  return { address, queue: formatTarget({ node: plan.node, queue }), group, where };
}

interface Row extends Pick<Binding, "address" | "group" | "where"> {
  readonly source: Source;
  readonly member: string;
}

function directoryRows({ plan: { topology }, interest }: Run): Row[] {
  const rows: Row[] = [];
  const add = (node: string, { address, queue, group, where }: Offer, source: Source): void =>
    void rows.push({
      address,
      group,
      where,
      source,
      member: queue === "" ? node : formatTarget({ node, queue }),
    });
  for (const { name, subscriptions } of topology.nodes.values()) {
    for (const offer of mergeOffers(subscriptions.map((each) => offerOf(each))).values())
      add(name, offer, Source.TOPOLOGY);
  }
  for (const [name, members] of topology.lists) {
    const list = { address: LIST_PREFIX + name, group: "", where: "", source: Source.TOPOLOGY };
    for (const member of members.length > 0 ? members.map(formatAddress) : [""])
      rows.push({ ...list, member });
  }
  for (const { node, offers } of interest.host.records) {
    for (const offer of offers.values())
      if (offer.address !== PRESENCE.address && !readVerdict(offer))
        add(node, offer, offer.transient ? Source.WATCH : Source.DURABLE);
  }
  return rows;
}

function gather(rows: readonly Row[]): MessageInitShape<typeof DirectoryEntrySchema>[] {
  const entries: (Omit<Row, "member"> & { members: string[] })[] = [];
  for (const { member, ...row } of rows) {
    const last = entries.at(-1);
    const alike =
      last?.address === row.address &&
      last.group === row.group &&
      last.where === row.where &&
      last.source === row.source;
    if (alike) last.members.push(member);
    else entries.push({ ...row, members: member === "" ? [] : [member] });
  }
  return entries;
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
