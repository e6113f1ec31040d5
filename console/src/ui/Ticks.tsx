import "./Ticks.css";

import type { ReactNode } from "react";

/** Checkboxes that belong together. */
export function Ticks({ legend, children }: { legend: string; children: ReactNode }) {
  return (
    <fieldset className="ticks">
      <legend>{legend}</legend>
      {children}
    </fieldset>
  );
}
