import "./projects.css";

import { keepPreviousData, useQueries, useQuery } from "@tanstack/react-query";
import { ChartLine, Download, ScrollText, Share2 } from "lucide-react";

import { api, http } from "@/api/client";
import { useDownload } from "@/api/download";
import { useMe } from "@/api/me";
import { hasEnded, type Job, ofJob, type Schemas } from "@/api/types";
import { spansOf } from "@/pages/job/colours";
import { LogLines } from "@/pages/job/LogLines";
import { readWindow } from "@/pages/job/logRequests";
import { Overlay } from "@/pages/sweeps/Overlay";
import { Action } from "@/ui/Action";
import { Badge, StateBadge } from "@/ui/Badge";
import { Button, ButtonLink } from "@/ui/Button";
import { Swatch } from "@/ui/Figures";
import { listChanges } from "@/ui/edits";
import { Message } from "@/ui/Message";
import { Checkbox } from "@/ui/Form";
import { Facts } from "@/ui/Page";
import { Empty } from "@/ui/States";
import { seriesColour } from "@/ui/theme";
import { Ticks } from "@/ui/Ticks";
import { bytes, sentence } from "@/ui/words";

import { SHARES, tickedShares } from "./words";

type Site = Schemas["JobSite"];

const TAIL = 10;

/** Each read of another site goes into its record, so those are asked seldom, and not on every change. */
function reading(job: Job, site: Site, what: "logs" | "metrics") {
  return {
    queryKey: ["site", job.id, site.name, what, site.state, site.tasks],
    enabled: Object.keys(site.tasks).length > 0 && (site.is_here || site.shares.includes(what)),
    staleTime: Infinity,
    refetchInterval: !(site.state && hasEnded(site.state)) && (site.is_here ? 2000 : 10_000),
    placeholderData: keepPreviousData,
  };
}

/** A tab of a federated job's page. */
export default function Sites({ job }: { job: Job }) {
  const metrics = useQueries({
    queries: job.sites.map((site) => ({
      ...reading(job, site, "metrics"),
      async queryFn() {
        const params = { path: { job: job.id, site: site.name }, query: { points: 300 } };
        const route = site.is_here ? "/jobs/{job}/metrics" : "/jobs/{job}/sites/{site}/metrics";
        return (await http.GET(route, { params })).data ?? [];
      },
    })),
  });
  return (
    <>
      <div className="sites">
        {job.sites.map((site, at) => (
          <AtSite key={site.name} job={job} site={site} colour={seriesColour(at)} />
        ))}
      </div>
      <Overlay
        title="Metrics by site"
        sources={job.sites.map((site, at) => ({ label: site.name, series: metrics[at]?.data ?? [] }))}
      >
        <Empty Icon={ChartLine} title="No metrics to compare">
          They show for this site, and for the others that share theirs.
        </Empty>
      </Overlay>
    </>
  );
}

function AtSite({ job, site, colour }: { job: Job; site: Site; colour: string }) {
  const me = useMe();
  const tasks = Object.entries(site.tasks);
  return (
    <section className="card" aria-label={site.name}>
      <header>
        <Swatch colour={colour} />
        <h2 className="clip">{site.name}</h2>
        {site.is_here && <Badge>this site</Badge>}
        {site.coordinates && <Badge>coordinates</Badge>}
        <span className="grow" />
        {site.state ? <StateBadge state={site.state} /> : <Badge>no answer yet</Badge>}
      </header>
      <div className="padded stack">
        <Facts
          of={{
            Tasks: tasks.length ? (
              <ul className="site-tasks">
                {tasks.map(([name, state]) => (
                  <li key={name}>
                    {name} <StateBadge state={state} />
                  </li>
                ))}
              </ul>
            ) : (
              "None has started"
            ),
            Shares: site.shares.join(", ") || "Only these states",
            Tunnel: !site.is_here && `${bytes(site.bytes_sent)} to it, ${bytes(site.bytes_received)} from it`,
            Reason: site.reason && <Message text={site.reason} />,
          }}
        />
        {!site.is_here && <Shared job={job} site={site} />}
        {site.is_here && (
          <div className="row">
            <Sharing job={job} shares={site.shares} />
            {job.state === "review" && job.owner !== me.name && me.mayReview(job.queue) && (
              <ButtonLink href={`/reviews/${job.id}`} tone="primary">
                Review
              </ButtonLink>
            )}
          </div>
        )}
      </div>
      <LastLines job={job} site={site} />
    </section>
  );
}

function Shared({ job, site: { name, shares, tasks } }: { job: Job; site: Site }) {
  const download = useDownload();
  const save = () =>
    download.mutate({ path: `/jobs/${job.id}/sites/${name}/archive/outputs`, name: `${job.id}-${name}.tar` });
  return (
    Object.keys(tasks).length > 0 && (
      <div className="row">
        {shares.includes("logs") && (
          <ButtonLink href={`/jobs/${job.id}/logs?site=${name}`} Icon={ScrollText}>
            Its whole log
          </ButtonLink>
        )}
        {shares.includes("outputs") && (
          <Button Icon={Download} onClick={save}>
            Its outputs
          </Button>
        )}
      </div>
    )
  );
}

function Sharing({ job, shares }: { job: Job; shares: Site["shares"] }) {
  const me = useMe();
  const projects = api.useQuery("get", "/projects");
  const isGuest = job.sites.some((site) => site.is_here && !site.coordinates);
  return (
    (me.mayChange(job) || (isGuest && projects.data?.some(({ name }) => name === job.project))) && (
      <Action
        label="Share"
        Icon={Share2}
        title="Share with the job's other sites"
        action="Save"
        mode="edit"
        run={(typed) =>
          http.PATCH("/jobs/{job}/shares", { ...ofJob(job.id), body: listChanges(typed, tickedShares) })
        }
        done={() => "the other sites are told what they may read"}
      >
        <Ticks legend="They may read this site's">
          {SHARES.map((each) => (
            <Checkbox
              key={each}
              name={`shares.${each}`}
              label={each}
              defaultChecked={shares.includes(each)}
            />
          ))}
        </Ticks>
      </Action>
    )
  );
}

function LastLines({ job, site }: { job: Job; site: Site }) {
  const options = reading(job, site, "logs");
  const log = useQuery({
    ...options,
    async queryFn({ signal }) {
      const source = { job: job.id, site: site.is_here ? undefined : site.name };
      const { lines } = await readWindow(source, { lines: TAIL }, signal);
      return lines.map(({ task, text }) => ({ task, spans: spansOf(text) }));
    },
  });
  const excuse =
    !site.is_here && !site.shares.includes("logs") ? (
      `${site.name} does not share its logs.`
    ) : log.error ? (
      <Message text={sentence(log.error.message)} />
    ) : (
      !log.data?.length && "Nothing is printed yet."
    );
  return excuse ? (
    <p className="last-lines padded muted">{excuse}</p>
  ) : (
    <LogLines
      className="last-lines"
      label={`The end of the log at ${site.name}`}
      lines={log.data ?? []}
      tasks={Object.keys(site.tasks)}
    />
  );
}
