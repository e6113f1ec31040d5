import "uplot/dist/uPlot.min.css";

import { useEffect, useEffectEvent, useRef } from "react";
import uPlot from "uplot";

import { exactly } from "../numbers";
import type { Extent, Scale } from "../scale";
import { resolveColour, useTheme } from "../theme";
import { duration } from "../words";
import { type Curve, isFinite } from "./curves";
import { drawMarks } from "./marks";

export type XKind = "step" | "seconds" | "time";

interface Drawing {
  curves: Curve[];
  scale: Scale;
  tickLabels: string[];
  xKind: XKind;
  zoom?: Extent;
  height: number;
  isSmoothed: boolean;
  /** The index of the curve that stands out. */
  lit?: number;
  /** Where the keyboard has put the cursor. */
  cursorX?: number;
  onPoint: (x?: number) => void;
  onZoom: (zoom: Extent) => void;
}

const WHOLE_STEPS = Array.from({ length: 16 }, (_, power) =>
  [1, 2, 5].map((each) => each * 10 ** power),
).flat();
/** A canvas drops a line whose end is very far outside it. */
const FARTHEST = 100;

/**
 * Draws in the element that gets the returned ref. uPlot is given places from 0 to 1 and not values, since its
 * own scales fail on huge values and on tiny differences.
 */
export function usePlot(drawing: Drawing) {
  const { curves, scale, xKind, zoom, height, isSmoothed, lit, cursorX } = drawing;
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const theme = useTheme();
  const latest = useEffectEvent(() => drawing);
  // The raw curves come first, so that they lie behind.
  const layers = isSmoothed ? (["raw", "y"] as const) : (["y"] as const);
  const hasWholeSteps =
    xKind === "step" && curves.every(({ points }) => points.every(({ x }) => Number.isInteger(x)));
  const looks = JSON.stringify(curves.map(({ colour, dash, width }) => [colour, dash, width]));
  const alphaOf = (at: number) => (lit === undefined || lit === at ? 1 : 0.1);

  const create = useEffectEvent((element: HTMLElement) => {
    const axis = {
      stroke: resolveColour("var(--muted)"),
      font: "11px Inter Variable, sans-serif",
      ticks: { show: false },
    };
    const colours = curves.map(({ colour }) => resolveColour(colour));
    const options: uPlot.Options = {
      width: element.clientWidth,
      height,
      padding: [14, 18, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        drag: { setScale: false, dist: 4 },
        bind: { dblclick: () => null },
      },
      scales: { x: { time: xKind === "time" }, y: { range: [0, 1] } },
      axes: [
        {
          ...axis,
          size: xKind === "time" ? 38 : 26,
          space: 70,
          grid: { show: false },
          ...(hasWholeSteps && { incrs: WHOLE_STEPS }),
          ...(xKind !== "time" && {
            values: (_, ticks) => ticks.map(xKind === "step" ? exactly : (tick) => duration(tick, 3)),
          }),
        },
        {
          ...axis,
          size: () => 16 + 6.8 * Math.max(3, ...latest().tickLabels.map(({ length }) => length)),
          grid: { stroke: resolveColour("var(--line)"), width: 1 },
          splits: () => latest().scale.ticks.map(latest().scale.place),
          values: () => latest().tickLabels,
        },
      ],
      series: [
        {},
        ...layers.flatMap((layer) =>
          curves.map(({ width, dash }, at) => ({
            stroke: colours[at],
            width: layer === "y" ? width : 1,
            dash: dash.map((length) => length * devicePixelRatio),
            points: { size: 4, fill: colours[at], space: 40, ...(layer === "raw" && { show: false }) },
          })),
        ),
      ],
      hooks: {
        draw: [
          (made) => {
            const { curves, scale } = latest();
            curves.forEach((curve, at) =>
              drawMarks(
                made,
                curve,
                scale,
                colours[at] ?? "",
                made.series.at(at - curves.length)?.alpha ?? 1,
              ),
            );
          },
        ],
        setSelect: [
          (made) => {
            const { left, width } = made.select;
            if (width) latest().onZoom([made.posToVal(left, "x"), made.posToVal(left + width, "x")]);
            made.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
          },
        ],
        setCursor: [({ cursor: { idx }, data: [xs] }) => latest().onPoint(idx == null ? undefined : xs[idx])],
      },
    };
    return new uPlot(options, [[], ...options.series.slice(1).map(() => [])], element);
  });

  const update = useEffectEvent((made: uPlot) => {
    const place = (y: number | null) =>
      isFinite(y) ? Math.max(-FARTHEST, Math.min(FARTHEST, scale.place(y))) : null;
    const tables = layers.flatMap((layer) =>
      curves.map(({ points }): uPlot.AlignedData => [
        points.map(({ x }) => x),
        points.map((point) => place(point[layer])),
      ]),
    );
    made.series.slice(1).forEach((series, at) => {
      series.alpha = alphaOf(at % curves.length) * (isSmoothed && at < curves.length ? 0.22 : 1);
    });
    made.batch(() => {
      made.setData(tables.length ? uPlot.join(tables) : [[]], !zoom);
      if (zoom) made.setScale("x", { min: zoom[0], max: zoom[1] });
      made.redraw(false, true);
    });
  });

  useEffect(() => {
    const element = holder.current as HTMLElement;
    const made = (plot.current = create(element));
    const resizing = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height }));
    resizing.observe(element);
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, [looks, theme, xKind, height, isSmoothed, hasWholeSteps]);
  useEffect(() => update(plot.current as uPlot), [curves, scale, zoom, lit, theme, xKind, height]);
  useEffect(() => {
    if (cursorX === undefined) return;
    const made = plot.current as uPlot;
    made.setCursor({ left: made.valToPos(cursorX, "x"), top: 0 }, false);
    return () => made.setCursor({ left: -10, top: -10 }, false);
  }, [cursorX, curves, zoom, theme]);
  return holder;
}
