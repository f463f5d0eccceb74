import { appendFile, readFile } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";
import {
  hashOf,
  lineOf,
  newToken,
  readTokens,
  stateOf,
  tokenFileOf,
  TOKENS_FRESH_MS,
} from "../../access/tokens.js";
import type { TokenRecord } from "../../access/tokens.js";
import { decodeText } from "../../model/decode-text.js";
import { HopmqError } from "../../model/errors.js";
import { MAX_TTL_MS } from "../../model/limits.js";
import { parseName } from "../../model/names.js";
import { didYouMean, plural, printable, quote } from "../../model/text.js";
import { loadTopology } from "../../topology/load-topology.js";
import { grantsOf } from "../../topology/resolve-access.js";
import type { Topology } from "../../topology/topology.js";
import { formatTime } from "../../transport/tls/certificate.js";
import { demandFreeForClient, parseValidFor } from "../certificates/terms.js";
import { writeWhole } from "../certificates/write-file.js";
import { fileError } from "../file-error.js";
import type { ConfirmOptions, GlobalOptions } from "../options.js";
import { confirm } from "../terminal/confirm.js";
import { printResult, remark } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";

interface RevokeOptions extends ConfirmOptions {
  readonly id?: string;
}

interface Row {
  readonly name: string;
  readonly id: string;
  readonly state: string;
  readonly expiresAt: string;
}

/** Standard output has the token and nothing else, for `TOKEN=$(hopmq token issue NAME)`. */
export async function issue(written: string, options: GlobalOptions & { validFor: string }): Promise<void> {
  const name = parseName(written, "client");
  demandFreeForClient(name);
  const lifeMs = parseValidFor(options.validFor, MAX_TTL_MS);
  const topology = await loadTopology(options.topology);
  const file = tokenFileOf(options.topology);
  // A token in a file that nodes refuse would be of no use.
  await readTokens(file);
  const token = newToken();
  const record = { hash: hashOf(token), name, expiresAtMs: Date.now() + lifeMs, revoked: false };
  await append(file, [record]);
  await printResult(options, { ...rowOf(record), token, file }, token);
  if (options.json) return;
  const until = formatTime(record.expiresAtMs);
  remark(`It is not shown again. Until ${until} it works at every node that has ${printable(file)}.`);
  const caution = cautionFor(name, topology);
  if (caution) remark(caution);
}

export async function list(options: GlobalOptions): Promise<void> {
  const rows = (await readTokens(tokenFileOf(options.topology))).map(rowOf);
  const table = formatTable(rows, [
    { title: "NAME", text: ({ name }) => name, style: () => "bold" },
    { title: "ID", text: ({ id }) => id },
    {
      title: "STATE",
      text: ({ state }) => state,
      style: ({ state }) => (state === "valid" ? "green" : "red"),
    },
    { title: "EXPIRES", text: ({ expiresAt }) => formatTime(Date.parse(expiresAt)) },
  ]);
  await printResult(options, rows, rows.length > 0 ? table : "No token has been issued.");
}

export async function revoke(written: string, options: RevokeOptions): Promise<void> {
  const name = parseName(written, "client");
  const file = tokenFileOf(options.topology);
  const all = await readTokens(file);
  const meant = all.filter((each) => each.name === name && (options.id ?? idOf(each)) === idOf(each));
  if (meant.length === 0) {
    const which = options.id === undefined ? "" : ` with the id ${quote(options.id)}`;
    const guess = didYouMean(name, new Set(all.map((each) => each.name).filter((other) => other !== name)));
    throw new HopmqError("NOT_FOUND", `${name} has no token${which}.${guess || ' See "hopmq token list".'}`);
  }
  const revoked = meant.filter((each) => !each.revoked).map((each) => ({ ...each, revoked: true }));
  const what = `${plural(revoked.length, "token")} of ${name}`;
  const result = { name, ids: revoked.map(idOf), file };
  if (revoked.length === 0) return printResult(options, result, "That had been revoked before.");
  if (options.dryRun) return printResult(options, { ...result, dryRun: true }, `Would revoke ${what}.`);
  if (!options.yes) await confirm(`revoke ${what}`);
  await append(file, revoked);
  // So that the nodes that read this file refuse it by the time that the command ends.
  await setTimeout(TOKENS_FRESH_MS);
  await printResult(options, result, `Revoked ${what}. Copy ${printable(file)} to every site that has it.`);
}

function cautionFor(name: string, { access }: Topology): string | undefined {
  if (!access)
    return 'The topology has no "access", so its bearer may do everything, but administer only on loopback.';
  if (grantsOf(access.clients, name).length > 0) return undefined;
  return `It is refused until the topology has access.clients.${name}.`;
}

async function append(file: string, records: readonly TokenRecord[]): Promise<void> {
  const saved = await readFile(file).catch(() => Buffer.alloc(0));
  const text = decodeText(saved);
  const lines =
    (text === "" || text.endsWith("\n") ? "" : "\n") + records.map((each) => `${lineOf(each)}\n`).join("");
  // An editor may have saved it as UTF-16, which UTF-8 cannot follow.
  if (!saved.equals(Buffer.from(text))) return writeWhole(file, text + lines);
  await appendFile(file, lines, { mode: 0o644, flush: true }).catch((error: unknown) => {
    throw fileError(`write ${quote(file)}`, error);
  });
}

function rowOf(record: TokenRecord): Row {
  const { name, expiresAtMs } = record;
  return {
    name,
    id: idOf(record),
    state: stateOf(record, Date.now()),
    expiresAt: new Date(expiresAtMs).toISOString(),
  };
}

function idOf({ hash }: TokenRecord): string {
  return hash.slice(0, 8);
}
