import { KiB, MiB } from "../../model/units.js";

/** A stock client that balances by health keeps one open to each address. */
export const MAX_HEALTH_WATCHES = 4096;

/** For each version. grpcurl keeps one open for as long as its real call lasts. */
export const MAX_REFLECTIONS = 1024;

/** It holds a name, which an answer may repeat. */
export const MAX_STANDARD_REQUEST_BYTES = 4 * KiB;

/** Many times all that there is to describe. A request of a few bytes is answered with a whole file. */
export const MAX_UNREAD_REFLECTION_BYTES = MiB;
