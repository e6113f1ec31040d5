import type { CompletionContext, CompletionResult } from "@codemirror/autocomplete";

import { api, queries } from "@/api/client";

/** As much of JSON Schema as job files use. */
export interface Schema {
  $ref?: string;
  $defs?: Record<string, Schema>;
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  description?: string;
  type?: string;
  enum?: unknown[];
  const?: unknown;
}

export const fetchSchema = (): Promise<Schema> =>
  queries.fetchQuery(api.queryOptions("get", "/schema", {}, { staleTime: Infinity }));

/** Everything that a value may be, or hold a list of. */
function shapesOf(schema: Schema | boolean | undefined, root: Schema): Schema[] {
  if (typeof schema !== "object") return [];
  const others = [root.$defs?.[schema.$ref?.split("/").at(-1) ?? ""], schema.items, ...(schema.anyOf ?? [])];
  return [schema, ...others.flatMap((other) => shapesOf(other, root))];
}

/** The keys that lead to the end of `lines`. It goes by indentation, since the text is seldom valid as it is typed. */
function keysAbove(lines: string[]) {
  const indentOf = (line: string) => line.search(/[^\s-]|$/);
  const last = lines.at(-1) ?? "";
  const keys: string[] = [];
  let indent = indentOf(last);
  for (const line of lines.slice(0, -1).reverse()) {
    if (/^\s*(#|$)/.test(line) || indentOf(line) >= indent) continue;
    keys.unshift(/([\w-]+):/.exec(line)?.[1] ?? "");
    indent = indentOf(line);
  }
  const open = last.replace(/\{[^{}]*\}/g, "").matchAll(/([\w-]+):\s*\{/g);
  return [...keys, ...[...open].map(([, key = ""]) => key)];
}

export function complete(root: Schema, { state, pos, explicit }: CompletionContext): CompletionResult | null {
  const lines = state.sliceDoc(0, pos).split("\n");
  const [, before = "", word = ""] = /^(.*?)([\w-]*)$/.exec((lines.at(-1) ?? "").slice(-500)) ?? [];
  if (!(word || explicit) || /(^|\s)#/.test(before)) return null;
  const at = (keys: string[]) =>
    keys.reduce(
      (shapes, key) =>
        shapes.flatMap((shape) => shapesOf(shape.properties?.[key] ?? shape.additionalProperties, root)),
      [root],
    );
  const found = { from: pos - word.length, validFor: /^[\w-]*$/ };

  const key = /([\w-]+):\s+$/.exec(before)?.[1];
  if (key) {
    const values = at([...keysAbove(lines), key]).flatMap(
      (shape) => shape.enum ?? shape.const ?? (shape.type === "boolean" ? [true, false] : []),
    );
    return { ...found, options: values.map((value) => ({ label: String(value) })) };
  }
  if (!/^[\s-]*$|[{,]\s*$/.test(before)) return null;
  const properties = at(keysAbove(lines)).flatMap((shape) => Object.entries(shape.properties ?? {}));
  const isInList = /\[[^\]{]*$/.test(before) || /:\s+[^{[\s]/.test(before.split("{", 1)[0] ?? "");
  return isInList
    ? null
    : {
        ...found,
        options: properties.map(([label, { description }]) => ({
          label,
          apply: `${label}: `,
          info: description,
        })),
      };
}
