const FEWEST_DIGITS = 4;
/** Past this many digits, floats differ by rounding errors. */
const MOST_DIGITS = 15;

function write(value: number, digits: number) {
  if (!Number.isFinite(value)) return String(value);
  const [size, rounded] = [Math.abs(value), Number(value.toPrecision(digits))];
  if (size && (size < 1e-4 || size >= 1e9))
    return (Number.isFinite(rounded) ? rounded : value).toExponential();
  if (size < 1000) return String(rounded);
  const whole = String(Math.round(size)).length;
  return value.toLocaleString("en", { maximumSignificantDigits: Math.max(digits, whole) });
}

/** Returns a function that writes numbers with the fewest digits, at least four, that tell `values` apart. */
export function distinctFormat(values: Iterable<number>): (value: number) => string {
  const sorted = [...new Set(values)].filter(Number.isFinite).sort((a, b) => a - b);
  const pairs = sorted
    .slice(1)
    .map((value, at) => [sorted[at] ?? value, value] as const)
    .filter(([a, b]) => a.toPrecision(MOST_DIGITS) !== b.toPrecision(MOST_DIGITS));
  let digits = FEWEST_DIGITS;
  while (digits < MOST_DIGITS && pairs.some(([a, b]) => write(a, digits) === write(b, digits))) digits++;
  return (value) => {
    // A score that is nearly perfect must not read as perfect.
    let own = digits;
    while (own < MOST_DIGITS && [1, 100].some((top) => value < top && write(value, own) === `${top}`)) own++;
    return write(value, own);
  };
}

/** Writes a tick of an axis. Its place is exact, so no digit may be left out. */
export const exactly = (value: number) => write(value, MOST_DIGITS);
