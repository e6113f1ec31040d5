import "uplot/dist/uPlot.min.css";
import "./Chart.css";

import { useEffect, useEffectEvent, useRef, useState } from "react";
import uPlot from "uplot";

import { resolveColour, seriesColour, useTheme } from "./theme";
import { bytes, duration, number } from "./words";

export interface Line {
  label: string;
  /** In rising order. */
  x: number[];
  /** Anything but a finite number leaves a gap. */
  y: (number | string | null)[];
  /** Any CSS colour. By default, the next of the series' colours. */
  colour?: string;
  width?: number;
}

interface Props {
  label: string;
  lines: Line[];
  /** With "time", x is in seconds since 1970. */
  xKind?: "step" | "seconds" | "time";
  format?: (y: number) => string;
  height?: number;
  isLogarithmic?: boolean;
  startsAtZero?: boolean;
}

const MOST_NAMED = 12;
const WHOLE_STEPS = Array.from({ length: 16 }, (_, power) =>
  [1, 2, 5].map((each) => each * 10 ** power),
).flat();
const POWERS_OF_TWO = Array.from({ length: 50 }, (_, power) => 2 ** power);

/** Dragging zooms in, and a double click zooms out. */
export function Chart({
  label,
  lines,
  xKind = "step",
  format = number,
  height = 220,
  isLogarithmic,
  startsAtZero,
}: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const isZoomed = useRef(false);
  const [pointed, setPointed] = useState<{ x: number; ys: (number | null)[]; isLeft: boolean } | null>(null);
  const theme = useTheme();
  const colourOf = (at: number) => lines[at]?.colour ?? seriesColour(at);
  const looks = JSON.stringify(lines.map((line, at) => [colourOf(at), line.width]));

  const data = () => {
    const drawable = (y: Line["y"][number]) =>
      typeof y === "number" && !(isLogarithmic && y <= 0) ? y : null;
    return lines.length
      ? uPlot.join(lines.map((line) => [line.x, line.y.map(drawable)]))
      : ([[]] as uPlot.AlignedData);
  };

  const create = useEffectEvent((element: HTMLElement) => {
    const axis = {
      stroke: resolveColour("var(--muted)"),
      font: "11px Inter Variable, sans-serif",
      ticks: { show: false },
    };
    const ticks = (write: (tick: number) => string) => (_: uPlot, all: (number | null)[]) =>
      all.map((tick) => (tick === null ? "" : write(tick)));
    const options: uPlot.Options = {
      width: element.clientWidth,
      height,
      legend: { show: false },
      cursor: { y: false, points: { size: 6 } },
      scales: {
        x: { time: xKind === "time" },
        y: isLogarithmic
          ? { distr: 3 }
          : startsAtZero
            ? { range: (_, __, most) => [0, Math.max(most * 1.1, 1)] }
            : {},
      },
      axes: [
        {
          ...axis,
          size: xKind === "time" ? 38 : 26,
          space: 70,
          ...(xKind === "step" &&
            lines.every(({ x }) => x.every(Number.isInteger)) && { incrs: WHOLE_STEPS }),
          grid: { show: false },
          ...(xKind !== "time" && { values: ticks(xKind === "step" ? number : duration) }),
        },
        {
          ...axis,
          size: (_, labels) => 16 + 6.5 * Math.max(3, ...(labels ?? []).map((text) => text.length)),
          ...(format === bytes && { incrs: POWERS_OF_TWO }),
          grid: { stroke: resolveColour("var(--line)"), width: 1 },
          values: ticks(format),
        },
      ],
      series: [
        {},
        ...lines.map((line, at) => {
          const colour = resolveColour(colourOf(at));
          return { stroke: colour, width: line.width ?? 1.6, points: { size: 4, fill: colour, space: 40 } };
        }),
      ],
      hooks: {
        setSelect: [() => (isZoomed.current = true)],
        setCursor: [
          ({ cursor: { idx, left = 0 }, data: [xs, ...all], width }) =>
            setPointed(
              idx == null
                ? null
                : { x: xs[idx] ?? 0, ys: all.map((ys) => ys[idx] ?? null), isLeft: left < width / 2 },
            ),
        ],
      },
    };
    return new uPlot(options, data(), element);
  });
  const update = useEffectEvent(() => {
    plot.current?.setData(data(), !isZoomed.current);
    if (isZoomed.current) plot.current?.redraw();
  });

  useEffect(() => {
    const element = holder.current as HTMLElement;
    const made = (plot.current = create(element));
    const resizing = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height }));
    resizing.observe(element);
    isZoomed.current = false;
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, [looks, theme, xKind, height, isLogarithmic, startsAtZero]);
  useEffect(() => update(), [lines]);

  const key = (at: number) => <i style={{ background: colourOf(at) }} />;
  const values = pointed?.ys.flatMap((y, at) => (y === null ? [] : [{ y, at }])).sort((a, b) => b.y - a.y);
  return (
    <figure className="chart" onDoubleClick={() => (isZoomed.current = false)}>
      <div ref={holder} role="img" aria-label={label} style={{ height }} />
      {pointed && (
        <div className={`pointed ${pointed.isLeft ? "right" : "left"}`}>
          <p className="muted">
            {xKind === "time"
              ? new Date(pointed.x * 1000).toLocaleString()
              : xKind === "step"
                ? `step ${pointed.x}`
                : `after ${duration(pointed.x)}`}
          </p>
          {values?.slice(0, MOST_NAMED).map(({ y, at }) => (
            <p key={at}>
              {key(at)} <span className="grow clip">{lines[at]?.label}</span> <strong>{format(y)}</strong>
            </p>
          ))}
        </div>
      )}
      {lines.length > 1 && lines.length <= MOST_NAMED && (
        <figcaption>
          {lines.map((line, at) => (
            <span key={at}>
              {key(at)} {line.label}
            </span>
          ))}
        </figcaption>
      )}
    </figure>
  );
}
