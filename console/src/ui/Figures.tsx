import "./Figures.css";

import type { ReactNode } from "react";

/** A row of the few numbers that matter most. */
export function Figures({ children }: { children: ReactNode }) {
  return <dl className="figures card">{children}</dl>;
}

export function Figure({ name, note, children }: { name: string; note?: ReactNode; children: ReactNode }) {
  return (
    <div>
      <dt className="clip">{name}</dt>
      <dd className="amount clip">{children}</dd>
      {note && <dd className="note">{note}</dd>}
    </div>
  );
}

export interface Portion {
  amount: number;
  colour?: string;
  isStriped?: boolean;
}

/** Only a picture: the numbers must stand beside it. */
export function Bar({ of, portions, mark }: { of: number; portions: Portion[]; mark?: number }) {
  const part = (amount: number) => `${(100 * amount) / (of || 1)}%`;
  return (
    <div className="portions" aria-hidden>
      <div>
        {portions.map(({ amount, colour, isStriped }, at) => (
          <i key={at} className={isStriped ? "striped" : ""} style={{ width: part(amount), color: colour }} />
        ))}
      </div>
      {!!mark && <b style={{ left: part(mark) }} />}
    </div>
  );
}

export const Swatch = ({ colour }: { colour?: string }) => <i className="swatch" style={{ color: colour }} />;
