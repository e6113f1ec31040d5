import "./Chart.css";

/** The slider for a chart's `smoothing`. */
export function Smoothing({ value, onChange }: { value: number; onChange: (value: number) => void }) {
  return (
    <label className="smoothing">
      Smoothing
      <input
        type="range"
        min={0}
        max={0.99}
        step={0.01}
        value={value}
        onChange={(event) => onChange(event.target.valueAsNumber)}
      />
      <span className="muted" aria-hidden>
        {value.toFixed(2)}
      </span>
    </label>
  );
}

/** Reads a smoothing that was kept as text, as in the address. */
export const smoothingOf = (text: string | null) => Math.min(0.99, Math.max(0, Number(text) || 0));
