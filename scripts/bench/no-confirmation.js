// Preloaded into a node, to measure what confirmation costs. No setting turns it off: this makes the node follow no flow.
const { OwnFlows } = await import(new URL("../../dist/node/confirmation/own-flows.js", import.meta.url).href);

OwnFlows.prototype.numbered = () => [];
