import "./Toasts.css";

import { CircleAlert, CircleCheck } from "lucide-react";

import { createStore } from "@/store";

import { Message } from "./Message";
import { sentence } from "./words";

const shown = createStore<{ id: number; text: string; tone: "good" | "bad" }[]>([]);
let lastId = 0;

export function toast(text: string, tone: "good" | "bad" = "good") {
  const id = ++lastId;
  shown.set([...shown.get().slice(-3), { id, text, tone }]);
  setTimeout(() => shown.set(shown.get().filter((each) => each.id !== id)), tone === "bad" ? 10_000 : 4000);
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
        </div>
      ))}
    </div>
  );
}
