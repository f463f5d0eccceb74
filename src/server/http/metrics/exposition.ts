// Prometheus's text format, version 0.0.4.

export const EXPOSITION_TYPE = "text/plain; version=0.0.4; charset=utf-8";

export type Labels = Readonly<Record<string, string>>;

/** A series without a value is left out. */
export type Series = readonly [labels: Labels, value: number | bigint | undefined];

/** One metric with all of its series. It is a counter if its name ends in `_total`, and otherwise a gauge. */
export function family(name: string, help: string, all: readonly Series[]): string {
  const lines = all.flatMap(([labels, value]) =>
    value === undefined ? [] : `${name}${formatLabels(labels)} ${value}\n`,
  );
  const type = name.endsWith("_total") ? "counter" : "gauge";
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
}

function formatLabels(labels: Labels): string {
  const pairs = Object.entries(labels).map(
    ([name, value]) => `${name}="${value.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n")}"`,
  );
  return pairs.length > 0 ? `{${pairs.join(",")}}` : "";
}
