// A file of tokens only grows, a line at a time, so commands that run at once cannot undo each other:
//   token HASH EXPIRY NAME
//   revoked HASH
import { createHash, randomBytes } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { decodeText } from "../model/decode-text.js";
import { HopmqError, messageOf } from "../model/errors.js";
import { isName } from "../model/names.js";
import { printable } from "../model/text.js";
import { formatSize } from "../model/units.js";
import { MAX_TOKEN_FILE_BYTES } from "./limits.js";

/** What is kept of a token. It cannot be turned back into one. */
export interface TokenRecord {
  readonly hash: string;
  /** The client that its bearer is. */
  readonly name: string;
  readonly expiresAtMs: number;
  readonly revoked: boolean;
}

/** How long a node may go by its last look at the file, for a token that it knows. */
export const TOKENS_FRESH_MS = 100;

const ISSUE = /^token\s+([0-9a-f]{64})\s+(\S+Z)\s+(\S+)$/;
const REVOCATION = /^revoked\s+([0-9a-f]{64})$/;

/** The prefix lets a scanner of secrets know one. */
export function newToken(): string {
  return `hopmq_${randomBytes(32).toString("hex")}`;
}

/** Beside the topology, so that it is copied to the sites along with that. */
export function tokenFileOf(topologyFile: string): string {
  return join(dirname(topologyFile), "hopmq.tokens");
}

export function hashOf(token: string): string {
  return createHash("sha256").update(token).digest("hex");
}

export function lineOf({ hash, name, expiresAtMs, revoked }: TokenRecord): string {
  return revoked ? `revoked ${hash}` : `token ${hash} ${new Date(expiresAtMs).toISOString()} ${name}`;
}

export function stateOf(
  { revoked, expiresAtMs }: TokenRecord,
  wallMs: number,
): "valid" | "revoked" | "expired" {
  if (revoked) return "revoked";
  return wallMs < expiresAtMs ? "valid" : "expired";
}

/** A file that is not there has none. One that has a fault is refused whole: that line may have been a revocation. */
export async function readTokens(file: string): Promise<TokenRecord[]> {
  try {
    const stats = await stat(file);
    if (!stats.isFile()) throw new Error("it is not a file");
    if (stats.size > MAX_TOKEN_FILE_BYTES)
      throw new Error(
        `it is larger than ${formatSize(MAX_TOKEN_FILE_BYTES)}. Delete the lines of expired tokens`,
      );
    return parseTokens(decodeText(await readFile(file)));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return [];
    throw new HopmqError("BAD_ARGUMENT", printable(`Cannot use ${file}: ${messageOf(error)}.`));
  }
}

function parseTokens(text: string): TokenRecord[] {
  const issued: Omit<TokenRecord, "revoked">[] = [];
  const revoked = new Set<string>();
  for (const [index, written] of text.split("\n").entries()) {
    const line = written.trim();
    const [, withdrawn] = REVOCATION.exec(line) ?? [];
    const [, hash = "", expiry = "", name = ""] = ISSUE.exec(line) ?? [];
    const expiresAtMs = Date.parse(expiry);
    if (withdrawn) revoked.add(withdrawn);
    else if (isName(name) && !Number.isNaN(expiresAtMs))
      issued.push({ hash, name: name.normalize(), expiresAtMs });
    else if (line !== "" && !line.startsWith("#"))
      throw new Error(
        `line ${index + 1} is neither a token nor a revocation. ` +
          "Mend it, copy the file again, or if a later release wrote it, upgrade hopmq",
      );
  }
  return issued.map((token) => ({ ...token, revoked: revoked.has(token.hash) }));
}
