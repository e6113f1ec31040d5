import "./logs.css";

import { type ComponentProps, useLayoutEffect, useRef } from "react";

import { seriesColour } from "@/ui/theme";

import type { Span } from "./colours";

interface Props {
  label: string;
  lines: { task: string; spans: Span[] }[];
  tasks?: string[];
  className?: string;
}

/** The last few lines of a log. It opens at the last one, which is where an error is. */
export function LogLines({ label, lines, tasks = [], className = "" }: Props) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const last = box.current?.lastElementChild as HTMLElement | null;
    box.current?.scrollTo({ top: last?.offsetTop });
  }, []);
  return (
    <div ref={box} className={`log ${className}`} role="region" aria-label={label} tabIndex={0}>
      {lines.map((line, at) => (
        <LogRow key={at} {...line} tasks={tasks} />
      ))}
    </div>
  );
}

interface RowProps extends ComponentProps<"p"> {
  spans: Span[];
  task: string;
  /** With more than one, the line has its task's name. */
  tasks: string[];
  marked?: string;
}

export function LogRow({ spans, task, tasks, marked, ...rest }: RowProps) {
  const width = tasks.reduce((widest, name) => Math.max(widest, name.length), 0);
  return (
    <p {...rest}>
      {tasks.length > 1 && (
        <b style={{ borderColor: seriesColour(tasks.indexOf(task)) }}>{task.padEnd(width)}</b>
      )}
      <span>{marked ? withMarks(spans, marked) : spans.map(styled)}</span>
    </p>
  );
}

const styled = ({ text, style }: Span, key: number) => (
  <span key={key} style={style}>
    {text}
  </span>
);

/** A match may cross from one colour into the next. */
function withMarks(spans: Span[], marked: string) {
  const pattern = new RegExp(`(${marked.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "iu");
  const left = [...spans];
  const take = (length: number) => {
    const taken: Span[] = [];
    for (let span; length > 0 && (span = left.shift()); length -= span.text.length) {
      taken.push({ ...span, text: span.text.slice(0, length) });
      if (span.text.length > length) left.unshift({ ...span, text: span.text.slice(length) });
    }
    return taken;
  };
  const whole = spans.map(({ text }) => text).join("");
  return whole.split(pattern).map((part, at) => {
    const taken = take(part.length);
    return at % 2 ? <mark key={at}>{part}</mark> : taken.map(styled);
  });
}
