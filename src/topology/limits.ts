import { MiB } from "../model/units.js";

/** Room for every node and link of a network of 10,000 to be written out one by one. */
export const MAX_FILE_BYTES = 4 * MiB;

/** Keys and values, counting an alias as all that it stands for. */
export const MAX_ELEMENTS = 1_000_000;

/** Mappings and lists within each other. */
export const MAX_NESTING = 32;

/** These three are counted once ranges are expanded, since one short line can declare a great many. */
export const MAX_NODES = 20_000;
export const MAX_LINKS = 100_000;
export const MAX_QUEUES_AND_ROUTES = 1_000_000;

/** Different route patterns with a `*`. Each is tried against every node's name. */
export const MAX_ROUTE_PATTERNS = 1000;

/** The neighbours in one written route. Each may cost every node a further search when a link fails. */
export const MAX_ROUTE_HOPS = 8;

/** The addresses of one node, or of one link. Each that is silent holds up a dialler for a handshake's time. */
export const MAX_ADDRESSES = 8;

/** Nodes times kinds of node, beyond which `topology check` tries no failures. This many take seconds. */
export const MAX_FAILURE_SEARCH = 1_000_000;

/** Whole numbers up to this add up exactly along any path, so every node sees the same ties. */
export const MAX_COST = 1_000_000;

/** Mistakes in one report. A file with more is probably not a topology. */
export const MAX_PROBLEMS = 100;

/** Cases in all the rules together. One message may be tested against every one. */
export const MAX_CASES = 2000;

/** The nodes that `access` names, once ranges are expanded, and likewise the clients. */
export const MAX_ACCESS_NAMES = 100_000;

/** An applied topology once it is compressed. It has to fit in one frame of a handshake. */
export const MAX_VERSION_BYTES = MiB;

/** Of applied versions. It leaves room on the wire for one more. */
export const MAX_SERIAL = 2 ** 31;
