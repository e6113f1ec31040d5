import type { Extent } from "../scale";
import { SERIES_COLOURS, seriesColour, seriesDash } from "../theme";
import { outlierTest } from "./outliers";

export interface Line {
  label: string;
  /** In any order. */
  x: number[];
  /** Null leaves a gap. "NaN", "Infinity" and "-Infinity" leave a gap with a mark. */
  y: (number | string | null)[];
  /** Which of the series' colours and dashes it has. By default, the one at its position. */
  look?: number;
  /** Any CSS colour, in place of its look's. Lines of one colour get different dashes. */
  colour?: string;
  width?: number;
  /** A word for how it ended badly, such as "failed". Such a line is thin, and ends in a square. */
  fault?: string;
}

export interface Point {
  x: number;
  raw: number | null;
  /** The smoothed value. */
  y: number | null;
}

/** A curve is a line that is ready to draw. */
export interface Curve extends Pick<Line, "label" | "fault"> {
  points: Point[];
  colour: string;
  dash: number[];
  width: number;
}

export const isFinite = (value: number | null | undefined): value is number => Number.isFinite(value);

export function curvesOf(lines: Line[], smoothing: number): Curve[] {
  return lines.map(({ label, fault, x, y, look, colour, width }, at) => {
    const points = x
      .map((each, index) => {
        const raw = y[index] == null ? null : Number(y[index]);
        return { x: each, raw, y: raw };
      })
      .sort((a, b) => a.x - b.x);
    const repeats = lines.slice(0, at).filter((line) => line.colour === colour).length;
    return {
      label,
      fault,
      points: smoothing ? smoothed(points, smoothing) : points,
      colour: colour ?? seriesColour(look ?? at),
      dash: seriesDash(look ?? (colour ? repeats * SERIES_COLOURS : at)),
      width: width ?? (fault ? 1 : 1.6),
    };
  });
}

/** Takes TensorBoard's debiased moving average. Outliers and non-finite values stay as they are, outside it. */
function smoothed(points: Point[], smoothing: number) {
  const isOutlier = outlierTest(points.map(({ raw }) => raw).filter(isFinite));
  let [mean, weight] = [0, 0];
  return points.map((point) => {
    if (!isFinite(point.raw) || isOutlier(point.raw)) return point;
    weight = weight * smoothing + 1;
    mean = mean - mean / weight + point.raw / weight;
    return { ...point, y: mean };
  });
}

export const within = (points: Point[], zoom?: Extent) =>
  zoom ? points.filter(({ x }) => x >= zoom[0] && x <= zoom[1]) : points;

/** Returns the point nearest to `x`, unless the curve begins after that or ends before it. */
export function pointAt({ points }: Curve, x: number) {
  const index = points.findLastIndex((point) => point.x <= x);
  const [before, after] = [points[index], points[index + 1]];
  if (!before || before.x === x) return before;
  return after && (x - before.x <= after.x - x ? before : after);
}
