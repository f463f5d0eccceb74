import * as z from "zod";
import { quote, someOf } from "../model/text.js";
import type { Element, Scalar } from "./parse-elements.js";
import { type Located, type Problems, splitRemedy } from "./problems.js";
import { MAY_BE_EMPTY } from "./values.js";

/**
 * What a schema reads, with the place of every value. A key whose value is at fault is present but undefined,
 * so that later checks can tell it from one that was never written.
 */
export type Written<Schema> =
  Schema extends z.ZodOptional<infer Inner>
    ? Written<Inner>
    : Schema extends z.ZodObject<infer Shape>
      ? { readonly [Key in keyof Shape]?: Written<Shape[Key]> }
      : Schema extends z.ZodRecord<infer Key, infer Value>
        ? readonly (readonly [Written<Key>, Written<Value>])[]
        : Schema extends z.ZodArray<infer Item>
          ? readonly Written<Item>[]
          : Schema extends z.ZodUnion<infer Options>
            ? Written<Options[number]>
            : Located<z.output<Schema>>;

/** Zod alone gives up the whole of a file for one fault. This keeps the rest, so that it can be checked too. */
export function readSettings<Schema extends z.ZodType>(
  schema: Schema,
  root: Element,
  problems: Problems,
): Written<Schema> | undefined {
  function read(part: z.core.$ZodType, element: Element, label: string): unknown {
    if (part instanceof z.ZodOptional) return read(part.unwrap(), element, label);
    if (part instanceof z.ZodObject) return readObject(part, element, label);
    if (part instanceof z.ZodRecord) return readRecord(part, element, label);
    if (part instanceof z.ZodArray) return readList(part, element, label);
    if (part instanceof z.ZodUnion) return read(formOf(part, element), element, label);
    return readValue(part, element, label);
  }

  function readObject({ shape }: z.ZodObject, element: Element, label: string): unknown {
    const entries = entriesOf(element, label);
    if (!entries) return undefined;
    const known = new Map<string, z.ZodType>(Object.entries(shape));
    const settings: Record<string, unknown> = {};
    for (const [{ text, place }, value] of entries) {
      const part = known.get(text);
      if (part) settings[text] = read(part, value, text);
      else
        problems.add(place, `${quote(text)} is not a key of ${label}.`, adviceOnKey(text, [...known.keys()]));
    }
    const missing = [...known.keys()].filter(
      (key) => !(key in settings || known.get(key) instanceof z.ZodOptional),
    );
    if (missing.length > 0) {
      problems.add(
        element.place,
        `Something is missing from ${label}.`,
        `Add ${someOf(missing.map(quote))}.`,
      );
    }
    return settings;
  }

  function adviceOnKey(key: string, known: string[]): string {
    if (known.some((name) => key.startsWith(`${name}:`))) return "Put a space after the colon.";
    return problems.suggest(key, known, `Its keys are ${known.join(", ")}.`);
  }

  function readRecord({ keyType, valueType }: z.ZodRecord, element: Element, label: string): unknown {
    return entriesOf(element, label)
      ?.map(([key, value]) => [
        readValue(keyType, key, `a name in ${label}`),
        read(valueType, value, quote(key.text)),
      ])
      .filter((entry) => entry[0] !== undefined && entry[1] !== undefined);
  }

  function readList(list: z.ZodArray, element: Element, label: string): unknown {
    const item = list.element;
    const mayBeEmpty = item instanceof z.ZodObject || MAY_BE_EMPTY.has(list);
    const holdsMappings = item instanceof z.ZodObject;
    if (mayBeEmpty && isEmpty(element)) return [];
    if (holdsMappings && element.kind !== "list") {
      return problems.add(element.place, `A list is needed for ${label}.`, 'Begin each entry with "- ".');
    }
    const items = element.kind === "list" ? element.items : [element];
    if (!mayBeEmpty && items.length === 0) {
      return problems.add(element.place, `The list for ${label} is empty.`, "Put a name in it.");
    }
    return items
      .map((each) => read(item, each, holdsMappings ? `an entry of ${label}` : label))
      .filter((each) => each !== undefined);
  }

  function readValue(part: z.core.$ZodType, element: Element, label: string): unknown {
    const { place } = element;
    if (element.kind !== "scalar") {
      const remedy = "Write a single value, in quotes if it has braces or brackets.";
      return problems.add(place, `There is a ${element.kind} where ${label} needs one value.`, remedy);
    }
    const text = element.text.trim();
    if (text === "")
      return problems.add(place, `Nothing is written for ${label}.`, "Fill it in, or remove it.");
    const result = z.safeParse(part, text);
    if (result.success) return { value: result.data, place };
    return problems.add(place, ...splitRemedy(result.error.issues[0]?.message ?? ""));
  }

  function entriesOf(element: Element, label: string): readonly (readonly [Scalar, Element])[] | undefined {
    if (element.kind === "mapping") return element.entries;
    if (isEmpty(element)) return [];
    const found = element.kind === "list" ? "a list" : quote(element.text);
    problems.add(
      element.place,
      `There is ${found} where ${label} needs keys and values.`,
      'Write each as "key: value".',
    );
    return undefined;
  }

  return read(schema, root, "the topology") as Written<Schema> | undefined;
}

/** A union is a short form, which is one value, and a long form, which is a mapping. */
function formOf({ options }: z.ZodUnion, element: Element): z.core.$ZodType {
  return options.find((form) => form instanceof z.ZodObject === (element.kind === "mapping")) ?? z.never();
}

function isEmpty(element: Element): boolean {
  return element.kind === "scalar" && /^(|~|null)$/i.test(element.text);
}
