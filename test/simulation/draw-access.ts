import type { Dice } from "./dice.js";

const EVERY_RIGHT = {
  send: "**",
  publish: "**",
  subscribe: "**",
  bind: "**",
  receive: ["**", "dead-letters", "invalid-messages"],
};

/** Every node has every right, but leaves are no longer trusted. The audit is that no honest one is the worse for it. */
export function withAccess<Drawn extends object>(file: Drawn, dice: Dice): Drawn {
  return dice.chance(0.4) ? { ...file, access: { nodes: { "*": EVERY_RIGHT } } } : file;
}
