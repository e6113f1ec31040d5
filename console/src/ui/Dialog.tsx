import "./Dialog.css";

import { X } from "lucide-react";
import { type ReactNode, useId, useLayoutEffect, useRef } from "react";

import { Button, IconButton } from "./Button";
import { Form, type FormProps } from "./Form";

interface Props {
  title: string;
  onClose: () => void;
  children?: ReactNode;
}

/** It is open for as long as it is rendered. */
export function Dialog({ title, onClose, children }: Props) {
  const [ref, id] = [useRef<HTMLDialogElement>(null), useId()];
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    // That gives the focus back to what opened it.
    return () => dialog?.close();
  }, [ref]);
  return (
    <dialog ref={ref} className="dialog" aria-labelledby={id} onClose={onClose}>
      <div className="stack">
        <h2 id={id}>{title}</h2>
        {children}
      </div>
      <IconButton Icon={X} label="Close" onClick={onClose} />
    </dialog>
  );
}

/** With fields it asks for them, and with only words it asks whether to go on. */
export function FormDialog({
  title,
  onClose,
  action,
  tone = "primary",
  isBusy,
  children,
  ...form
}: Props & FormProps & { action: string; tone?: "primary" | "danger"; isBusy?: boolean }) {
  return (
    <Dialog title={title} onClose={onClose}>
      <Form {...form}>
        {children}
        <div className="row ending">
          <Button onClick={onClose}>Go back</Button>
          <Button type="submit" tone={tone} isBusy={isBusy}>
            {action}
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}
