/** A scale maps values to places, from 0 at the bottom of an axis to 1 at its top. */
export interface Scale {
  place: (value: number) => number;
  valueAt: (place: number) => number;
  /** Round values that lie on the scale. */
  ticks: number[];
}

export type Extent = [least: number, most: number];

interface Options {
  isLogarithmic?: boolean;
  /** The room to leave past each end, as a part of the extent. */
  margin?: number;
  mostTicks?: number;
  /** With 2, ticks are multiples of a power of two, as suits bytes. */
  base?: 2 | 10;
}

export function extentOf(values: number[]): Extent | undefined {
  if (values.length)
    return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
}

export function scaleOf([least, most]: Extent, options: Options = {}): Scale {
  const { isLogarithmic, margin = 0, mostTicks = 6, base = 10 } = options;
  // Quarters keep the distance between the largest floats finite.
  const to = isLogarithmic ? Math.log10 : (value: number) => value / 4;
  const from = (at: number) =>
    Math.max(-Number.MAX_VALUE, Math.min(Number.MAX_VALUE, isLogarithmic ? 10 ** at : at * 4));
  const isFlat = most - least <= Math.abs(most) * 1e-13;
  const room = isFlat
    ? isLogarithmic
      ? 0.5
      : Math.abs(to(most)) / 10 || 0.25
    : (to(most) - to(least)) * margin;
  const [bottom, top] = [to(least) - room, to(most) + room];
  const shown: Extent = room ? [from(bottom), from(top)] : [least, most];
  return {
    place: (value) => (isLogarithmic && value <= 0 ? -Infinity : (to(value) - bottom) / (top - bottom)),
    valueAt: (place) => from(bottom + place * (top - bottom)),
    ticks: isFlat
      ? [most]
      : isLogarithmic && top - bottom >= 1
        ? powers(shown, mostTicks)
        : multiples(shown, mostTicks, base),
  };
}

function multiples([least, most]: Extent, mostTicks: number, base: number) {
  const finest = most / mostTicks - least / mostTicks;
  const power = base ** Math.floor(Math.log(finest) / Math.log(base));
  const step = power * ([1, 2, 5].find((times) => times * power >= finest) ?? 10);
  const first = Math.ceil(least / step - 1e-9);
  return Array.from({ length: mostTicks + 1 }, (_, at) =>
    Number(((first + at) * step).toPrecision(15)),
  ).filter((tick) => tick <= most);
}

function powers([least, most]: Extent, mostTicks: number) {
  const [first, last] = [Math.floor(Math.log10(least)), Math.ceil(Math.log10(most))];
  const exponents = Array.from({ length: last - first + 1 }, (_, at) => first + at);
  const within = (times: number[], every = 1) =>
    exponents
      .filter((exponent) => exponent % every === 0)
      .flatMap((exponent) => times.map((each) => Number(`${each}e${exponent}`)))
      .filter((tick) => tick >= least && tick <= most);
  return (
    [within([1, 2, 5]), within([1, 3])].find(({ length }) => length <= mostTicks) ??
    within([1], Math.ceil(within([1]).length / mostTicks))
  );
}
