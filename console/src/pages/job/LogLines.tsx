import "./logs.css";

import { type ComponentProps, memo, type ReactNode } from "react";

import { seriesColour } from "@/ui/theme";

import type { Line } from "./screen";

interface Props extends ComponentProps<"div"> {
  label: string;
  lines: Line[];
  /** With more than one, each line has its task's name. */
  tasks?: string[];
  marked?: string;
}

export function LogLines({ label, lines, tasks = [], marked, children, className = "", ...rest }: Props) {
  const width = tasks.length > 1 ? Math.max(...tasks.map((task) => task.length)) : 0;
  return (
    <div className={`log ${className}`} role="region" aria-label={label} tabIndex={0} {...rest}>
      {children}
      {lines.map(({ id, task, spans }) => (
        <Row
          key={id}
          spans={spans}
          task={width ? task.padEnd(width) : ""}
          colour={seriesColour(tasks.indexOf(task))}
          marked={marked}
        />
      ))}
    </div>
  );
}

const Row = memo(function Row({
  spans,
  task,
  colour,
  marked,
}: {
  spans: Line["spans"];
  task: string;
  colour: string;
  marked?: string;
}) {
  return (
    <p>
      {task && <b style={{ borderColor: colour }}>{task}</b>}
      <span>
        {spans.map(({ text, style }, at) => (
          <span key={at} style={style}>
            {marked ? withMarks(text, marked) : text}
          </span>
        ))}
      </span>
    </p>
  );
});

function withMarks(text: string, marked: string): ReactNode {
  const pattern = new RegExp(`(${marked.replace(/[^\w\s\P{ASCII}]/gu, (sign) => `[\\${sign}]`)})`, "i");
  return text.split(pattern).map((part, at) => (at % 2 ? <mark key={at}>{part}</mark> : part));
}
