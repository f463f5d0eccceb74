import { writeFileSync } from "node:fs";
import { jsonSchemaText } from "../src/topology/json-schema.js";

writeFileSync(new URL("../topology/schema.json", import.meta.url), jsonSchemaText());
