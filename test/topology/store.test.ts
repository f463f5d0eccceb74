import { inspect } from "node:util";
import { expect, test } from "vitest";
import { parseTopology } from "../../src/topology/load-topology.js";

const read = (line: string) => parseTopology(`network: n\nnodes:\n  hq:\n    ${line}\n`, "f");

test.each([
  ["postgres://me:s3cret@localhost/mq", "postgres://me@localhost:5432/mq", "s3cret"],
  ["postgresql://me:s3%2Fc,r@t@[::1]:6/mq", "postgres://me@[::1]:6/mq", "s3/c,r@t"],
  ["postgres://me:s3cret@db.example/mq?sslmode=verify-full", "postgres://me@db.example:5432/mq", "s3cret"],
  ["postgres://me:s3cret@/mq?host=/run/pg", "postgres://me@:5432/mq?host=/run/pg", "s3cret"],
])("store: %s is read, and its password cannot be printed", (url, name, password) => {
  const topology = read(`store: ${url}`);
  const { store } = topology.nodes.get("hq")!;
  expect([store?.name, store?.password()]).toEqual([name, password]);
  expect(inspect(topology, { depth: Infinity, showHidden: true }) + JSON.stringify(store)).not.toMatch("s3");
});

test.each([
  ["store: mysql://me:s3cret@localhost/mq", "does not begin with postgres://"],
  ["store: postgres://me:s3cret@localhost", "lacks a user or a database"],
  ["store: postgres://me:s3/cret@localhost/mq", "Percent-encode"],
  ["store: postgres://me:1/s3cret@localhost/mq", "Percent-encode"],
  ["store: postgres://me:1#s3cret@localhost/mq", "Percent-encode"],
  ["store: postgres://me:s3%cret@localhost/mq", "stray %"],
  ["store: postgres://me:s3cret@a:1,b:2/mq", "several servers"],
  ["store: postgres://me:s3cret@localhost:0/mq", "no valid host and port"],
  ["store: postgres://me@localhost/mq?password=s3cret", "unknown parameter"],
  ["store: postgres://me:s3cret@localhost/mq?sslmode=prefer", "unknown sslmode"],
  ["store: postgres://me:s3cret@localhost/mq?sslrootcert=ca.crt", "does not use TLS"],
  ["store: postgres://me:s3cret@db.example/mq", "no encryption"],
  ["store:postgres://me:s3cret@localhost/mq", "needs keys and values"],
  ["address: postgres://me:s3cret@localhost/mq", "not a network address"],
  ["address: [127.0.0.1:1, localhost:1]", "in this list twice"],
  [`address: [${Array.from({ length: 9 }, (_, index) => `127.0.0.1:${index + 1}`).join()}]`, "more than 8"],
  ["address: [127.0.0.1:1, hq.example:1]", "beyond loopback"],
])("%s is refused, and no password is shown", (line, words) => {
  expect(() => read(line)).toThrow(words);
  expect(() => read(line)).toThrow(
    expect.objectContaining({ message: expect.not.stringMatching(/s3|cret/) }),
  );
});
