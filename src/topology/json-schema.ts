import * as z from "zod";
import { fileSchema } from "./schema.js";

/** The text of topology/schema.json. */
export function jsonSchemaText(): string {
  const schema = z.toJSONSchema(fileSchema, { target: "draft-7", io: "input", override: allowShorthands });
  return `${JSON.stringify(schema, undefined, 2)}\n`;
}

/** The reader takes an empty value for an empty mapping or list, and a lone name for a list of one. */
function allowShorthands({ jsonSchema }: { jsonSchema: Record<string, unknown> }): void {
  const { type, items } = jsonSchema;
  if (type === "object") jsonSchema.type = ["object", "null"];
  if (type !== "array") return;
  const holdsMappings = typeof items === "object" && items !== null && "properties" in items;
  const holdsEither = typeof items === "object" && items !== null && "anyOf" in items;
  jsonSchema.type = holdsMappings
    ? ["array", "null"]
    : ["array", "string", "number", holdsEither ? "object" : "null"];
}
