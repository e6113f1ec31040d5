import { type ReactNode, useState } from "react";

import type { Schemas } from "@/api/types";
import { Chart } from "@/ui/Chart";
import { Checkbox, Select } from "@/ui/Form";
import { Card } from "@/ui/Page";
import { seriesColour } from "@/ui/theme";

interface Props {
  title: string;
  /** They take the series' colours in this order. */
  sources: { label: string; series: Schemas["Series"][] }[];
  /** The metric that is shown until another is chosen. */
  first?: string;
  /** Shown while there is none. */
  children: ReactNode;
}

/** One metric of several trials or sites. A site that has a series for each attempt shows its latest. */
export function Overlay({ title, sources, first, children }: Props) {
  const [chosen, choose] = useState(first);
  const [isLogarithmic, setLogarithmic] = useState(false);
  const names = [...new Set(sources.flatMap(({ series }) => series.map((each) => each.name)))].sort();
  const name = names.find((each) => each === chosen) ?? names[0];
  const lines = sources.flatMap(({ label, series }, at) => {
    const [latest] = series.filter((each) => each.name === name).sort((a, b) => b.attempt - a.attempt);
    return latest ? { label, x: latest.steps, y: latest.values, colour: seriesColour(at) } : [];
  });
  return (
    <Card
      title={title}
      actions={
        name && (
          <>
            <Checkbox
              label="Log scale"
              checked={isLogarithmic}
              onChange={(event) => setLogarithmic(event.target.checked)}
            />
            <Select aria-label="Metric" value={name} onChange={(event) => choose(event.target.value)}>
              {names.map((each) => (
                <option key={each}>{each}</option>
              ))}
            </Select>
          </>
        )
      }
    >
      {name ? <Chart label={`${name} by step`} lines={lines} isLogarithmic={isLogarithmic} /> : children}
    </Card>
  );
}
