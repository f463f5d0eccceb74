import type { Audit } from "../simulation.js";
import { formatLine } from "../world.js";

/** Every node is honest and has every right, so whatever the faults, none is refused anything. */
export const unrefused: Audit = (simulation) => {
  const refusal = simulation.lines.find(
    ({ code, text }) => code === "ACCESS_DENIED" && text.startsWith("Refused"),
  );
  if (refusal) simulation.violation("refused", formatLine(refusal));
};
