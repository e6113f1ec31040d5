/** The server's messages begin in lower case, to follow `error:`. */
export const sentence = (text: string) => capital(text) + (/[.!?]$/.test(text) ? "" : ".");

export const capital = (text: string) =>
  text.replace(/^[a-z]+(?=$|[ ,;])/, (word) => word.charAt(0).toUpperCase() + word.slice(1));

export const count = (number: number) => number.toLocaleString("en");

export const plural = (number: number, noun: string) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** To four significant digits, but whole numbers stay whole. */
export function number(value: number) {
  if (value !== 0 && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e9)) return value.toExponential(2);
  return Math.abs(value) >= 1000 ? count(Math.round(value)) : String(Number(value.toPrecision(4)));
}

export function bytes(size: number) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return `${Number((size / 1024 ** power).toFixed(power ? 1 : 0))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
] as const;

/** In its two largest units, as in `3h 20m`. */
export function duration(seconds: number, units = 2) {
  if (seconds < 1) return `${Number(Math.max(0, seconds).toFixed(seconds < 0.1 ? 2 : 1))}s`;
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  const parts = UNITS.slice(first, first + units).map(([unit, size]) => {
    const whole = Math.floor(seconds / size);
    seconds -= whole * size;
    return whole ? whole + unit : "";
  });
  return parts.join(" ").trim();
}

/** A param or a variable, of any type. */
export const value = (given: unknown) => (typeof given === "string" ? given : JSON.stringify(given));
