/** A value that is this many times the others' size would flatten them. */
const FAR = 30;

/** Returns how large a curve's values are, apart from its spikes and what follows its divergence. */
function usualSize(curve: number[]) {
  const sizes = curve.map(Math.abs).sort((a, b) => a - b);
  const quantile = (part: number) => sizes[Math.floor(part * (sizes.length - 1))] ?? 0;
  const [first, high] = [Math.abs(curve[0] ?? 0), quantile(0.9)];
  const levelsOff = high <= 5 * quantile(0.5) || quantile(1) <= 2 * high;
  const size = levelsOff && high <= 1e12 * Math.max(first, 1) ? high : quantile(0.25);
  // A loss falls steeply from its first value, which is no outlier for that.
  return first <= 1000 * Math.max(high, 1) ? Math.max(first, size) : size;
}

/** Nothing up to 1 is far, since rates and accuracies often span many powers of ten below it. */
const isFar = (value: number, size: number) => Math.abs(value) > Math.max(FAR * size, 1);

/** Returns the curves' finite values without those that would flatten the rest. */
export function withoutOutliers(curves: number[][]) {
  const sizes = curves
    .map(usualSize)
    .filter(Boolean)
    .sort((a, b) => a - b);
  const size = sizes.find((each, at) => isFar(sizes[at + 1] ?? Infinity, each)) ?? Infinity;
  return curves.flatMap((curve) =>
    curve.some((value) => isFar(value, size)) ? curve.filter((value) => Math.abs(value) <= 2 * size) : curve,
  );
}

/** Returns a test for the values that would swamp an average of the curve. */
export function outlierTest(curve: number[]) {
  const size = usualSize(curve) || Infinity;
  return (value: number) => isFar(value, size);
}
