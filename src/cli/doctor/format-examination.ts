import { Grade } from "../../gen/hopmq/v1/doctor_pb.js";
import { plural, printable } from "../../model/text.js";
import type { Observation } from "../../server/doctor/observation.js";
import { styled } from "../terminal/style.js";
import type { Style } from "../terminal/style.js";

const STYLES: Partial<Record<Grade, Style>> = {
  [Grade.FAULT]: "red",
  [Grade.WARNING]: "yellow",
  [Grade.FINE]: "green",
};

export function nameOf(grade: Grade): string {
  return (Grade[grade] ?? "untested").toLowerCase();
}

/** Whole sentences, and numbered, so that one end of a phone call can say "read me number two". */
export function formatExamination(node: string, observations: readonly Observation[]): string {
  const counts = [Grade.FAULT, Grade.WARNING].flatMap((grade) => {
    const count = observations.filter((each) => each.grade === grade).length;
    return count > 0 ? plural(count, nameOf(grade)) : [];
  });
  const verdict =
    counts.length > 0 ? `${node} has ${counts.join(" and ")}.` : `Nothing is wrong with ${node}.`;
  const width = String(observations.length).length;
  const lines = observations.flatMap(({ check, grade, text, remedy }, index) => {
    const heading = `${check.replace(/^./, (first) => first.toUpperCase())}: ${nameOf(grade)}.`;
    const line = `${String(index + 1).padStart(width)}. ${styled(STYLES[grade] ?? "dim", printable(heading))} ${printable(text)}`;
    return remedy ? [line, `${" ".repeat(width + 2)}${styled("bold", "To do:")} ${printable(remedy)}`] : line;
  });
  return [styled("bold", printable(verdict)), "", ...lines].join("\n");
}
