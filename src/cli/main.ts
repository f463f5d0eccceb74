#!/usr/bin/env node
import { isSend, loadPrecompiled } from "./precompiled.js";

const { run } = isSend(process.argv.slice(2)) ? loadPrecompiled() : await import("./run.js");
await run();
