import "./Action.css";

import { useMutation } from "@tanstack/react-query";
import type { LucideIcon } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";

import { ApiError, newIdempotencyKey, SHOWS_ERROR } from "@/api/client";

import { Button, IconButton } from "./Button";
import { Dialog, FormDialog } from "./Dialog";
import type { Filled } from "./edits";
import type { Column } from "./Table";
import { toast } from "./Toasts";
import { useVanishing } from "./vanishing";

const CONDITIONS = { create: { "If-None-Match": "*" }, edit: { "If-Match": "*" } };

interface Props<Answer> {
  /** Of the button that opens the dialog. By default, the title. */
  label?: string;
  Icon?: LucideIcon;
  /** `icon` is for a row of a table. */
  look?: "primary" | "quiet" | "icon";
  title: string;
  /** Of the button that does it. */
  action: string;
  isDangerous?: boolean;
  /** With `create`, the server overwrites nothing. With `edit`, it brings back nothing that was deleted. */
  mode?: keyof typeof CONDITIONS;
  /** A request that makes something sends `headers`. They hold its mode, and a key that is the same at each try. */
  run: (typed: Filled, headers: Record<string, string>) => Promise<{ data?: Answer }>;
  /** Returns the words of a toast, or what the dialog goes on to show. */
  done: (answer: Answer) => ReactNode;
  children?: ReactNode;
}

/** A button that asks in a dialog, makes a request, and shows what came of it. */
export function Action<Answer>(props: Props<Answer>) {
  const { title, label = title, Icon, look } = props;
  const [isOpen, setOpen] = useState(false);
  const open = () => setOpen(true);
  return (
    <>
      {look === "icon" && Icon ? (
        <IconButton Icon={Icon} label={label} onClick={open} />
      ) : (
        <Button tone={look === "icon" ? undefined : look} Icon={Icon} onClick={open}>
          {label}
        </Button>
      )}
      {isOpen && <Asking {...props} onClose={() => setOpen(false)} />}
    </>
  );
}

/** A table's last column. */
export const actions = <Row,>(buttons: (row: Row) => ReactNode): Column<Row> => ({
  title: "Actions",
  head: <span className="unseen">Actions</span>,
  kind: "tight",
  cell: (row) => <div className="actions">{buttons(row)}</div>,
});

function Asking<Answer>(props: Props<Answer> & { onClose: () => void }) {
  const { title, mode } = props;
  const isGone = useRef(false);
  const onClose = () => {
    isGone.current = true;
    props.onClose();
  };
  const [key] = useState(newIdempotencyKey);
  const [shown, show] = useState<ReactNode>();
  const [unanswered, setUnanswered] = useState<{ typed: Filled }>();
  const request = useMutation({
    ...SHOWS_ERROR,
    async mutationFn(typed: Filled) {
      // A change is sent as a difference from what was first shown, so it cannot take back an earlier try.
      const earlier = mode === "edit" && unanswered?.typed;
      if (earlier && earlier.changed.some((name) => earlier(name) !== typed(name)))
        throw new Error(
          "the earlier try may have been saved; close this, and change it from what is shown then",
        );
      return props.run(typed, { "Idempotency-Key": key, ...(mode && CONDITIONS[mode]) });
    },
    onError(error, typed) {
      if (isGone.current) toast(error.message, "bad");
      else if (error instanceof ApiError && error.isOutcomeUnknown) setUnanswered({ typed });
    },
    onSuccess({ data }) {
      const outcome = props.done(data as Answer);
      if (typeof outcome !== "string") return show(outcome);
      toast(outcome);
      onClose();
    },
  });
  useVanishing(() => {
    const wasOpen = !isGone.current;
    isGone.current = true;
    return wasOpen && !request.isPending && !request.isSuccess && title;
  });
  const submit = (typed: Filled) => {
    if (mode !== "edit" || typed.changed.length || unanswered) return request.mutate(typed);
    toast("nothing was changed");
    onClose();
  };
  return shown ? (
    <Dialog title={title} onClose={onClose}>
      {shown}
      <div className="row ending">
        <Button onClick={onClose}>Done</Button>
      </div>
    </Dialog>
  ) : (
    <FormDialog
      title={title}
      onClose={onClose}
      action={props.action}
      tone={props.isDangerous ? "danger" : "primary"}
      isBusy={request.isPending}
      error={request.error}
      isRepeatable
      onSubmit={submit}
    >
      {props.children}
    </FormDialog>
  );
}
