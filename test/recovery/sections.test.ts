import { expect, test } from "vitest";
import { FileKind } from "../../src/gen/hopmq/v1/recovery_pb.js";
import type { Section } from "../../src/gen/hopmq/v1/recovery_pb.js";
import { SECTION_BYTES } from "../../src/recovery/limits.js";
import { openFile, pack } from "../../src/recovery/sections.js";
import type { OpenFile, Signer } from "../../src/recovery/sections.js";
import { openSigned, signerOf } from "../../src/recovery/signatures.js";
import { collected, streamed } from "../scenarios/recovery.js";
import { DAY_MS, Holder, TestAuthority } from "../support/certificates.js";
import { failure } from "../support/messages.js";

const HEAD = { kind: FileKind.QUEUE, network: "net", node: "mq1", peer: "mq2" };

/** Three sections, with an item that reaches over all of them. */
function fileOf(signer?: Signer, byte = 1): Promise<Section[]> {
  return collected(
    pack([{ head: HEAD }, { chunk: Buffer.alloc(2 * SECTION_BYTES, byte) }, { end: {} }], signer),
  );
}

async function chunkBytesOf(opening: Promise<OpenFile>): Promise<number[]> {
  return (await collected((await opening).items)).map(({ chunk }) => chunk.length);
}

test("a file comes to its end only with all of its own sections, in order", async () => {
  const [a, b, c] = await fileOf();
  const [, foreign] = await fileOf(undefined, 2);
  const read = (...sections: Section[]) => chunkBytesOf(openFile(streamed(sections), FileKind.QUEUE));

  expect(await read(a, b, c)).toEqual([2 * SECTION_BYTES, 0]);
  for (const sections of [
    [],
    [a],
    [a, b],
    [a, c],
    [b, c],
    [a, c, b],
    [a, b, b, c],
    [a, foreign, c],
    [a, b, c, c],
  ])
    await expect(read(...sections)).rejects.toEqual(failure("BAD_ARGUMENT", "The file is damaged"));
});

test("with TLS, a file is taken only as the node that it names has signed it", async () => {
  const [ours, theirs] = [await TestAuthority.create(), await TestAuthority.create("another")];
  const signer = async (authority: TestAuthority, ...whom: Parameters<TestAuthority["issue"]>) =>
    signerOf(await new Holder(whom[1], await authority.issue(...whom), authority).load());
  const revoked = await ours.issue("node", "mq1");
  const judge = new Holder("mq2", await ours.issue("node", "mq2"), ours);
  judge.write("ca.crl", await ours.revoking(revoked));
  const { trust } = await judge.load();
  const read = (sections: Section[], wallMs = Date.now()) =>
    chunkBytesOf(openSigned(streamed(sections), { trust, judge: "mq2", wallMs }, FileKind.QUEUE));
  const refused = (words: string) => failure("BAD_CERTIFICATE", words);

  const genuine = await fileOf(await signer(ours, "node", "mq1"));
  expect(await read(genuine)).toEqual([2 * SECTION_BYTES, 0]);
  await expect(read(genuine, Date.now() + 400 * DAY_MS)).rejects.toEqual(refused("expired"));
  const altered = (await fileOf(undefined, 2)).map(({ content, digest }, at) => ({
    ...genuine[at],
    content,
    digest,
  }));
  await expect(read(altered)).rejects.toEqual(refused("has been changed"));
  await expect(
    read([genuine[0], genuine[1], { ...genuine[2], signature: new Uint8Array() }]),
  ).rejects.toEqual(refused("has been changed"));
  for (const [impostor, words] of [
    [undefined, "is not signed"],
    [{ certificates: "nonsense", sign: () => new Uint8Array() }, "cannot be read"],
    [await signer(ours, "node", "mq3"), "signed by the node mq3"],
    [await signer(ours, "client", "mq1"), "signed by the client mq1"],
    [await signer(theirs, "node", "mq1"), "unknown authority"],
    [signerOf(await new Holder("mq1", revoked, ours).load()), "revoked"],
  ] as const)
    await expect(read(await fileOf(impostor))).rejects.toEqual(refused(words));
});
