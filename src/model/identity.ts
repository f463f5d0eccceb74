/** Whom a verified certificate names. A node and a client of the same name are not the same. */
export interface Identity {
  readonly kind: "node" | "client";
  readonly name: string;
}

/** As in "the client ledger". */
export function describeIdentity({ kind, name }: Identity): string {
  return `the ${kind} ${name}`;
}
