import "./Toasts.css";

import { CircleAlert, CircleCheck, X } from "lucide-react";

import { createStore } from "@/store";

import { IconButton } from "./Button";
import { Message } from "./Message";
import { sentence } from "./words";

const shown = createStore<{ id: number; text: string; tone: "good" | "bad" }[]>([]);
let lastId = 0;

const dismiss = (id: number) => shown.set(shown.get().filter((each) => each.id !== id));

/** Toasts stay for as long as the pointer or the focus is on one. */
function expire(id: number) {
  if (document.querySelector(".toasts:is(:hover, :focus-within)")) setTimeout(expire, 1000, id);
  else dismiss(id);
}

export function toast(text: string, tone: "good" | "bad" = "good") {
  const id = ++lastId;
  shown.set([...shown.get().slice(-3), { id, text, tone }]);
  setTimeout(expire, tone === "bad" ? 10_000 : 4000, id);
}

export function Toasts() {
  return (
    <div className="toasts" aria-live="polite">
      {shown.useValue().map(({ id, text, tone }) => (
        <div key={id} data-tone={tone}>
          {tone === "bad" ? <CircleAlert /> : <CircleCheck />}
          <p>
            <Message text={sentence(text)} />
          </p>
          {tone === "bad" && <IconButton Icon={X} label="Dismiss" onClick={() => dismiss(id)} />}
        </div>
      ))}
    </div>
  );
}
