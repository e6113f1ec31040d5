import "./Form.css";

import { type ComponentProps, type ReactNode, useEffect, useRef, useState } from "react";

import { type Control, controlsOf, type Filled, useEdits } from "./edits";
import { FormError, type Labels, problemsOf } from "./FormError";

export type { Typed } from "./edits";

export interface FormProps {
  onSubmit: (typed: Filled) => void;
  error?: { message: string } | null;
  /** Sending it again after a lost answer does nothing twice. */
  isRepeatable?: boolean;
  children?: ReactNode;
}

function labelOf(control: Control) {
  const label = control.labels?.[0];
  return (
    (label?.querySelector(":scope > span") ?? label)?.textContent?.trim() ?? control.ariaLabel ?? control.name
  );
}

export function Form({ onSubmit, error, isRepeatable, children }: FormProps) {
  const form = useRef<HTMLFormElement>(null);
  const read = useEdits(form);
  const [labels, setLabels] = useState<Labels>(new Map());
  const wrong = error && JSON.stringify(problemsOf(error, labels).map(({ name }) => name));
  useEffect(() => {
    if (!wrong || !form.current) return;
    const marked = controlsOf(form.current).filter(({ name }) => JSON.parse(wrong).includes(name));
    for (const control of marked) control.ariaInvalid = "true";
    marked[0]?.focus();
    form.current.firstElementChild?.scrollIntoView({ block: "nearest" });
    return () => marked.forEach((control) => (control.ariaInvalid = null));
  }, [wrong]);
  return (
    <form
      ref={form}
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        setLabels(new Map(controlsOf(event.currentTarget).map((each) => [each.name, labelOf(each)])));
        onSubmit(read(event.currentTarget));
      }}
    >
      {error && <FormError error={error} labels={labels} isRepeatable={isRepeatable} />}
      {children}
    </form>
  );
}

export function Field({ label, hint, children }: { label: string; hint?: ReactNode; children: ReactNode }) {
  return (
    <div className="field">
      <label>
        <span>{label}</span>
        {children}
      </label>
      {hint && <small>{hint}</small>}
    </div>
  );
}

export const Input = (props: ComponentProps<"input">) => (
  <input className="input" autoComplete="off" spellCheck={false} {...props} />
);

export const TextArea = (props: ComponentProps<"textarea">) => (
  <textarea className="input" rows={3} {...props} />
);

export const Select = (props: ComponentProps<"select">) => <select className="input" {...props} />;

export function Checkbox({ label, ...rest }: { label: string } & ComponentProps<"input">) {
  return (
    <label className="checkbox">
      <input type="checkbox" {...rest} /> {label}
    </label>
  );
}
