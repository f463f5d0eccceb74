import type { Dice } from "../../test/simulation/dice.js";
import { breakLine, carry, destroyRegion, kill, wipe } from "./blows.js";
import type { Blow } from "./blows.js";
import { HQ } from "./layout.js";
import type { Layout, Store } from "./layout.js";

/** They take turns. */
const DISASTERS: readonly ((store: Store) => Blow)[] = [
  wipe,
  (store) => destroyRegion(store, "rebuilt"),
  carry,
  (store) => destroyRegion(store, "restored"),
];

/** However short a drill is, it wipes a store and destroys a region. */
export const FEWEST_ROUNDS = 2;

export interface Round {
  readonly disaster: Blow;
  /** They strike during the disaster, each this long after it has begun. */
  readonly mishaps: readonly { readonly blow: Blow; readonly afterMs: number }[];
}

/** Mishaps spare the store and the region of the disaster, where an operator is at work. */
export function drawRound({ regions, stores }: Layout, index: number, dice: Dice): Round {
  const victim = dice.pick(stores);
  const others = stores.filter((store) => store !== victim);
  const otherRegions = regions.filter((region) => region !== victim.region);
  const [shop, uplink] = [dice.pick(others), dice.pick(otherRegions)];
  const silence = dice.pick(["both", "up", "down"] as const);
  const isShopCut = dice.chance(0.5);
  const blows = [
    breakLine(shop.name, shop.region, isShopCut ? "cut" : silence),
    breakLine(uplink, HQ, isShopCut ? silence : "cut"),
    kill(dice.pick(others).name),
    kill(dice.chance(0.5) ? HQ : dice.pick(otherRegions)),
  ];
  return {
    disaster: DISASTERS[index % DISASTERS.length]!(victim),
    mishaps: blows.map((blow) => ({ blow, afterMs: dice.between(0, 4000) })),
  };
}
