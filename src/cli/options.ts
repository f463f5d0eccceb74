import { join } from "node:path";
import { printable } from "../model/text.js";

/** What every command is given besides its own options. */
export interface GlobalOptions {
  readonly topology: string;
  readonly node: string;
  readonly at?: string;
  readonly identity?: string;
  readonly tlsNode?: string;
  readonly json?: true;
}

/** Those of a command that asks before it acts. */
export interface ConfirmOptions extends GlobalOptions {
  readonly yes?: true;
  readonly dryRun?: true;
}

export const DEFAULT_TOPOLOGY = "hopmq.yaml";

export const DEFAULT_DATA = "data";

export function defaultDirectory(node: string): string {
  return join(DEFAULT_DATA, node);
}

/** A command line to offer as a hint. The file's name is quoted so that a shell takes it as it is. */
export function commandToType(topology: string, command: string): string {
  if (topology === DEFAULT_TOPOLOGY) return `hopmq ${command}`;
  const plain = /^[\p{L}\p{M}\p{N}_./-]+$/u.test(topology);
  return `hopmq ${command} --topology ${plain ? topology : `'${printable(topology).replaceAll("'", "'\\''")}'`}`;
}
