import { crc32 } from "node:zlib";
import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import * as records from "../gen/hopmq/store/v1/records_pb.js";
import { TopologyRecordSchema } from "../gen/hopmq/store/v1/topology_pb.js";
import { VoidSchema } from "../gen/hopmq/v1/bundle_pb.js";
import { DurableBindingSchema, KeepsakeSchema } from "../gen/hopmq/v1/directory_pb.js";
import { isIntact } from "../model/bundle.js";
import type { LargeBody } from "../model/large-body.js";
import { Ranges } from "../model/ranges.js";
import { plural, quote } from "../model/text.js";
import { MiB } from "../model/units.js";
import { BUNDLE_OVERHEAD_BYTES } from "../store/blocks.js";
import { isBodyIntact } from "../store/chunks.js";
import * as keys from "../store/keys.js";
import { decodeRecord } from "../store/record.js";
import { stagedBodyOf } from "../store/staging.js";
import type { Store } from "../store/store.js";
import { bytesOf, describeMessages, readEntry } from "./entry.js";
import type { Entry } from "./entry.js";
import { PreparedSurvey } from "./survey-prepared.js";

export interface LaneCount {
  readonly positions: Ranges;
  depth: number;
  bytes: number;
}

/** What a store holds, counted from its entries, and how that differs from what its other records say. */
export interface Survey {
  readonly lanes: Map<string, LaneCount>;
  /** By shared block or large body, how many entries refer to it. */
  readonly holders: Map<number, number>;
  /** By id, those of them that are large bodies. */
  readonly bodies: Map<number, LargeBody>;
  /** The bodies that are coming in. They are counted nowhere else. */
  readonly staged: LargeBody[];
  readonly prepared: PreparedSurvey;
  heldBytes: number;
  nextBlock: number;
  /** The keys of the records that fail their checksum. */
  readonly unreadable: string[];
  readonly damage: string[];
}

export interface SurveyOptions {
  /** Whether to read every block too. Without that, a damaged one is found when its turn comes. */
  readonly blocks?: boolean;
  readonly onProgress?: ((records: number) => void) | undefined;
}

/** What the steps of one survey share. */
interface Pass {
  readonly store: Store;
  readonly blocks: boolean | undefined;
  readonly survey: Survey;
  /** The records under a prefix that can be read. Each of the others is noted as damage, with the `loss` that it means. */
  readonly readable: <Value>(
    prefix: string,
    loss: string,
    read: (key: string, value: Uint8Array) => Value | undefined,
  ) => AsyncIterable<[key: string, value: Value]>;
}

const { PREFIX } = keys;

const COUNT_LOST = "a count is lost, but no message";

/** Records that are checked only against their checksum, and what it means to have lost one. */
const PLAIN_RECORDS: readonly [prefix: string, schema: DescMessage, loss: string][] = [
  [PREFIX.holders, records.HoldersRecordSchema, COUNT_LOST],
  [PREFIX.ledger, records.LedgerRecordSchema, "a message of that flow that comes again is delivered again"],
  [PREFIX.flow, records.FlowRecordSchema, "the next messages of that lane may overtake earlier ones"],
  [PREFIX.ownFlow, records.OwnFlowRecordSchema, "a loss in that flow may go unnoticed until a reconcile"],
  [PREFIX.pastFlows, records.PastFlowsRecordSchema, "a restored destination may not learn what it has lost"],
  [PREFIX.passed, records.PassedRecordSchema, "a strict queue may wait again for what it had given up"],
  [PREFIX.hold, records.HoldRecordSchema, "a strict queue begins its wait again"],
  [PREFIX.producer, records.ProducerRecordSchema, "that client's sends in doubt stay in doubt"],
  [PREFIX.key, records.KeyRecordSchema, "a send with that idempotency key will be taken as new"],
  [PREFIX.keyPage, records.KeyPageSchema, "some idempotency keys stay on the disk"],
  [keys.KEYS_KEY, records.KeysRecordSchema, "some idempotency keys stay on the disk"],
  [PREFIX.logbookPage, records.LogbookPageSchema, "locate may be wrong about some messages"],
  [keys.LOGBOOK_KEY, records.LogbookRecordSchema, "locate knows nothing of earlier messages"],
  [PREFIX.queue, records.QueueRecordSchema, "that queue's counts of removed messages are lost"],
  [PREFIX.linkPause, records.LinkPauseRecordSchema, "that link is no longer paused"],
  [PREFIX.void, VoidSchema, "the destination will not hear of some removed messages"],
  [
    PREFIX.directory,
    records.DirectoryRecordSchema,
    "that node's subscriptions are unknown until a link is up",
  ],
  [PREFIX.keepsake, KeepsakeSchema, "that neighbour has to send a new copy of its bindings"],
  [PREFIX.latest, records.LatestRecordSchema, "a publication that waits may not be superseded"],
  [PREFIX.schedule, records.ScheduleRecordSchema, "that schedule is lost, unless the topology declares it"],
  [PREFIX.report, records.ReportRecordSchema, "its reports are not sent"],
  [keys.OWED_REPORTS_KEY, records.OwedReportsRecordSchema, "reports that were about to be sent are not"],
  [keys.LINEAGE_KEY, records.LineageRecordSchema, "a publication that waits may not be superseded"],
  [keys.REVOCATIONS_KEY, records.RevocationsRecordSchema, "only ca.crl counts until a link is up"],
  [keys.SECRET_KEY, records.SecretRecordSchema, "answers to earlier requests may become dead letters"],
  [PREFIX.undecided, records.UndecidedRecordSchema, "a list is lost, but no transaction"],
  [keys.PREPARED_KEY, records.PreparedSerialsSchema, "a count is lost, but no transaction"],
  [keys.HOMES_KEY, records.HomesRecordSchema, "publications that wait may not follow a change of route"],
  [
    keys.TOPOLOGY_KEY,
    TopologyRecordSchema,
    "the node runs its file until a neighbour brings the applied topology",
  ],
  [keys.PRODUCERS_KEY, records.CounterSchema, COUNT_LOST],
  [keys.DAMAGE_KEY, records.DamageRecordSchema, "the list of earlier damage is lost"],
];

const BLOCKS_AT_ONCE_BYTES = 4 * MiB;

/** Reads every record of a store, and changes nothing. */
export async function surveyStore(store: Store, { blocks, onProgress }: SurveyOptions = {}): Promise<Survey> {
  const survey: Survey = {
    lanes: new Map(),
    holders: new Map(),
    bodies: new Map(),
    staged: [],
    prepared: new PreparedSurvey(),
    heldBytes: 0,
    nextBlock: 0,
    unreadable: [],
    damage: [],
  };
  let seen = 0;
  async function* readable<Value>(
    prefix: string,
    loss: string,
    read: (key: string, value: Uint8Array) => Value | undefined,
  ): AsyncIterable<[key: string, value: Value]> {
    for await (const [key, bytes] of store.scan(prefix)) {
      onProgress?.(++seen);
      const value = read(key, bytes);
      if (value !== undefined) {
        yield [key, value];
      } else {
        survey.unreadable.push(key);
        survey.damage.push(`The record ${quote(key)} is damaged, so ${loss}.`);
      }
    }
  }

  const pass = { store, blocks, survey, readable };
  await surveyEntries(pass);
  await surveyStaged(pass);
  await surveyPrepared(pass);
  await checkLanes(pass);
  await checkBindings(pass);
  for (const [prefix, schema, loss] of PLAIN_RECORDS) {
    for await (const _ of readable(prefix, loss, decoder(schema)));
  }
  return survey;
}

async function surveyEntries({ store, blocks, survey, readable }: Pass): Promise<void> {
  const unchecked: Entry[] = [];
  let uncheckedBytes = 0;
  for await (const [key, entry] of readable(PREFIX.entry, "its messages are lost", readEntry)) {
    const { large } = entry.header;
    if (blocks && large && !survey.bodies.has(large.id) && !(await isBodyIntact(store, large)))
      survey.damage.push(`The body of ${describeMessages(entry.header)} is damaged.`);
    count(survey, keys.parseEntryKey(key).lane, entry);
    if (!blocks) continue;
    unchecked.push(entry);
    uncheckedBytes += entry.header.blockBytes + BUNDLE_OVERHEAD_BYTES;
    if (uncheckedBytes < BLOCKS_AT_ONCE_BYTES) continue;
    await checkBlocks(store, unchecked.splice(0), survey);
    uncheckedBytes = 0;
  }
  await checkBlocks(store, unchecked, survey);
}

async function surveyStaged({ survey, readable }: Pass): Promise<void> {
  const resent = "a large message that was coming in has to come again";
  for await (const [, record] of readable(PREFIX.staged, resent, decoder(records.StagedRecordSchema))) {
    const body = stagedBodyOf(record);
    survey.staged.push(body);
    survey.nextBlock = Math.max(survey.nextBlock, body.id + 1);
  }
}

async function surveyPrepared({ store, blocks, survey, readable }: Pass): Promise<void> {
  const unsent = "those prepared transactions are lost, and none of their messages is sent";
  for await (const [key, record] of readable(
    PREFIX.prepared,
    unsent,
    decoder(records.PreparedRecordSchema),
  )) {
    survey.prepared.count(key, record);
    if (record.block === undefined) continue;
    survey.heldBytes += record.blockBytes + BUNDLE_OVERHEAD_BYTES;
    survey.nextBlock = Math.max(survey.nextBlock, Number(record.block) + 1);
    const [block] = blocks ? await store.read([keys.blockKey(Number(record.block))]) : [];
    if (blocks && !(block && crc32(block) === record.checksum))
      survey.damage.push(`The messages of the prepared transactions in ${quote(key)} are damaged.`);
  }
}

/** Compares the records of the lanes with the entries that have been counted. */
async function checkLanes({ survey, readable }: Pass): Promise<void> {
  let lanes = 0;
  for await (const [key, lane] of readable(PREFIX.lane, COUNT_LOST, decoder(records.LaneRecordSchema))) {
    lanes++;
    const name = key.slice(PREFIX.lane.length);
    const missing = Number(lane.depth) - (survey.lanes.get(name)?.depth ?? 0);
    if (missing > 0) survey.damage.push(`The lane ${name} has lost ${plural(missing, "message")}.`);
  }
  let expectedLanes: number | undefined;
  for await (const [, totals] of readable(keys.TOTALS_KEY, COUNT_LOST, decoder(records.TotalsRecordSchema))) {
    expectedLanes = Number(totals.lanes);
    survey.nextBlock = Math.max(survey.nextBlock, Number(totals.nextBlock));
  }
  if (expectedLanes !== lanes && survey.damage.length === 0) {
    survey.damage.push("Records that count the store's lanes are missing.");
  }
}

async function checkBindings({ survey, readable }: Pass): Promise<void> {
  const unreadableBefore = survey.unreadable.length;
  const rebound = "a subscription or membership is lost, unless a neighbour has a copy";
  let bindings = 0;
  for await (const _ of readable(PREFIX.binding, rebound, decoder(DurableBindingSchema))) bindings++;
  for await (const [, history] of readable(
    keys.HISTORY_KEY,
    COUNT_LOST,
    decoder(records.HistoryRecordSchema),
  )) {
    if (history.bindings > bindings + survey.unreadable.length - unreadableBefore)
      survey.damage.push(`A record is missing, so ${rebound}.`);
  }
}

function decoder<Desc extends DescMessage>(
  schema: Desc,
): (key: string, value: Uint8Array) => MessageShape<Desc> | undefined {
  return (key, value) => decodeRecord(key, schema, value);
}

function count(survey: Survey, name: string, { position, header, offsets, block, shared }: Entry): void {
  const lane = survey.lanes.get(name) ?? { positions: new Ranges(), depth: 0, bytes: 0 };
  survey.lanes.set(name, lane);
  lane.positions.add(position);
  lane.depth += offsets.size;
  lane.bytes += bytesOf(header, offsets.size);
  if (!survey.holders.has(block)) survey.heldBytes += header.blockBytes + BUNDLE_OVERHEAD_BYTES;
  if (shared) survey.holders.set(block, (survey.holders.get(block) ?? 0) + 1);
  survey.nextBlock = Math.max(survey.nextBlock, block + 1);
  const { large } = header;
  if (!large) return;
  if (!survey.bodies.has(large.id)) survey.heldBytes += large.bytes;
  survey.bodies.set(large.id, large);
  survey.holders.set(large.id, (survey.holders.get(large.id) ?? 0) + 1);
}

async function checkBlocks(store: Store, entries: readonly Entry[], { damage }: Survey): Promise<void> {
  const blocks = await store.read(entries.map(({ block }) => keys.blockKey(block)));
  for (const [index, { header }] of entries.entries()) {
    const block = blocks[index];
    if (block && isIntact({ header, block })) continue;
    damage.push(`The block of ${describeMessages(header)} is ${block ? "damaged" : "missing"}.`);
  }
}
