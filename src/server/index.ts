export type { Log } from "../model/log.js";
export { startNode } from "./start-node.js";
export type { NodeOptions, RunningNode } from "./start-node.js";
