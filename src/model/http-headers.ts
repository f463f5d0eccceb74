// How a message is written as HTTP headers, by the HTTP API and by webhooks alike.

/** Any further field becomes a header of its own. */
interface Fields {
  readonly headers: Readonly<Record<string, string>>;
  readonly contentType?: string | undefined;
}

/** Each of a message's own headers follows this, unless it is in the list, or belongs to a standard. */
export const ONE_HEADER = "hopmq-header-";

/** `name=value, name=value`. Only here does a name keep its case, which proxies and libraries change. */
export const HEADER_LIST = "hopmq-headers";

/** W3C Trace Context and Baggage have their own encodings, and are passed on untouched. */
export const TRACING = new Set(["traceparent", "tracestate", "baggage"]);

const CLOUD_EVENT_ATTRIBUTE = /^ce-[a-z0-9]+$/;

/** `orderKey` is `Hopmq-Order-Key`. */
export function headerNameOf(field: string): string {
  return `Hopmq-${field.charAt(0).toUpperCase()}${field.slice(1).replace(/[A-Z]/g, "-$&")}`;
}

export function writeHeaders({ headers, contentType, ...fields }: Fields): Record<string, string> {
  const written: Record<string, string> = {};
  const listed: string[] = [];
  for (const [field, value] of Object.entries<string | number | undefined>(fields))
    if (value !== undefined) written[headerNameOf(field).toLowerCase()] = percentEncoded(String(value));
  for (const [name, value] of Object.entries(headers)) {
    if (TRACING.has(name) && isPlain(value)) written[name] = value;
    else if (CLOUD_EVENT_ATTRIBUTE.test(name)) written[name] = percentEncoded(value);
    else if (/^[a-z0-9-]+$/.test(name)) written[ONE_HEADER + name] = percentEncoded(value);
    else listed.push([name, value].map((text) => percentEncoded(text, /[^!-~]|["%,=]/gu)).join("="));
  }
  if (listed.length > 0) written[HEADER_LIST] = listed.join(", ");
  if (contentType) written["content-type"] = isPlain(contentType) ? contentType : percentEncoded(contentType);
  return written;
}

/** With the spaces at either end, which HTTP would drop. */
const UNSAFE = /[^ -~]|["%]|^ | $/gu;

export function percentEncoded(text: string, unsafe = UNSAFE): string {
  return text.replace(unsafe, (found) =>
    Buffer.from(found).toString("hex").toUpperCase().replace(/../g, "%$&"),
  );
}

/** Whether it can be the value of a header just as it is. */
export function isPlain(text: string): boolean {
  return /^[ -~]*$/.test(text) && text === text.trim();
}
