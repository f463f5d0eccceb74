import { RevocationsRecordSchema } from "../gen/hopmq/store/v1/records_pb.js";
import type { Revoker } from "../link/directory/revocation-exchange.js";
import type { Scope } from "../model/scope.js";
import type { Committer } from "../store/committer.js";
import { REVOCATIONS_KEY } from "../store/keys.js";

/** Revocations that came over a link are in no file, and tls.dir may be read-only. So the store keeps them. */
export function keepRevocations(
  revoker: Revoker,
  committer: Committer,
  scope: Scope,
  saved: readonly Uint8Array[],
): void {
  for (const list of saved) revoker.heed(list);
  let kept = saved;
  const save = (): void => {
    const lists = revoker.trust.signedLists.map(({ der }) => der);
    const isKept =
      lists.length === kept.length && lists.every((list) => kept.some((each) => list.equals(each)));
    if (!isKept) committer.put(REVOCATIONS_KEY, RevocationsRecordSchema, () => ({ lists }));
    kept = lists;
  };
  save();
  scope.onEnd(revoker.onChange(() => scope.guard(save)));
}
