import "./changes.css";

import { ChevronRight } from "lucide-react";
import { useState } from "react";

import type { Schemas } from "@/api/types";
import { Badge, type Tone } from "@/ui/Badge";
import { Message } from "@/ui/Message";
import { usePages } from "@/ui/paging";

type Change = Schemas["Change"];

const TONES: Record<Change["kind"], Tone> = {
  spec: "info",
  added: "good",
  changed: "info",
  removed: "bad",
  unknown: "warn",
};
const KINDS: Partial<Record<Change["kind"], string>> = { spec: "changed", unknown: "not compared" };
export const PARTS: Partial<Record<Change["part"], string>> = {
  input: "Input",
  stdin: "Piped input",
  resumed: "Resumed working folder",
  checkpoints: "Resumed checkpoints",
  model: "Model",
  earlier_job: "An earlier job's outputs",
  variable: "Variable",
};
const LINES_OPEN_AT_FIRST = 3000;
const UNSEEN = /((?![\t\n])[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/u;

/** Shows the characters that could hide or reorder code, by their numbers. */
export function Plainly({ text }: { text: string }) {
  return text.split(UNSEEN).map((part, at) =>
    at % 2 ? (
      <mark key={at} className="unseen-character">
        U+{part.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}
      </mark>
    ) : (
      part
    ),
  );
}

export function Changes({ changes }: { changes: Change[] }) {
  const [page, turner] = usePages(changes, 100);
  let lines = 0;
  return (
    <>
      {turner}
      {page.map((change) => (
        <File
          key={`${change.part} ${change.path}`}
          change={change}
          startsOpen={(lines += change.lines.length) <= LINES_OPEN_AT_FIRST}
        />
      ))}
    </>
  );
}

function File({ change: { part, path, kind, lines }, startsOpen }: { change: Change; startsOpen: boolean }) {
  const [isOpen, setOpen] = useState(startsOpen);
  const counted = (sign: string) => lines.filter((line) => line.startsWith(sign)).length;
  return (
    <details className="card change" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight />
        <strong className={kind === "spec" ? undefined : "mono"}>
          <Plainly text={path || "The spec"} />
        </strong>
        <Badge tone={TONES[kind]}>{KINDS[kind] ?? kind}</Badge>
        {PARTS[part] && <span>{PARTS[part]}</span>}
        <span className="grow" />
        {counted("+") > 0 && <span data-tone="good">+{counted("+")}</span>}
        {counted("-") > 0 && <span data-tone="bad">−{counted("-")}</span>}
      </summary>
      {isOpen && <Diff lines={lines} />}
    </details>
  );
}

function Diff({ lines }: { lines: string[] }) {
  let [before, after] = [0, 0];
  return (
    <div className="diff mono">
      {lines.map((line, at) => {
        const sign = line.charAt(0);
        if (!"+- ".includes(sign)) {
          [before = 0, after = 0] = /^@@ -(\d+)\S* \+(\d+)/.exec(line)?.slice(1).map(Number) ?? [];
          return (
            !/^@@ -[01]\b/.test(line) && (
              <p key={at} className="gap">
                <Message text={line} />
              </p>
            )
          );
        }
        return (
          <p key={at} data-tone={sign === "+" ? "good" : sign === "-" ? "bad" : undefined}>
            <i>{sign !== "+" && before++}</i>
            <i>{sign !== "-" && after++}</i>
            <b>{sign}</b>
            <span>
              <Plainly text={line.slice(1).replace(/\r$/, "")} />
            </span>
          </p>
        );
      })}
    </div>
  );
}
