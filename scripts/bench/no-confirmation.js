// Preloaded into a node, to measure what confirmation costs. No setting turns it off: this makes the node follow no flow.
const { OwnFlows } = await import(new URL("../../dist/node/confirmation/own-flows.js", import.meta.url).href);

// The nodes that it is compared with load it too, so that they differ in nothing else.
if (new URL(import.meta.url).searchParams.has("apply")) OwnFlows.prototype.numbered = () => [];
