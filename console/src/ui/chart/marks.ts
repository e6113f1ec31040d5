import type uPlot from "uplot";

import type { Scale } from "../scale";
import { type Curve, isFinite } from "./curves";

/** Each is an SVG path around 0,0, so that the canvas and the notes below it show the same shapes. */
export const SHAPES = {
  above: "M0-3 3 2.5H-3Z",
  below: "M0 3 3-2.5H-3Z",
  notFinite: "M-3-3 3 3M3-3-3 3",
  fault: "M-3-3H3V3H-3Z",
  alone: "M-2 0a2 2 0 0 0 4 0a2 2 0 0 0-4 0",
};
type Shape = keyof typeof SHAPES;

/** In pixels. */
const SPACING = 24;

export function offScale(scale: Scale, value: number | null) {
  if (value === null) return undefined;
  if (!Number.isFinite(value)) return "notFinite";
  const place = scale.place(value);
  return place > 1 ? "above" : place < 0 ? "below" : undefined;
}

/** Marks what a line cannot show: points off the scale or with no neighbour, and a bad end. */
export function drawMarks(plot: uPlot, curve: Curve, scale: Scale, colour: string, alpha: number) {
  const { ctx, bbox } = plot;
  const ratio = devicePixelRatio;
  const lastAt: Partial<Record<Shape, number>> = {};

  function draw(shape: Shape, x: number, place: number, shift = 0) {
    const left = plot.valToPos(x, "x", true);
    if (left < bbox.left - 1 || left > bbox.left + bbox.width + 1) return;
    if (shape !== "alone" && left - (lastAt[shape] ?? -Infinity) < SPACING * ratio) return;
    lastAt[shape] = left;
    const path = new Path2D(SHAPES[shape]);
    ctx.setTransform(ratio, 0, 0, ratio, left, plot.valToPos(place, "y", true) + shift * ratio);
    if (shape !== "fault") ctx.fill(path);
    ctx.stroke(path);
  }

  ctx.save();
  Object.assign(ctx, { strokeStyle: colour, fillStyle: colour, lineWidth: 1.5, globalAlpha: alpha });
  ctx.setLineDash([]);
  curve.points.forEach(({ x, raw, y }, at, all) => {
    const shape = offScale(scale, raw);
    if (shape === "below" || raw === -Infinity) draw(shape ?? "below", x, 0, -4);
    else if (shape) draw(shape, x, 1, shape === "above" ? 0 : -9);
    else if (y !== null && !isFinite(all[at - 1]?.y) && !isFinite(all[at + 1]?.y))
      draw("alone", x, scale.place(y));
  });
  const last = curve.points.at(-1);
  if (curve.fault && isFinite(last?.y) && !offScale(scale, last.y))
    draw("fault", last.x, scale.place(last.y));
  ctx.restore();
}
