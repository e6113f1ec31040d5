import { useState } from "react";

import type { JobState, Schemas } from "@/api/types";
import { Plainly } from "@/pages/reviews/Changes";
import { StateBadge } from "@/ui/Badge";

const MOST_CHARACTERS = 240;
const MOST_LINES = 6;
/** These separate the words of a command, and the folders of a PATH. */
const SEPARATOR = /([\s:]+)/;

/** One job's cell. In a text of several words, those that some other job lacks are marked. */
export function Value({ row, at }: { row: Schemas["ComparedRow"] & { section: string }; at: number }) {
  const [isWhole, setWhole] = useState(false);
  const text = row.texts[at] ?? null;
  if (!text) return <td className="muted">{text === null ? "–" : "empty"}</td>;
  if (row.section === "results" && row.name === "state")
    return (
      <td>
        <StateBadge state={text as JobState} />
      </td>
    );
  const start = text.slice(0, MOST_CHARACTERS).split("\n", MOST_LINES).join("\n");
  const words = (isWhole ? text : start).split(SEPARATOR);
  const isMarked = words.length > 3 && row.differs && row.section !== "results";
  const others = isMarked ? row.texts.flatMap((each) => (each ? new Set(each.split(SEPARATOR)) : [])) : [];
  // The last word of a shortened text may be only part of one, which no job has.
  const isOwn = (word: string) =>
    others.some((each) => each.has(word)) && others.some((each) => !each.has(word));
  return (
    <td className={row.differs ? undefined : "muted"}>
      <div className="mono">
        {words.map((word, index) =>
          index % 2 === 0 && isOwn(word) ? (
            <mark key={index} className="own">
              <Plainly text={word} />
            </mark>
          ) : (
            <Plainly key={index} text={word} />
          ),
        )}
        {start !== text && (
          <>
            {isWhole ? " " : "… "}
            <button type="button" className="plain" onClick={() => setWhole(!isWhole)}>
              {isWhole ? "Show less" : "Show all"}
            </button>
          </>
        )}
      </div>
    </td>
  );
}
