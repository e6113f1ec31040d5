import { type ReactNode, useState } from "react";

import type { Schemas } from "@/api/types";
import { Chart, type Line } from "@/ui/Chart";
import { Checkbox, Select } from "@/ui/Form";
import { Card } from "@/ui/Page";
import { Smoothing } from "@/ui/Smoothing";

interface Props {
  title: string;
  /** Those with no look take the series' looks in this order. */
  sources: (Pick<Line, "label" | "look" | "fault"> & { series: Schemas["Series"][] })[];
  /** The metric that is shown until another is chosen. */
  first?: string;
  /** Shown while there is none. */
  children: ReactNode;
}

/** One metric of several trials or sites. A site that has a series for each attempt shows its latest. */
export function Overlay({ title, sources, first, children }: Props) {
  const [chosen, choose] = useState(first);
  const [isLogarithmic, setLogarithmic] = useState(false);
  const [smoothing, setSmoothing] = useState(0);
  const names = [...new Set(sources.flatMap(({ series }) => series.map((each) => each.name)))].sort();
  const name = names.find((each) => each === chosen) ?? names[0];
  const lines = sources.flatMap(({ series, look, ...rest }, at) => {
    const [latest] = series.filter((each) => each.name === name).sort((a, b) => b.attempt - a.attempt);
    return latest ? { ...rest, x: latest.steps, y: latest.values, look: look ?? at } : [];
  });
  return (
    <Card
      title={title}
      actions={
        name && (
          <>
            <Select aria-label="Metric" value={name} onChange={(event) => choose(event.target.value)}>
              {names.map((each) => (
                <option key={each}>{each}</option>
              ))}
            </Select>
            <span className="row">
              <Smoothing value={smoothing} onChange={setSmoothing} />
              <Checkbox
                label="Log scale"
                checked={isLogarithmic}
                onChange={(event) => setLogarithmic(event.target.checked)}
              />
            </span>
          </>
        )
      }
    >
      {name ? (
        <Chart
          key={name}
          smoothing={smoothing}
          label={`${name} by step`}
          lines={lines}
          isLogarithmic={isLogarithmic}
        />
      ) : (
        children
      )}
    </Card>
  );
}
