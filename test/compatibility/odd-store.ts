/** Its schema in PostgreSQL is named by a digest. */
export const ODD_NODE = "Zürich-Nord";

/** The first two keys are longer than an index takes, and differ only past that. */
export const ODD_RECORDS = new Map([
  [`${"k".repeat(3000)}1`, Buffer.from("first")],
  [`${"k".repeat(3000)}2`, Buffer.from("second")],
  ["short", Buffer.from("third")],
]);
