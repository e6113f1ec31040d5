import { useQuery } from "@tanstack/react-query";
import { ArrowDownToLine, Download, ScrollText, SearchX, WrapText } from "lucide-react";
import { useLayoutEffect, useRef, useState } from "react";

import { http } from "@/api/client";
import { firstBytes, useDownload } from "@/api/download";
import { hasEnded, type Job } from "@/api/types";
import { useAddress } from "@/ui/address";
import { Button } from "@/ui/Button";
import { Select } from "@/ui/Form";
import { Search } from "@/ui/Search";
import { Empty, Failed, Loaded, Loading } from "@/ui/States";
import { count, plural } from "@/ui/words";

import { LogLines } from "./LogLines";
import { linesOf } from "./screen";
import { AttemptChoice } from "./Tasks";
import { type LogSource, useLog } from "./useLog";

const [FIRST_LENGTH, LONGEST] = [500, 32_000];
const [MOST_MATCHES, MOST_MATCHED_BYTES] = [2000, 1024 ** 2];

export function Logs({ job }: { job: Job }) {
  const [given, change] = useAddress();
  const sharers = job.sites.filter((each) => !each.is_here && each.shares.includes("logs"));
  const sharer = sharers.find(({ name }) => name === given("site"));
  const site = sharer?.name;
  const [isFollowing, setFollowing] = useState(true);
  const [wraps, setWraps] = useState(true);
  const download = useDownload();

  const [task, search, chosenAttempt] = site
    ? ["", "", 0]
    : [given("task"), given("q"), Number(given("attempt"))];
  const attempt = site ? undefined : chosenAttempt || job.attempt;
  const source = { job: job.id, site, task: task || undefined, attempt };
  const own = job.tasks.filter((each) => each.attempt === attempt);
  const tasks = sharer
    ? Object.keys(sharer.tasks)
    : own.filter(({ name, role }) => !task || task === name || task === role).map(({ name }) => name);
  const className = wraps ? "whole wrapped" : "whole";

  const siteChoice = sharers.length > 0 && (
    <Select aria-label="Site" value={site ?? ""} onChange={(event) => change({ site: event.target.value })}>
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
    <div className="card">
      <header>
        {siteChoice}
        {!site && (
          <>
            <Search
              label="Search the whole log"
              value={search}
              onChange={(q) => change({ q }, { replace: true })}
            />
            {own.length > 1 && (
              <Select
                aria-label="Task"
                value={task}
                onChange={(event) => change({ task: event.target.value })}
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
              chosen={chosenAttempt}
              onChange={(chosen) => change({ attempt: String(chosen || "") })}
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
          aria-pressed={isFollowing && !search}
          disabled={!!search}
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
      {search ? (
        <Matches source={source} search={search} className={className} />
      ) : (
        <Tail key={JSON.stringify(source)} {...{ source, tasks, className, isFollowing, setFollowing }} />
      )}
    </div>
  );
}

interface TailProps {
  source: LogSource;
  tasks: string[];
  className: string;
  isFollowing: boolean;
  setFollowing: (isFollowing: boolean) => void;
}

function Tail({ source, tasks, className, isFollowing, setFollowing }: TailProps) {
  const [length, setLength] = useState(FIRST_LENGTH);
  const log = useLog(source, tasks.length || 1, length);
  const view = useRef<HTMLDivElement>(null);
  const lastTop = useRef(0);
  // Where to stay, from the end, once earlier lines have come.
  const kept = useRef<{ fromEnd: number; firstLine?: number }>(null);
  useLayoutEffect(() => {
    const element = view.current;
    if (element && kept.current && kept.current.firstLine !== log?.lines[0]?.id) {
      element.scrollTop = element.scrollHeight - kept.current.fromEnd;
      kept.current = null;
    } else if (element && isFollowing) element.scrollTop = element.scrollHeight;
  }, [log, isFollowing, className]);

  if (!log) return <Loading />;
  if (log.error) return <Failed error={log.error} />;
  if (!log.lines.length)
    return (
      <Empty Icon={ScrollText} title={log.isDone ? "It printed nothing" : "It has printed nothing yet"} />
    );
  const showEarlier = () => {
    const { scrollHeight, scrollTop } = view.current as HTMLElement;
    kept.current = { fromEnd: scrollHeight - scrollTop, firstLine: log.lines[0]?.id };
    setFollowing(false);
    setLength(length * 4);
  };
  return (
    <LogLines
      ref={view}
      label="Log"
      lines={log.lines}
      tasks={tasks}
      className={className}
      onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
        const isAtEnd = scrollHeight - scrollTop - clientHeight < 4;
        if (isAtEnd || scrollTop < lastTop.current) setFollowing(isAtEnd);
        lastTop.current = scrollTop;
      }}
    >
      {log.hasEarlier && (
        <div className="remark">
          {length < LONGEST ? (
            <Button onClick={showEarlier}>Show earlier lines</Button>
          ) : (
            "For what came before, search or download the log."
          )}
        </div>
      )}
    </LogLines>
  );
}

function Matches({
  source: { job, task, attempt },
  search,
  className,
}: {
  source: LogSource;
  search: string;
  className: string;
}) {
  const query = useQuery({
    queryKey: ["matches", job, task, attempt, search],
    // Each search reads the whole log.
    staleTime: Infinity,
    gcTime: 0,
    async queryFn({ signal }) {
      const params = { path: { job }, query: { task, attempt, containing: search } };
      const { data } = await http.GET("/jobs/{job}/log", { params, parseAs: "stream", signal });
      const { bytes, isCut } = await firstBytes(data, MOST_MATCHED_BYTES);
      const lines = linesOf(bytes);
      return { lines: lines.slice(0, MOST_MATCHES), isCut: isCut || lines.length > MOST_MATCHES };
    },
  });
  const again = (
    <Button isBusy={query.isFetching} onClick={() => query.refetch()}>
      Search again
    </Button>
  );
  return (
    <Loaded query={query}>
      {({ lines, isCut }) =>
        lines.length ? (
          <LogLines label="Matching lines" lines={lines} marked={search} className={className}>
            <div className="remark" role="status">
              {isCut
                ? `The first ${count(lines.length)} lines that match`
                : plural(lines.length, "matching line")}{" "}
              {again}
            </div>
          </LogLines>
        ) : (
          <Empty Icon={SearchX} title="No line has that" action={again}>
            Letter case does not matter. Try fewer words, or another task or attempt.
          </Empty>
        )
      }
    </Loaded>
  );
}
