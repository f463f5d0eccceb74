import type { BundleHeader, Void as WireVoid } from "../gen/hopmq/v1/bundle_pb.js";
import { isWithinReach, MAX_PATH_LENGTH, readHeader } from "../model/bundle.js";
import type { Header } from "../model/bundle.js";
import { demand } from "../model/errors.js";
import { readVoid } from "../model/flow.js";
import type { Void } from "../model/flow.js";
import { MAX_VOID_RANGES } from "../model/limits.js";
import { FAN_OUT } from "../model/names.js";

/** The header of a bundle that comes from another node, by a link or in a file. Its times count from `now`. */
export function readCargoHeader(wire: BundleHeader | undefined, now: number): Header {
  const header = readHeader(wire, now);
  demand(header.legs.length > 0 && isWithinReach(header), "a bundle has no legs, or too many");
  const shared = header.legs.filter(({ queue }) => queue === FAN_OUT);
  demand(
    new Set(shared.map(({ node }) => node)).size === shared.length,
    "a bundle has two shared legs for one node",
  );
  const [start] = [...(header.relay?.path ?? []), ...header.path];
  demand(header.path.length > 0 && start === header.origin, "a bundle's path does not begin at its origin");
  // This node's name is added to it, and the stored header has to be read back.
  demand(header.path.length < MAX_PATH_LENGTH, "a bundle's path is too long");
  return header;
}

export function readCargoVoid(wire: WireVoid): Void {
  demand(wire.numbers.length <= MAX_VOID_RANGES, "a void has too many ranges");
  return readVoid(wire);
}
