import "./params.css";

import type { ChangeEvent, KeyboardEvent } from "react";

import { Field, Input, Select, TextArea } from "@/ui/Form";
import { sentence, value } from "@/ui/words";

import { choicesOf, type Edits, initialText, type Param, type Params, textIn, typeOf } from "./params";

interface Props {
  params: Params;
  edits: Edits;
  onChange: (edits: Edits) => void;
}

export function ParamFields({ params, edits, onChange }: Props) {
  return (
    <div className="stack params">
      {Object.entries(params).map(([name, param]) => (
        <Field key={name} label={name} hint={hintOf(param)}>
          <Control
            param={param}
            text={textIn(edits, name, param)}
            onChange={(text) => onChange({ ...edits, [name]: text })}
          />
        </Field>
      ))}
    </div>
  );
}

function hintOf(param: Param) {
  const { min, max, description } = param;
  const bounds = [min != null && `at least ${min}`, max != null && `at most ${max}`].filter(Boolean);
  return [description, bounds.join(", "), typeOf(param) === "json" && "written as JSON"]
    .flatMap((text) => (text ? sentence(text) : []))
    .join(" ");
}

function Control({
  param,
  text,
  onChange,
}: {
  param: Param;
  text: string;
  onChange: (text: string) => void;
}) {
  const [type, choices] = [typeOf(param), choicesOf(param)?.map(value)];
  const common = {
    value: text,
    required: param.isRequired || !["string", "any"].includes(type),
    onChange: ({ target }: ChangeEvent<{ value: string }>) => onChange(target.value),
  };
  if (choices) {
    // A list without the field's text would show its first choice in that place.
    const listed = choices.includes(text) ? choices : [text, ...choices];
    return (
      <Select {...common}>
        {listed.map((choice) => (
          <option key={choice} value={choice}>
            {choice || (choices.includes(choice) ? "(empty)" : "Choose one")}
          </option>
        ))}
      </Select>
    );
  }
  if (param.type === "integer" || param.type === "number") {
    const [min, max] = [param.min, param.max].map((bound) => bound?.toString());
    return <Input {...common} type="number" step={type === "integer" ? 1 : "any"} min={min} max={max} />;
  }
  // An input would drop the line breaks of a default, and of whatever is pasted.
  const isMultiline = text.includes("\n") || initialText(param).includes("\n");
  return (
    <TextArea
      {...common}
      rows={1}
      autoComplete="off"
      spellCheck={false}
      placeholder={type === "any" && !param.isRequired ? "No value" : undefined}
      onKeyDown={isMultiline ? undefined : submitOnEnter}
    />
  );
}

/** A field of one line acts as an input does, and Shift+Enter begins a second line. */
function submitOnEnter(event: KeyboardEvent<HTMLTextAreaElement>) {
  if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
  event.preventDefault();
  event.currentTarget.form?.querySelector<HTMLElement>("[type=submit]")?.click();
}
