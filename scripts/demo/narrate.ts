import { styled } from "../../src/cli/terminal/style.js";

export function heading(text: string): void {
  console.log(`\n${styled("bold", text)}`);
}

export function command(text: string): void {
  console.log(`  ${styled("cyan", `$ ${text}`)}`);
}

export function output(text: string): void {
  console.log(text.trimEnd().replace(/^/gm, "  "));
}

/** Says `claim` if it holds, and otherwise ends the story. */
export function check(holds: boolean, claim: string): void {
  if (!holds) throw new Error(`This should be so, and is not: ${claim}`);
  console.log(`  ${styled("green", "Checked:")} ${claim}`);
}
