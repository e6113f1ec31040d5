import "./reviews.css";

import { Check, ChevronRight, X } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";

import { api, http } from "@/api/client";
import { useMe } from "@/api/me";
import { type Job, ofJob, type Schemas } from "@/api/types";
import { Files } from "@/pages/job/Files";
import { Reach } from "@/pages/projects/Confinement";
import { boundsInWords } from "@/pages/projects/words";
import { Action } from "@/ui/Action";
import { StateBadge } from "@/ui/Badge";
import { Checkbox, Field, Input } from "@/ui/Form";
import { Message } from "@/ui/Message";
import { Notice } from "@/ui/Notice";
import { Card, Code, Facts, Page } from "@/ui/Page";
import { Loaded } from "@/ui/States";
import { Ago } from "@/ui/Time";
import { bytes, capital, plural, value } from "@/ui/words";

import { Changes, PARTS, Plainly } from "./Changes";
import { EndApproval } from "./StandingApprovals";

type ReviewDetails = Schemas["ReviewDetails"];

export function Review({ id }: { id: string }) {
  const me = useMe();
  const job = api.useQuery("get", "/jobs/{job}", ofJob(id));
  // It is read once, so that the verdict names the digest of what was on the screen.
  const details = api.useQuery("get", "/jobs/{job}/review", ofJob(id), { staleTime: Infinity, gcTime: 0 });
  const now = job.data;
  const mayJudge = now?.state === "review" && now.owner !== me.name && me.mayReview(now.queue);
  return (
    <Page
      title={now?.name ?? "Review"}
      trail={<Link href="/reviews">Reviews</Link>}
      badge={now && <StateBadge state={now.state} />}
      actions={mayJudge && details.data && <Verdicts job={now} digest={details.data.approval.digest} />}
    >
      <Loaded query={job}>
        {(job) => <Loaded query={details}>{(details) => <Contents job={job} details={details} />}</Loaded>}
      </Loaded>
    </Page>
  );
}

function Contents({ job, details }: { job: Job; details: ReviewDetails }) {
  const { approval, files, given, since } = details;
  const { verdict, reviewer, note } = job.approval ?? approval;
  const standing = api
    .useQuery("get", "/approvals")
    .data?.find(({ project, digest }) => project === job.project && digest === approval.digest);
  const free = Object.entries(details.free);
  const size = files.reduce((sum, file) => sum + file.size, 0);
  return (
    <>
      {verdict !== "pending" && (
        <Notice tone={verdict === "approved" ? "good" : "warn"} title={`${capital(verdict)} by ${reviewer}`}>
          {note}
        </Notice>
      )}
      {standing && (
        <Notice tone="accent">
          <div className="row">
            <p className="grow">
              Later jobs that are the same start without a review, by a standing approval that{" "}
              {standing.reviewer} gave <Ago at={standing.at} />.
            </p>
            <EndApproval approval={standing} />
          </div>
        </Notice>
      )}
      {details.warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          <Message text={warning} />
        </Notice>
      ))}
      <div className="review">
        <div className="stack">
          <Card title="What it runs" isFlush>
            <Code label="The spec">
              <Plainly text={details.covered} />
            </Code>
          </Card>
          <h2>
            {since ? (
              <>
                {details.changes.length ? "Changes" : "Nothing has changed"} since{" "}
                <Link href={`/reviews/${since}`}>the last approved job</Link>
              </>
            ) : given.length ? (
              "What it starts with, of which none was approved before"
            ) : files.length ? (
              "Its code, of which none was approved before"
            ) : (
              "It has no code"
            )}
          </h2>
          <Changes changes={details.changes} />
          {given.length > 0 && <AllGiven job={job.id} />}
        </div>
        <div className="stack">
          <Card title="Request">
            <Facts
              of={{
                Why: approval.why,
                Owner: job.owner,
                "From site": job.sites.find((site) => site.coordinates && !site.is_here)?.name,
                Queue: job.queue,
                Submitted: <Ago at={job.submitted_at} />,
                Job: (
                  <Link href={`/jobs/${job.id}`} className="mono">
                    {job.id}
                  </Link>
                ),
                Code: files.length > 0 && (
                  <Link href={`/jobs/${job.id}/code`}>
                    {plural(files.length, "file")}, {bytes(size)}
                  </Link>
                ),
                Digest: (
                  <span className="mono" title={approval.digest}>
                    {approval.digest.slice(0, 16)}
                  </span>
                ),
              }}
            />
          </Card>
          {given.length > 0 && (
            <Card title="Beside its code">
              {given.map((each) => (
                <Given key={each.path} {...each} />
              ))}
            </Card>
          )}
          {details.reach && (
            <Card title="What it reaches">
              <Reach {...details.reach} isConfined={details.reach.confined_by !== null} />
            </Card>
          )}
          {free.length > 0 && (
            <Card title="Left open by a standing approval">
              <Facts
                of={Object.fromEntries(
                  free.map(([name, each]) => [
                    name,
                    `${boundsInWords(each.bounds)}; now ${value(each.value)}`,
                  ]),
                )}
              />
            </Card>
          )}
        </div>
      </div>
    </>
  );
}

function Given({ part, path, job, count, size }: Schemas["GivenFiles"]) {
  return (
    <p>
      {PARTS[part]}{" "}
      <code>
        <Plainly text={path} />
      </code>
      : {count === null ? "too many files to list" : `${plural(count, "file")}, ${bytes(size ?? 0)}`}
      {job && (
        <>
          , from job <span className="mono">{job}</span>
        </>
      )}
    </p>
  );
}

/** The list can be long, so it is fetched only when it is opened. */
function AllGiven({ job }: { job: string }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className="card change" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight />
        <strong>Browse the files beside its code</strong>
      </summary>
      {isOpen && <Files job={job} area="inputs" />}
    </details>
  );
}

function Verdicts({ job, digest }: { job: Job; digest: string }) {
  const [, go] = useLocation();
  const isForeign = job.sites.some((site) => site.coordinates && !site.is_here);
  const done = (verb: string) => () => {
    go("/reviews");
    return `${verb} ${job.name}`;
  };
  const note = (
    <Field
      label="Note"
      hint={isForeign ? "It goes to the site that submitted the job." : `For ${job.owner}.`}
    >
      <Input name="note" spellCheck />
    </Field>
  );
  return (
    <>
      <Action
        label="Reject"
        Icon={X}
        title={`Reject ${job.name}`}
        action="Reject"
        isDangerous
        run={(typed) =>
          http.POST("/jobs/{job}/reject", { ...ofJob(job.id), body: { digest, note: typed("note") || null } })
        }
        done={done("rejected")}
      >
        <p>The job fails, with your note as its reason.</p>
        {note}
      </Action>
      <Action
        label="Approve"
        look="primary"
        Icon={Check}
        title={`Approve ${job.name}`}
        action="Approve"
        run={(typed) =>
          http.POST("/jobs/{job}/approve", {
            ...ofJob(job.id),
            body: { digest, note: typed("note") || null, standing: !!typed("standing") },
          })
        }
        done={done("approved")}
      >
        <p>It may then run with exactly this spec, code, inputs and images.</p>
        {note}
        {isForeign && (
          <div className="field">
            <Checkbox name="standing" label="Also let in later jobs that are the same" />
            <small>That is a standing approval. You can end it under Reviews.</small>
          </div>
        )}
      </Action>
    </>
  );
}
