export { startNetwork } from "./test-network.js";
export type { NetworkOptions, NetworkSource, TestNetwork } from "./test-network.js";
