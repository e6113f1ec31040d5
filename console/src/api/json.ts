declare global {
  interface JSON {
    rawJSON(text: string): object;
  }
}

/**
 * A number that JavaScript would change: an integer above 2^53, or a float such as 1.0.
 * `String` and `JSON.stringify` give its exact text, and arithmetic uses the nearest plain number.
 */
export class ExactNumber extends Number {
  private static known = new Map<string, ExactNumber>();

  private constructor(private text: string) {
    super(text);
  }

  /** Equal texts give the same object, so that `===` and the query cache see no change where there is none. */
  static of(text: string) {
    if (!this.known.has(text)) this.known.set(text, new ExactNumber(text));
    return this.known.get(text) as ExactNumber;
  }

  get isFloat() {
    return /[.e]/i.test(this.text);
  }

  toString = () => this.text;
  toJSON = () => JSON.rawJSON(this.text);
}

const LONG_INTEGER = /[:,[]\s*-?\d{16}|^\s*-?\d{16}/;
const HAS_USERS_VALUES = /"(params|variables)":/;
/** The paths of the values that forms show and send back. Elsewhere, as in metrics and trials, 1.0 is plotted. */
const USERS_VALUE = /^(\.\d+|\.spec)?\.param(s|_types)\.|\.sites\.\d+\.variables\./;

/** As `JSON.parse`, but large integers, and whole floats in params and variables, are `ExactNumber`s. */
export function parseJson(text: string): unknown {
  // A reviver is several times slower, and most answers need none.
  if (!LONG_INTEGER.test(text) && !HAS_USERS_VALUES.test(text)) return JSON.parse(text);
  return withPlainFloats(parseValue(text), "");
}

/** Parses a value that a user typed as JSON. Every number in it keeps its type and digits. */
export const parseValue = (text: string): unknown => JSON.parse(text, keepExact);

function keepExact(_key: string, parsed: unknown, context?: { source?: string }) {
  const source = context?.source;
  const isChanged =
    source && Number.isInteger(parsed) && (!Number.isSafeInteger(parsed) || source !== String(parsed));
  return isChanged ? ExactNumber.of(source) : parsed;
}

function withPlainFloats(parsed: unknown, path: string): unknown {
  if (typeof parsed !== "object" || parsed === null || USERS_VALUE.test(path)) return parsed;
  if (parsed instanceof ExactNumber) return parsed.isFloat ? Number(parsed) : parsed;
  const members = parsed as Record<string, unknown>;
  for (const key of Object.keys(members)) members[key] = withPlainFloats(members[key], `${path}.${key}`);
  return parsed;
}
