import "./Form.css";

import { type ComponentProps, type ReactNode } from "react";

import { Message } from "./Message";
import { Notice } from "./Notice";
import { sentence } from "./words";

/** Gives what is in the field of this name, or "" if it is empty or not ticked. */
export type Typed = (name: string) => string;

export interface FormProps {
  onSubmit: (typed: Typed) => void;
  error?: { message: string } | null;
  children?: ReactNode;
}

export function Form({ onSubmit, error, children }: FormProps) {
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        const data = new FormData(event.currentTarget);
        onSubmit((name) => String(data.get(name) ?? ""));
      }}
    >
      {error && (
        <Notice tone="bad">
          <Message text={sentence(error.message)} />
        </Notice>
      )}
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
