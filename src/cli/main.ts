#!/usr/bin/env node
import { isSend, loadPrecompiled } from "./precompiled.js";

const precompiled = isSend(process.argv.slice(2)) ? loadPrecompiled() : undefined;
const { run } = precompiled ?? (await import("./run.js"));
await run();
