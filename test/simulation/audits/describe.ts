import type { Place, Posting } from "../history.js";

/** A message and all that was seen of it, for a violation. */
export function describe({ serial, bytes, origin, address, priority, ...send }: Posting): string {
  const receipts = send.receipts.map(
    (receipt) =>
      `${receipt.id} in ${receipt.queue}@${receipt.node} by ${receipt.path.join("-")}, ` +
      `turn ${receipt.turn}, attempt ${receipt.attempt}, ack ${receipt.ack}`,
  );
  return (
    `message ${serial} (${bytes} bytes from ${origin} to ${address}/${priority} ` +
    `at ${(send.sentAtMs / 1000).toFixed(4)}: ${send.answer?.id ?? send.answer?.refusal ?? "no answer"}; ` +
    `${receipts.join("; ") || "never delivered"})`
  );
}

export function targetOf({ queue, node }: Place): string {
  return `${queue}@${node}`;
}
