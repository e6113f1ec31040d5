import { ArrowDownToLine, Download, ScrollText, WrapText } from "lucide-react";
import { useRef, useState } from "react";

import { useDownload } from "@/api/download";
import { hasEnded, type Job } from "@/api/types";
import { useAddress } from "@/ui/address";
import { Button } from "@/ui/Button";
import { Select } from "@/ui/Form";
import { Search } from "@/ui/Search";
import { Empty } from "@/ui/States";

import { LogMatches, type Step } from "./LogMatches";
import { LogView } from "./LogView";
import { AttemptChoice } from "./Tasks";

export function Logs({ job }: { job: Job }) {
  const [given, change] = useAddress();
  const sharers = job.sites.filter((each) => !each.is_here && each.shares.includes("logs"));
  const sharer = sharers.find(({ name }) => name === given("site"));
  const site = sharer?.name;
  const [isFollowing, setFollowing] = useState(true);
  const [wraps, setWraps] = useState(true);
  const download = useDownload();

  const step = useRef<Step>(null);
  const [entered, setEntered] = useState("");

  // A new attempt takes the place of the last only while the reader follows.
  const [latest, setLatest] = useState(job.attempt);
  if (latest !== job.attempt && (isFollowing || !latest || given("attempt"))) setLatest(job.attempt);

  const search = given("q");
  const [task, chosenAttempt] = site ? ["", 0] : [given("task"), Number(given("attempt"))];
  const attempt = site ? undefined : chosenAttempt || latest;
  const source = { job: job.id, site, task: task || undefined, attempt };
  const own = job.tasks.filter((each) => each.attempt === attempt);
  const tasks = sharer
    ? Object.keys(sharer.tasks)
    : own.filter(({ name, role }) => !task || task === name || task === role).map(({ name }) => name);

  const key = JSON.stringify(source);
  const failure = !site && job.state === "failed" && job.failure;
  const failedHere = failure && failure.attempt === attempt && tasks.includes(failure.task);
  const firstTarget = () => {
    const line = given("line") || (failedHere && tasks.length > 1 && `${failure.task}:end`);
    return line ? { line } : null;
  };
  const [opened, setOpened] = useState(() => ({ key, target: firstTarget() }));
  if (opened.key !== key) setOpened({ key, target: firstTarget() });
  const openLine = (line: string) => {
    change({ line }, { replace: true });
    setOpened({ key, target: { line } });
  };
  const choose = (changes: Record<string, string>) => change({ ...changes, line: "" });

  const siteChoice = sharers.length > 0 && (
    <Select aria-label="Site" value={site ?? ""} onChange={(event) => choose({ site: event.target.value })}>
      <option value="">This site</option>
      {sharers.map(({ name }) => (
        <option key={name}>{name}</option>
      ))}
    </Select>
  );

  if (attempt === 0)
    return (
      <div className="card">
        {siteChoice && <header>{siteChoice}</header>}
        <Empty Icon={ScrollText} title={hasEnded(job.state) ? "It never started" : "It has not started yet"}>
          {hasEnded(job.state) ? "So it has no log." : "Its output shows here as soon as it does."}
        </Empty>
      </div>
    );
  return (
    <div className="card logs">
      <header>
        {siteChoice}
        <div
          onKeyDown={({ key, shiftKey, target }) => {
            if (key !== "Enter") return;
            const typed = (target as HTMLInputElement).value;
            setEntered(typed);
            if (typed === search) step.current?.(shiftKey ? -1 : 1);
          }}
        >
          <Search
            label="Search the whole log"
            value={search}
            onChange={(q) => change({ q, line: "" }, { replace: true })}
          />
        </div>
        {!site && (
          <>
            {own.length > 1 && (
              <Select
                aria-label="Task"
                value={task}
                onChange={(event) => choose({ task: event.target.value })}
              >
                <option value="">All tasks</option>
                {[...Map.groupBy(own, ({ role }) => role)].flatMap(([role, ofRole]) => [
                  1 < ofRole.length && ofRole.length < own.length && (
                    <option key={`all ${role}`} value={role}>
                      Every {role}
                    </option>
                  ),
                  ...ofRole.map(({ name }) => <option key={name}>{name}</option>),
                ])}
              </Select>
            )}
            <AttemptChoice
              job={job}
              chosen={attempt ?? 0}
              onChange={(chosen) => {
                setLatest(job.attempt);
                choose({ attempt: String(chosen || "") });
              }}
            />
          </>
        )}
        <span className="grow" />
        <Button tone="quiet" Icon={WrapText} aria-pressed={wraps} onClick={() => setWraps(!wraps)}>
          Wrap
        </Button>
        <Button
          tone="quiet"
          Icon={ArrowDownToLine}
          aria-pressed={isFollowing}
          onClick={() => setFollowing(!isFollowing)}
        >
          Follow
        </Button>
        {!site && (
          <Button
            Icon={Download}
            onClick={() =>
              download.mutate({
                path: `/jobs/${job.id}/log`,
                query: { task: source.task, attempt },
                name: `${[job.id, task].filter(Boolean).join("-")}.log`,
              })
            }
          >
            Download
          </Button>
        )}
      </header>
      <LogView
        key={key}
        target={opened.target}
        marked={search}
        {...{ source, tasks, wraps, isFollowing, setFollowing }}
      />
      {search && (
        <LogMatches
          key={key + search}
          text={search}
          chosen={given("line")}
          choose={openLine}
          stepper={step}
          opensFirst={entered === search}
          {...{ source, tasks }}
        />
      )}
    </div>
  );
}
