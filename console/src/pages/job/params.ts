import { ExactNumber, parseValue } from "@/api/json";
import { value } from "@/ui/words";

/** A param's default, and what `param_types` says of it. */
export interface Param {
  default?: unknown;
  type?: string | null;
  description?: string | null;
  min?: unknown;
  max?: unknown;
  choices?: unknown[] | null;
  isRequired?: boolean;
}

export type Params = Record<string, Param>;

/** The text of each field that the user has typed in, by its param's name. */
export type Edits = Record<string, string>;

/** Returns what a param's field holds at first. A browser makes every line ending in a field a line feed. */
export const initialText = (param: Param) =>
  param.default == null ? "" : value(param.default).replace(/\r\n?/g, "\n");

export function choicesOf(param: Param) {
  if (param.choices?.length) return param.choices;
  return typeOf(param) === "boolean" ? [true, false] : undefined;
}

/** Returns the declared type, or else that of the default: `json` for a list or mapping, and `any` for null. */
export function typeOf({ type, default: given }: Param) {
  if (type) return type;
  if (given == null) return "any";
  const kind = given instanceof ExactNumber ? "number" : typeof given;
  return kind === "object" ? "json" : kind;
}

/** Returns the params to send: only those that were changed. Text stays text, even `007`. */
export function changedParams(params: Params, edits: Edits) {
  const changed = { params: {} as Record<string, unknown>, param_texts: {} as Record<string, string> };
  for (const [name, param] of Object.entries(params)) {
    const text = textIn(edits, name, param);
    if (text === initialText(param)) continue;
    const [type, choice] = [typeOf(param), choicesOf(param)?.find((each) => value(each) === text)];
    if (choice !== undefined) changed.params[name] = choice;
    else if (type === "string") changed.params[name] = withLineEndingsOf(String(param.default), text);
    else if (type === "json") changed.params[name] = parsed(name, text);
    // The server reads these as it does on a command line.
    else changed.param_texts[name] = type === "any" ? text : text.trim();
  }
  return changed;
}

export const textIn = (edits: Edits, name: string, param: Param) =>
  Object.hasOwn(edits, name) ? (edits[name] as string) : initialText(param);

const withLineEndingsOf = (original: string, text: string) =>
  original.includes("\r\n") && !/(?<!\r)\n/.test(original) ? text.replaceAll("\n", "\r\n") : text;

function parsed(name: string, text: string) {
  try {
    return parseValue(text);
  } catch {
    throw new Error(
      `the param \`${name}\` is not valid JSON; write it like \`[1, "two"]\` or \`{"key": 1}\``,
    );
  }
}
