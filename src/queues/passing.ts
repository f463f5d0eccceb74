import type { Header } from "../model/bundle.js";
import type { Void } from "../model/flow.js";

/** Tells whoever follows flows of all that is put where it waits for a neighbour. */
export interface Passing {
  /** An entry has a new place in a lane. */
  entry?: (header: Header) => void;
  void?: (added: Void) => void;
}
