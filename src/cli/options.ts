import { join } from "node:path";
import { InvalidArgumentError } from "commander";
import { printable, withCommas } from "../model/text.js";

/** What every command is given besides its own options. */
export interface GlobalOptions {
  readonly topology: string;
  readonly node: string;
  readonly at?: string;
  readonly identity?: string;
  readonly tlsNode?: string;
  readonly json?: true;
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

/** A parser for an option's value. Digits may be grouped, as in 1,000,000 or 1_000_000. */
export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const number = /^(\d+|\d{1,3}([,_]\d{3})+)$/.test(text) ? Number(text.replace(/[,_]/g, "")) : NaN;
    if (number >= least && number <= most) return number;
    const range = most === Number.MAX_SAFE_INTEGER ? "up" : `to ${withCommas(most)}`;
    throw new InvalidArgumentError(`Write a whole number from ${least} ${range}.`);
  };
}

/** A parser for an option that may be repeated, each time with a NAME=VALUE. */
export function addHeader(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const equals = text.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("Write NAME=VALUE, such as -H till=4.");
  const name = text.slice(0, equals);
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError("Give each header once.");
  return { ...earlier, [name]: text.slice(equals + 1) };
}
