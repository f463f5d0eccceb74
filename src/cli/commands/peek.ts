import { isUtf8 } from "node:buffer";
import { readDelivery } from "../../client/read-delivery.js";
import type { MessageView } from "../../client/message-view.js";
import { formatAddress, parseQueueReference } from "../../model/address.js";
import { formatDuration, formatSize } from "../../model/units.js";
import type { GlobalOptions } from "../options.js";
import { peekPages } from "../peek-pages.js";
import { print, remark, toJson } from "../terminal/output.js";
import { formatTable } from "../terminal/table.js";

interface PeekOptions extends GlobalOptions {
  readonly count: number;
}

interface Row {
  readonly id: string;
  readonly address: string;
  readonly size: string;
  readonly attempts: string;
  readonly due: string;
  readonly reason: string;
  readonly body: string;
}

const SHOWN_CHARACTERS = 60;

/** Columns that are left out while no message has anything in them. */
const OCCASIONAL = ["attempts", "due", "reason"] as const;

export async function peek(name: string, options: PeekOptions): Promise<void> {
  const queue = formatAddress(parseQueueReference(name));
  const rows: Row[] = [];
  for await (const page of peekPages(options, queue, options.count)) {
    const messages = page.flatMap(readDelivery);
    if (!options.json) rows.push(...messages.map(rowOf));
    else if (messages.length > 0) await print(messages.map(toJson).join("\n"));
  }

  if (options.json) return;
  if (rows.length === 0) return remark(`${queue} is empty.`);
  await print(
    formatTable(rows, [
      { title: "ID", text: ({ id }) => id },
      { title: "ADDRESS", text: ({ address }) => address },
      { title: "SIZE", text: ({ size }) => size, align: "right" },
      ...OCCASIONAL.filter((field) => rows.some((row) => row[field])).map((field) => ({
        title: field.toUpperCase(),
        text: (row: Row) => row[field] || "-",
      })),
      { title: "BODY", text: ({ body }) => body },
    ]),
  );
}

function rowOf(message: MessageView): Row {
  const { id, address, size, attempt, deliverAt, reason = "" } = message;
  return {
    id,
    address,
    size: formatSize(size),
    attempts: attempt > 0 ? String(attempt) : "",
    due: deliverAt ? `in ${formatDuration(Math.max(0, Number(deliverAt) - Date.now()))}` : "",
    reason,
    body: message.large ? "(large)" : beginningOf(message.body),
  };
}

function beginningOf(body: Buffer): string {
  if (!isUtf8(body)) return "(not text)";
  const characters = Array.from(body.toString("utf8", 0, 4 * (SHOWN_CHARACTERS + 1)));
  return characters.slice(0, SHOWN_CHARACTERS).join("") + (characters.length > SHOWN_CHARACTERS ? "…" : "");
}
