import "./Chart.css";

import { useMemo, useState } from "react";

import { curvesOf, isFinite, type Line, within } from "./chart/curves";
import { LineKey, MarkKey } from "./chart/Key";
import { afterKey, type View } from "./chart/keys";
import { offScale } from "./chart/marks";
import { withoutOutliers } from "./chart/outliers";
import { Readout } from "./chart/Readout";
import { usePlot, type XKind } from "./chart/usePlot";
import { shortLabels } from "./labels";
import { exactly } from "./numbers";
import { extentOf, scaleOf } from "./scale";
import { bytes, plural } from "./words";

export type { Line };

interface Props {
  label: string;
  lines: Line[];
  /** With "time", x is in seconds since 1970. */
  xKind?: XKind;
  /** By default, values have as many digits as tell them apart. */
  format?: (y: number) => string;
  height?: number;
  isLogarithmic?: boolean;
  /** This is for amounts, whose peaks are never left off the scale. */
  startsAtZero?: boolean;
  /** From 0 to under 1, as in TensorBoard. */
  smoothing?: number;
}

const MOST_UNSCROLLED = 16;

/** Dragging zooms in, and a double click zooms out. The keys are in `chart/keys.ts`. */
export function Chart(props: Props) {
  const {
    label,
    lines,
    xKind = "step",
    format,
    height = 220,
    isLogarithmic,
    startsAtZero,
    smoothing = 0,
  } = props;
  const [view, setView] = useState<View>({});
  const [pointerX, setPointerX] = useState<number>();
  const [showsAll, setShowsAll] = useState(false);
  const { zoom } = view;
  const lit = view.lit !== undefined && view.lit < lines.length ? view.lit : undefined;
  const curves = useMemo(() => curvesOf(lines, smoothing), [lines, smoothing]);
  const labels = useMemo(
    () =>
      shortLabels(
        lines.map((line) => line.label),
        40,
      ),
    [lines],
  );
  const xs = useMemo(() => [...new Set(lines.flatMap(({ x }) => x))].sort((a, b) => a - b), [lines]);

  const { scale, outliers, notFinite, notPositive } = useMemo(() => {
    const isDrawable = (y: number | null): y is number => isFinite(y) && !(isLogarithmic && y <= 0);
    const shown = curves.map(({ points }) => within(points, zoom));
    const values = shown.map((points) => points.map(({ raw }) => raw).filter(isDrawable));
    const averages = shown
      .flat()
      .filter(({ raw, y }) => raw !== y)
      .map(({ y }) => y)
      .filter(isDrawable);
    const fit = (some: number[]) => {
      const [least, most] = extentOf(some) ?? [1, 1];
      const options = { mostTicks: Math.floor(height / 36), base: format === bytes ? 2 : 10 } as const;
      return startsAtZero
        ? scaleOf([0, Math.max(most * 1.1, 1)], options)
        : scaleOf([least, most], { ...options, isLogarithmic, margin: 0.06 });
    };
    // After a zoom, an average may still lag outside the range of the raw values.
    const whole = fit([...values.flat(), ...averages]);
    const kept = startsAtZero ? values.flat() : withoutOutliers(values);
    const usual = kept.length < values.flat().length ? fit(kept) : whole;
    const raws = shown.flat().flatMap(({ raw }) => raw ?? []);
    return {
      scale: showsAll ? whole : usual,
      outliers: values.flat().filter((y) => offScale(usual, y)),
      notFinite: raws.filter((y) => !isFinite(y)).length,
      notPositive: raws.filter((y) => isFinite(y) && !isDrawable(y)).length,
    };
  }, [curves, zoom, isLogarithmic, startsAtZero, showsAll, height, format]);

  const isSmoothed = smoothing > 0;
  const holder = usePlot({
    ...{ curves, scale, xKind, zoom, height, isSmoothed, lit },
    tickLabels: scale.ticks.map((tick) => (format ?? exactly)(tick)),
    cursorX: view.x,
    onPoint: setPointerX,
    onZoom: (next) => setView({ zoom: next }),
  });
  const x = view.x ?? pointerX;
  const [from = 0, to = 0] = zoom ?? [xs[0], xs.at(-1)];
  const have = (points: number, what: string) =>
    `${plural(points, "point")} ${points === 1 ? "is" : "are"} ${what}`;

  return (
    <figure className="chart">
      <div
        ref={holder}
        role="img"
        aria-label={label}
        tabIndex={0}
        style={{ height }}
        onDoubleClick={() => setView({})}
        onPointerMove={() => view.x !== undefined && setView({ zoom })}
        onFocus={({ target }) =>
          target.matches(":focus-visible") && setView({ zoom, x: xs.findLast((each) => each <= to) })
        }
        onBlur={() => {
          setView({ zoom });
          setPointerX(undefined);
        }}
        onKeyDown={(event) => {
          const next = afterKey(event, view, xs, curves.length);
          if (!next) return;
          event.preventDefault();
          setView(next);
        }}
      />
      <div aria-live={view.x === undefined ? "off" : "polite"} aria-atomic>
        {x !== undefined && (
          <Readout
            {...{ curves, labels, x, xKind, format, lit, isSmoothed }}
            side={x < (from + to) / 2 ? "right" : "left"}
            showsKeys={view.x !== undefined}
          />
        )}
      </div>
      <div className="notes">
        {outliers.length > 0 && (
          <p>
            {!showsAll && (
              <>
                <MarkKey shape={outliers.some((y) => scale.place(y) > 1) ? "above" : "below"} />{" "}
                {have(outliers.length, "off the scale")}.{" "}
              </>
            )}
            <button type="button" className="plain" onClick={() => setShowsAll(!showsAll)}>
              {showsAll ? "Leave outliers off the scale" : "Show the full range"}
            </button>
          </p>
        )}
        {notFinite > 0 && (
          <p>
            <MarkKey shape="notFinite" /> {have(notFinite, "NaN or infinite")}.
          </p>
        )}
        {notPositive > 0 && (
          <p>
            <MarkKey shape="below" /> {have(notPositive, "zero or less")}, which a log scale cannot show.
          </p>
        )}
        {zoom && (
          <button
            type="button"
            className="plain"
            onClick={() => {
              holder.current?.focus();
              setView({});
            }}
          >
            Reset the zoom
          </button>
        )}
      </div>
      {(curves.length > 1 || curves.some(({ fault }) => fault)) && (
        <figcaption
          tabIndex={curves.length > MOST_UNSCROLLED ? 0 : undefined}
          className={curves.length > MOST_UNSCROLLED ? "scrolls" : undefined}
        >
          {curves.map((curve, at) => (
            <span
              key={at}
              title={curve.label}
              className={at === lit ? "lit" : undefined}
              onPointerEnter={() => setView({ zoom, lit: at })}
              onPointerLeave={() => setView({ zoom })}
            >
              <LineKey {...curve} /> {labels[at]}
              {curve.fault && (
                <em className={["failed", "diverged"].includes(curve.fault) ? "bad" : undefined}>
                  {" "}
                  <MarkKey shape={isFinite(curve.points.at(-1)?.raw) ? "fault" : "notFinite"} /> {curve.fault}
                </em>
              )}
            </span>
          ))}
        </figcaption>
      )}
    </figure>
  );
}
