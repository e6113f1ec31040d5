import { type KeyboardEvent, type PointerEvent, useRef } from "react";

import type { Axis } from "./axes";
import { holds, type Range, rangeAcross, rangeOf, stretchesOf } from "./ranges";
import { writerOf } from "./values";

interface Props {
  axis: Axis;
  /** The axis's short name. */
  label: string;
  /** From 0 to 1. */
  left: number;
  range?: Range;
  onChange: (range?: Range) => void;
}

const percent = (part: number) => `${100 * part}%`;

/** One axis of the parallel coordinates. A drag along it selects a range, and so do the arrow keys on its ends. */
export function RangeAxis({ axis, label, left, range, onChange }: Props) {
  const { name, values, place, ticks } = axis;
  const dragStart = useRef(0);
  const last = values.length - 1;
  const isHeld = values.map((each) => !range || holds(range, each));
  const ends = isHeld.includes(true)
    ? { bottom: isHeld.indexOf(true), top: isHeld.lastIndexOf(true) }
    : { bottom: 0, top: last };

  function placeOf(event: PointerEvent) {
    const { bottom, height } = event.currentTarget.getBoundingClientRect();
    return Math.min(1, Math.max(0, (bottom - event.clientY) / height));
  }

  function onKeyDown(event: KeyboardEvent, end: keyof typeof ends) {
    const page = Math.ceil(values.length / 10);
    const moves: Record<string, number> = {
      ...{ ArrowUp: 1, ArrowRight: 1, PageUp: page, End: last },
      ...{ ArrowDown: -1, ArrowLeft: -1, PageDown: -page, Home: -last },
    };
    const by = moves[event.key];
    if (["Escape", "Delete", "Backspace"].includes(event.key)) return onChange();
    if (by === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    const bottom = end === "bottom" ? Math.max(0, Math.min(ends.top, ends.bottom + by)) : ends.bottom;
    const top = end === "top" ? Math.min(last, Math.max(ends.bottom, ends.top + by)) : ends.top;
    onChange(bottom > 0 || top < last ? rangeOf(values.slice(bottom, top + 1)) : undefined);
  }

  return (
    <div
      className="axis"
      role="group"
      aria-label={name}
      style={{ left: percent(left) }}
      onPointerDown={(event) => {
        event.currentTarget.setPointerCapture(event.pointerId);
        dragStart.current = placeOf(event);
        onChange();
      }}
      onPointerMove={(event) => {
        if (event.currentTarget.hasPointerCapture(event.pointerId))
          onChange(rangeAcross(axis, [dragStart.current, placeOf(event)]));
      }}
    >
      <strong title={name}>{label}</strong>
      {range &&
        stretchesOf(axis, range).map(([bottom, top], at) => (
          <b key={at} style={{ bottom: percent(bottom), top: percent(1 - top) }} />
        ))}
      {ticks.map(({ at, label, title, isApart }, index) => (
        <span
          key={index}
          className={isApart ? "apart" : undefined}
          title={title}
          style={{ bottom: percent(at) }}
        >
          {label}
        </span>
      ))}
      {values.length > 1 &&
        (["top", "bottom"] as const).map((end) => {
          const value = values[ends[end]] ?? "";
          return (
            <i
              key={end}
              role="slider"
              tabIndex={0}
              className={end}
              aria-label={`${end === "top" ? "Top" : "Bottom"} of the range of ${name}`}
              aria-orientation="vertical"
              aria-valuemin={0}
              aria-valuemax={last}
              aria-valuenow={ends[end]}
              aria-valuetext={writerOf(
                values.slice(Math.max(ends[end] - 1, 0), ends[end] + 2),
                Infinity,
              )(value)}
              style={{ bottom: percent(place(value)) }}
              onKeyDown={(event) => onKeyDown(event, end)}
            />
          );
        })}
    </div>
  );
}
