import { distinctFormat } from "../numbers";
import { count, duration } from "../words";
import { type Curve, isFinite, pointAt } from "./curves";
import { LineKey } from "./Key";
import { KEYS } from "./keys";
import type { XKind } from "./usePlot";

interface Props {
  curves: Curve[];
  /** The curves' short labels. */
  labels: string[];
  x: number;
  xKind: XKind;
  format?: (y: number) => string;
  side: "left" | "right";
  lit?: number;
  isSmoothed: boolean;
  showsKeys: boolean;
}

const MOST_ROWS = 10;

function where(x: number, xKind: XKind) {
  if (xKind === "time") return new Date(x * 1000).toLocaleString();
  return xKind === "step" ? `step ${x}` : `after ${duration(x, 3)}`;
}

/** The curves' values at the cursor, the largest first. */
export function Readout({ curves, labels, x, xKind, format, side, lit, isSmoothed, showsKeys }: Props) {
  const order = (y: number) => (Number.isNaN(y) ? Infinity : y);
  const rows = curves
    .flatMap((curve, at) => {
      const point = pointAt(curve, x);
      return point?.y == null || point.raw === null
        ? []
        : [{ curve, at, x: point.x, y: point.y, raw: point.raw }];
    })
    .sort((a, b) => order(b.y) - order(a.y) || 0);
  const shown = rows.filter(({ at }, index) => index < MOST_ROWS || at === lit);
  // A value must also differ from those just before and after it.
  const around = ({ curve: { points }, x }: (typeof rows)[number]) => {
    const index = points.findIndex((point) => point.x === x);
    return points.slice(Math.max(index - 1, 0), index + 2).map(({ raw }) => raw);
  };
  const exact = distinctFormat(shown.flatMap(around).filter(isFinite));
  const average = isSmoothed ? distinctFormat(shown.map(({ y }) => y)) : exact;
  const write = (y: number, otherwise: typeof exact) =>
    (format && Number.isFinite(y) ? format : otherwise)(y);
  return (
    <div className={`pointed ${side}`}>
      <p className="muted">
        <span className="grow">{where(x, xKind)}</span>
        {isSmoothed && " smoothed (raw)"}
      </p>
      {shown.map(({ curve, at, ...point }) => (
        <p key={at} className={at === lit ? "lit" : undefined}>
          <LineKey {...curve} />{" "}
          <span className="grow">
            {labels[at]}
            {curve.fault && <span className="muted"> {curve.fault}</span>}
            {point.x !== x && xKind === "step" && <span className="muted"> at {point.x}</span>}
          </span>{" "}
          <strong>{write(point.y, average)}</strong>
          {isSmoothed && <span className="muted"> ({write(point.raw, exact)})</span>}
        </p>
      ))}
      {rows.length > shown.length && <p className="muted">and {count(rows.length - shown.length)} more</p>}
      {showsKeys && <p className="muted keys">{KEYS}</p>}
    </div>
  );
}
