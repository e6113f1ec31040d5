import { type RefObject, useLayoutEffect, useState } from "react";

/** Gives what is in the field of this name, or "" if it is empty or not ticked. */
export type Typed = (name: string) => string;

/** What a form holds, and how that differs from what it first showed. The server's data may have moved since. */
export interface Filled extends Typed {
  was: Typed;
  /** The names of the fields that the user has changed. */
  changed: string[];
}

export type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

export const controlsOf = (form: HTMLFormElement) => [
  ...form.querySelectorAll<Control>("input[name], select[name], textarea[name]"),
];

const isTick = (control: Control): control is HTMLInputElement =>
  ["checkbox", "radio"].includes(control.type);
const textOf = (control: Control) => (isTick(control) && !control.checked ? "" : control.value);

/** Once a field has been assigned to, it no longer follows its default, which React keeps up to date. */
function detach(control: Control) {
  const key = isTick(control) ? "checked" : "value";
  if (control.type !== "file") Reflect.set(control, key, Reflect.get(control, key));
}

/** Notes what each field holds as it appears, and returns a function that reads the form. */
export function useEdits(form: RefObject<HTMLFormElement | null>) {
  const [[first, touched]] = useState(() => [new WeakMap<Control, string>(), new WeakSet<object>()] as const);
  useLayoutEffect(() => {
    const element = form.current as HTMLFormElement;
    const note = () => {
      for (const control of controlsOf(element).filter((each) => !first.has(each))) {
        first.set(control, textOf(control));
        detach(control);
      }
    };
    // A list whose chosen option goes away changes too, though nobody has touched it.
    const touch = (event: Event) => event.target && touched.add(event.target);
    const observer = new MutationObserver(note);
    note();
    observer.observe(element, { childList: true, subtree: true });
    element.addEventListener("input", touch);
    return () => {
      observer.disconnect();
      element.removeEventListener("input", touch);
    };
  }, [form, first, touched]);
  return (element: HTMLFormElement): Filled => {
    const [data, controls] = [new FormData(element), controlsOf(element)];
    const before = new Map(controls.map((control) => [control.name, first.get(control)]));
    const changed = controls.filter((each) => touched.has(each) && textOf(each) !== first.get(each));
    return Object.assign((name: string) => String(data.get(name) ?? ""), {
      was: (name: string) => before.get(name) ?? "",
      changed: changed.map((control) => control.name),
    });
  };
}

/** Those of these fields that were changed, each as its reader makes it. */
export function changes<Readers extends Record<string, (text: string) => unknown>>(
  typed: Filled,
  readers: Readers,
) {
  const changed = Object.entries(readers).filter(([name]) => typed.changed.includes(name));
  return Object.fromEntries(changed.map(([name, read]) => [name, read(typed(name))])) as {
    [Name in keyof Readers]?: ReturnType<Readers[Name]>;
  };
}

/** A pasted line often brings its end with it. A text of several lines, such as a key, needs its last one. */
export const asPasted = (text: string) => text.replace(/^(.*)\n+$/, "$1");

export const orNull = (text: string) => text.trim() || null;

/** What was added to, and removed from, the list that `read` finds in the form. */
export function listChanges<Item>(typed: Filled, read: (fields: Typed) => Item[]) {
  const [now, before] = [read(typed), read(typed.was)];
  return {
    add: now.filter((item) => !before.includes(item)),
    remove: before.filter((item) => !now.includes(item)),
  };
}
