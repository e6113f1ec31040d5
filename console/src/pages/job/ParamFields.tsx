import { Field, Input, Select, type Typed } from "@/ui/Form";
import { sentence, value } from "@/ui/words";

/** Its default, and what `param_types` says of it. */
interface Param {
  default?: unknown;
  type?: string;
  description?: string;
  min?: number;
  max?: number;
  choices?: unknown[];
}

type Params = Record<string, Param>;

const textOf = (param: Param) => (param.default == null ? "" : value(param.default));
const choicesOf = (param: Param) =>
  param.choices ?? (param.type === "boolean" || typeof param.default === "boolean" ? [true, false] : null);

export function ParamFields({ params }: { params: Params }) {
  return Object.entries(params).map(([name, param]) => {
    const { type, min, max, description } = param;
    const choices = choicesOf(param);
    const common = { name: `params.${name}`, defaultValue: textOf(param), required: param.default !== "" };
    const bounds = [min != null && `at least ${min}`, max != null && `at most ${max}`]
      .filter(Boolean)
      .join(", ");
    return (
      <Field
        key={name}
        label={name}
        hint={[description, bounds]
          .map((text) => text && sentence(text))
          .join(" ")
          .trim()}
      >
        {choices ? (
          <Select {...common}>
            {param.default == null && <option value="">Choose one</option>}
            {choices.map((choice) => (
              <option key={value(choice)}>{value(choice)}</option>
            ))}
          </Select>
        ) : type === "integer" || type === "number" ? (
          <Input {...common} type="number" step={type === "integer" ? 1 : "any"} min={min} max={max} />
        ) : (
          <Input {...common} />
        )}
      </Field>
    );
  });
}

/** Text stays text, even `007`. The server reads the others as it does on a command line. */
export function changedParams(params: Params, typed: Typed) {
  const changed = { params: {} as Record<string, unknown>, param_texts: {} as Record<string, string> };
  for (const [name, param] of Object.entries(params)) {
    const text = typed(`params.${name}`);
    const choice = choicesOf(param)?.find((each) => value(each) === text);
    if (text === textOf(param)) continue;
    if (choice !== undefined || (param.type ?? typeof param.default) === "string")
      changed.params[name] = choice ?? text;
    else changed.param_texts[name] = text;
  }
  return changed;
}
