import { ChevronDown, ChevronUp } from "lucide-react";
import {
  type KeyboardEvent,
  memo,
  type Ref,
  useEffect,
  useEffectEvent,
  useId,
  useImperativeHandle,
  useRef,
} from "react";

import { Button, IconButton } from "@/ui/Button";
import { Message } from "@/ui/Message";
import { count, plural, sentence } from "@/ui/words";

import { LogRow } from "./LogLines";
import { type LogMatch, type LogSource, nameOf } from "./logRequests";
import { useMatches } from "./useMatches";

export type Step = (by: number) => void;

interface Props {
  /** The list needs a new key when the source or the text changes. */
  source: LogSource;
  text: string;
  tasks: string[];
  chosen: string;
  choose: (line: string) => void;
  stepper: Ref<Step>;
  /** Enter was pressed for this text, perhaps before anything was found. */
  opensFirst: boolean;
}

export function LogMatches({ source, text, tasks, chosen, choose, stepper, opensFirst }: Props) {
  const id = useId();
  const list = useRef<HTMLDivElement>(null);
  const { matches, share, isSearching, next, error, skipped, again, goOn } = useMatches(source, text);
  const current = matches.findIndex((match) => nameOf(match) === chosen);

  const open = (at: number) => {
    const match = matches[at];
    if (!match) return;
    choose(nameOf(match));
    list.current?.children[at]?.scrollIntoView({ block: "nearest" });
  };
  const step = (by: number) =>
    open((Math.max(current, by < 0 ? 0 : -1) + by + matches.length) % matches.length);
  useImperativeHandle(stepper, () => step);
  const isDue = opensFirst && matches.length > 0;
  const openFirst = useEffectEvent(() => chosen || open(0));
  useEffect(() => void (isDue && openFirst()), [isDue]);
  const onKeyDown = (event: KeyboardEvent) => {
    const places = { ArrowDown: current + 1, ArrowUp: current - 1, Enter: Math.max(current, 0), Home: 0 };
    const to = { ...places, End: matches.length - 1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    open(to);
  };

  const found = skipped + matches.length;
  const summary = isSearching
    ? `${plural(found, "matching line")} so far`
    : found > skipped && (next || skipped)
      ? `Matching lines ${count(skipped + 1)} to ${count(found)}`
      : found
        ? plural(found, "matching line")
        : "No line shows that. Letter case does not matter.";
  return (
    <section className="log-matches" aria-label="Search results">
      <header className="row">
        <span role="status">{error ? <Message text={sentence(error.message)} /> : summary}</span>
        {isSearching && <progress aria-label="Share of the log that has been searched" value={share} />}
        <span className="grow" />
        {!isSearching && next && !error && (
          <Button tone="quiet" onClick={goOn}>
            Find more
          </Button>
        )}
        <Button tone="quiet" onClick={again}>
          Search again
        </Button>
        <IconButton
          Icon={ChevronUp}
          label="Previous match"
          disabled={!matches.length}
          onClick={() => step(-1)}
        />
        <IconButton
          Icon={ChevronDown}
          label="Next match"
          disabled={!matches.length}
          onClick={() => step(1)}
        />
      </header>
      {matches.length > 0 && (
        <div
          ref={list}
          className="log"
          role="listbox"
          aria-label="Matching lines"
          aria-activedescendant={current < 0 ? undefined : `${id}-${current}`}
          tabIndex={0}
          onKeyDown={onKeyDown}
          onClick={({ currentTarget, target }) =>
            open([...currentTarget.children].findIndex((row) => row.contains(target as Node)))
          }
        >
          {matches.map((match, at) => (
            <Match
              key={nameOf(match)}
              id={`${id}-${at}`}
              isChosen={at === current}
              names={tasks.join(" ")}
              {...{ match, text }}
            />
          ))}
        </div>
      )}
    </section>
  );
}

interface MatchProps {
  id: string;
  match: LogMatch;
  text: string;
  names: string;
  isChosen: boolean;
}

const Match = memo(function Match({ id, match, text, names, isChosen }: MatchProps) {
  return (
    <LogRow
      id={id}
      role="option"
      aria-selected={isChosen}
      spans={[{ text: match.text, style: {} }]}
      task={match.task}
      tasks={names.split(" ")}
      marked={text}
    />
  );
});
