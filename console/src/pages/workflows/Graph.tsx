import "./Graph.css";

import { Graph as Layout, layout, type Point } from "@dagrejs/dagre";
import { Maximize2, Minimize2 } from "lucide-react";
import { useMemo, useState } from "react";
import { Link } from "wouter";

import type { Schemas } from "@/api/types";
import { STATES } from "@/ui/Badge";
import { IconButton } from "@/ui/Button";
import { inWords } from "@/ui/Message";
import { Elapsed } from "@/ui/Time";

import { childLabels } from "./ChildLink";

export type Needs = Record<string, string[]>;

const BOX = { width: 172, height: 54 };
const MOST_LETTERS = 16;

function arrange(needs: Needs) {
  const graph = new Layout().setGraph({ rankdir: "LR", nodesep: 18, ranksep: 44, marginx: 24, marginy: 36 });
  // With a prefix, since the library keeps them in plain objects, and a job may be named `constructor`.
  const key = (name: string) => `:${name}`;
  const pairs = Object.entries(needs).flatMap(([to, all]) => [...new Set(all)].map((from) => ({ from, to })));
  for (const name of Object.keys(needs)) graph.setNode(key(name), { ...BOX });
  for (const { from, to } of pairs) graph.setEdge(key(from), key(to), {});
  layout(graph);
  const centre = (name: string): Point => graph.node(key(name));
  const side = (name: string, way: number) => ({
    x: centre(name).x + (way * BOX.width) / 2,
    y: centre(name).y,
  });
  const edges = pairs.map(({ from, to }) => {
    // Every other point lies in a column that the edge passes, where room has been left for it.
    const points: Point[] = graph.edge(key(from), key(to)).points;
    const passes = points.slice(1, -1).filter((_, at) => at % 2);
    const stops = [
      side(from, 1),
      ...passes.flatMap(({ x, y }) => [-1, 1].map((way) => ({ x: x + (way * BOX.width) / 2, y }))),
      side(to, -1),
    ];
    return { from, to, path: through(stops) };
  });
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, centre, edges };
}

const through = (stops: Point[]) =>
  stops
    .map(({ x, y }, at) => {
      const last = stops[at - 1];
      return last ? `C${(last.x + x) / 2} ${last.y} ${(last.x + x) / 2} ${y} ${x} ${y}` : `M${x} ${y}`;
    })
    .join("");

/** From left to right. Each job is a link, so the keyboard walks and scrolls it as any page. */
export function Graph({ needs, jobs }: { needs: Needs; jobs: Schemas["ChildJob"][] }) {
  const { width, height, centre, edges } = useMemo(() => arrange(needs), [needs]);
  const [fits, setFits] = useState(width < 1.2 * innerWidth);
  const [pointed, setPointed] = useState<string>();
  const [holder, setHolder] = useState<HTMLElement | null>(null);
  const states = new Map(jobs.map((job) => [job.name, job.state]));
  const labels = childLabels(jobs, MOST_LETTERS);
  return (
    <div className="graph" ref={setHolder}>
      <div role="group" aria-label="The workflow's graph">
        <svg viewBox={`0 0 ${width} ${height}`} style={{ width, maxWidth: fits ? "100%" : undefined }}>
          {edges.map(({ from, to, path }) => (
            <path
              key={`${from} ${to}`}
              d={path}
              className={`edge ${states.get(from) === "succeeded" ? "met" : ""} ${pointed === from || pointed === to ? "lit" : ""}`}
            />
          ))}
          {jobs.map((job) => {
            const [{ x, y }, { tone, Icon }] = [centre(job.name), STATES[job.state]];
            const point = () => setPointed(job.name);
            const leave = () => setPointed(undefined);
            return (
              <foreignObject key={job.id} x={x - BOX.width / 2} y={y - BOX.height / 2} {...BOX}>
                <Link
                  href={`/jobs/${job.id}`}
                  data-tone={tone}
                  title={`${job.name}: ${inWords(job.reason)}`}
                  onPointerEnter={point}
                  onFocus={point}
                  onPointerLeave={leave}
                  onBlur={leave}
                >
                  <Icon />
                  <strong className="clip">{labels.get(job.name)}</strong>
                  <small className="clip">
                    {job.reason_code === "reused" ? "reused" : job.state}
                    {job.started_at && (
                      <>
                        {" · "}
                        <Elapsed of={job} />
                      </>
                    )}
                  </small>
                </Link>
              </foreignObject>
            );
          })}
        </svg>
      </div>
      {width > (holder?.clientWidth ?? width) && (
        <IconButton
          Icon={fits ? Maximize2 : Minimize2}
          label={fits ? "Show at full size" : "Fit to the page"}
          onClick={() => setFits(!fits)}
        />
      )}
    </div>
  );
}
