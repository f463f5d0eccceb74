import { expect } from "vitest";
import { parseCheckedTopology } from "../../src/routing/check-topology.js";

/** The lines with which a topology is refused. */
export function mistakesIn(text: string, parse = parseCheckedTopology): string[] {
  try {
    parse(text, "t.yaml");
  } catch (error) {
    expect(error).toMatchObject({ code: "BAD_TOPOLOGY" });
    return (error as Error).message.split("\n");
  }
  return [];
}
