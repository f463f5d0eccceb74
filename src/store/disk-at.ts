import { existsSync } from "node:fs";
import { join } from "node:path";
import { DatabaseUrl, looksLikeUrl } from "../model/database-url.js";
import { HopmqError } from "../model/errors.js";
import { printable } from "../model/text.js";
import { levelDisk } from "./level/disk.js";
import type { LevelOptions } from "./level/disk.js";
import type { Disk } from "./store.js";

/** The path of a directory, or a database. */
export type StorePlace = string | DatabaseUrl;

export function parsePlace(text: string): StorePlace {
  return looksLikeUrl(text) ? new DatabaseUrl(text) : text;
}

/** A database may hold the stores of many nodes, so it needs to be told the `node`. */
export async function diskAt(place: StorePlace, node: string, options: LevelOptions = {}): Promise<Disk> {
  if (typeof place === "string") return levelDisk(place, options);
  const absent = new HopmqError("NOT_FOUND", `There is no store of ${node} in ${place.name}. Check the URL.`);
  return postgresDisk(place, node, options.mustExist ? absent : undefined);
}

/** Where a node runs: in its database if it has one, and else in its directory. */
export async function diskToServe(
  node: string,
  database: DatabaseUrl | undefined,
  directory: string,
): Promise<Disk> {
  if (looksLikeUrl(directory)) {
    const remedy = 'A database goes in the topology, as "store: postgres://…".';
    throw new HopmqError("BAD_ARGUMENT", `The data directory is given as a URL. ${remedy}`);
  }
  if (!database) return levelDisk(directory);
  const leftBehind = new HopmqError(
    "STORE_FOREIGN",
    `${node} has a store in ${printable(directory)}, and none in ${database.name}. Move it there with ` +
      `"hopmq store migrate ${node} --from DIR", or move the directory aside to start empty.`,
  );
  return postgresDisk(database, node, existsSync(join(directory, "CURRENT")) ? leftBehind : undefined);
}

/** Only a node that uses the driver loads it. */
async function postgresDisk(url: DatabaseUrl, node: string, ifAbsent: HopmqError | undefined): Promise<Disk> {
  const { PostgresDisk } = await import("./postgres/disk.js");
  return new PostgresDisk(url, node, ifAbsent);
}
