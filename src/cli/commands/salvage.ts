import { isUtf8 } from "node:buffer";
import { rmSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Properties } from "../../gen/hopmq/v1/bundle_pb.js";
import { FileKind } from "../../gen/hopmq/v1/recovery_pb.js";
import { propertiesAt } from "../../model/block.js";
import { systemClock } from "../../model/clock.js";
import { looksLikeUrl } from "../../model/database-url.js";
import { HopmqError } from "../../model/errors.js";
import { parseName } from "../../model/names.js";
import { plural, printable, quote, withCommas } from "../../model/text.js";
import { Salvage } from "../../recovery/salvage.js";
import { pack } from "../../recovery/sections.js";
import { diskAt } from "../../store/disk-at.js";
import { readIdentity } from "../../store/identity.js";
import type { Owner } from "../../store/identity.js";
import { openWreck } from "../../store/level/wreck.js";
import type { ReadableStore } from "../../store/store.js";
import { nodesAt } from "../connect-to-node.js";
import { fileError } from "../file-error.js";
import { findNode } from "../find-node.js";
import { findStore } from "../find-store.js";
import type { ConfirmOptions, GlobalOptions } from "../options.js";
import { checkSections } from "../recovery/section-file.js";
import { demandAllTaken, handFile } from "../recovery/transfer.js";
import { withSections } from "../recovery/with-sections.js";
import { evenIfStopped } from "../stop-signal.js";
import { printResult, toJson } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";
import { createWhole, demandReplaceable, PRIVATE_MODE } from "../whole-file.js";

interface SalvageOptions extends ConfirmOptions {
  readonly data?: string;
  readonly loose?: string;
  readonly again?: true;
}

export async function salvage(name: string | undefined, options: SalvageOptions): Promise<void> {
  const named = name === undefined ? undefined : parseName(name, "node");
  if (named === undefined && (options.data === undefined || looksLikeUrl(options.data)))
    throw new HopmqError("BAD_ARGUMENT", "Say which store to salvage: name its node, or give --data DIR.");
  if (options.loose !== undefined) await demandReplaceable(options.loose, options);
  const work = async (wreck: ReadableStore, place: string): Promise<void> => {
    try {
      await sendOn(wreck, await ownerOf(wreck, place, named, options), options);
    } finally {
      await wreck.close();
    }
  };
  const place = await findStore(named ?? "", options.data, options);
  if (typeof place !== "string") {
    const disk = await diskAt(place, named ?? "", { mustExist: true });
    return work(await disk.open(), disk.name);
  }
  await withScratch(async (scratch) => {
    let files = 0;
    const wreck = await withProgress(
      () => `Read ${plural(files, "file")}`,
      () => openWreck(place, scratch, (read) => (files = read)),
    );
    await work(wreck, place);
  });
}

async function withScratch(work: (directory: string) => Promise<void>): Promise<void> {
  const directory = await mkdtemp(join(tmpdir(), "hopmq-salvage-")).catch((error: unknown) => {
    throw fileError(`make a directory in ${quote(tmpdir())}`, error);
  });
  const cleanUp = (): void => rmSync(directory, { recursive: true, force: true });
  const forget = evenIfStopped(cleanUp);
  await work(directory).finally(forget).finally(cleanUp);
}

async function sendOn(wreck: ReadableStore, owner: Owner, options: SalvageOptions): Promise<void> {
  const { dryRun = false } = options;
  const nodes = dryRun ? undefined : nodesAt(await findNode(options));
  const work = new Salvage(wreck, owner, options.again);
  const { handed } = await withSections("Salvaged", pack(work.items(systemClock)), async (sections) => {
    if (nodes) return { handed: await handFile(nodes, sections, { salvaged: true }) };
    await checkSections(sections, FileKind.SALVAGE);
    return {};
  });
  const { onward, local, deadLetters, kept, undecided, lost } = work.findings;
  const damage = [...wreck.damage, ...work.findings.damage];
  const loose = damage.length > 0 || options.loose !== undefined ? await saveLoose(work, options.loose) : 0;
  const messages = onward + local + deadLetters;
  const lines = [
    `${dryRun ? "Would salvage" : "Salvaged"} ${plural(messages, "message")} of ${owner.node}: ` +
      `${withCommas(onward)} on their way, ${withCommas(local)} in its own queues, ${plural(deadLetters, "dead letter")}.`,
    ...damage,
  ];
  if (kept > 0) lines.push(`Copies that it had kept of unconfirmed messages: ${withCommas(kept)} more.`);
  if (undecided > 0)
    lines.push(`Undecided transactions, which have to be prepared again: ${withCommas(undecided)}.`);
  if (lost > 0) lines.push(`At least ${plural(lost, "message")} could not be salvaged.`);
  const where = options.loose === undefined ? "Add --loose FILE to keep them" : `See ${quote(options.loose)}`;
  if (loose > 0) lines.push(`Bodies that have lost their address: ${withCommas(loose)}. ${where}.`);
  const result = { ...owner, messages, ...work.findings, loose, left: handed?.left ?? 0, damage, dryRun };
  await printResult(options, result, lines.map(printable).join("\n"));
  if (handed) demandAllTaken(handed);
}

/** If the store no longer says whose it is, the operator and the topology have to. */
async function ownerOf(
  wreck: ReadableStore,
  place: string,
  named: string | undefined,
  options: GlobalOptions,
): Promise<Owner> {
  const identity = await readIdentity(wreck, place);
  if (typeof identity === "object") {
    const { network, node } = identity;
    if ((named ?? node) === node) return { network, node };
    throw new HopmqError(
      "STORE_FOREIGN",
      `${quote(place)} holds the data of ${node}, not of ${named}. Check --data.`,
    );
  }
  if (named === undefined)
    throw new HopmqError("BAD_ARGUMENT", `${quote(place)} no longer says whose it is. Name its node.`);
  const { loadTopology } = await import("../../topology/load-topology.js");
  return { network: (await loadTopology(options.topology)).network, node: named };
}

/** Returns how many there are. */
async function saveLoose(work: Salvage, file: string | undefined): Promise<number> {
  const fill = async (put?: (text: string) => Promise<void>): Promise<number> => {
    let count = 0;
    for await (const messages of work.loose()) {
      count += messages.bodies.length;
      await put?.(
        messages.bodies.map((body, offset) => lineOf(body, propertiesAt(messages, offset))).join(""),
      );
    }
    return count;
  };
  return file === undefined ? fill() : createWhole(file, fill, PRIVATE_MODE);
}

function lineOf(bytes: Uint8Array, properties: Properties | undefined): string {
  const { headers = [], type, contentType, correlationId, replyTo, orderKey } = properties ?? {};
  const labels = Object.entries({ type, contentType, correlationId, replyTo, orderKey }).filter(
    ([, text]) => text,
  );
  const body = Buffer.from(bytes);
  return `${toJson({
    ...Object.fromEntries(labels),
    headers: Object.fromEntries(headers.map(({ name, value }) => [name, value])),
    ...(isUtf8(body) ? { body: body.toString() } : { bodyBase64: body.toString("base64") }),
  })}\n`;
}
