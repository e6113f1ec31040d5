import { ChevronLeft, ChevronRight } from "lucide-react";
import { useState } from "react";

import { IconButton } from "./Button";
import { count } from "./words";

function Turner({ words, back, on }: { words: string; back?: () => void; on?: () => void }) {
  return (
    (back || on) && (
      <div className="row">
        <span className="muted">{words}</span>
        <IconButton Icon={ChevronLeft} label="Previous page" disabled={!back} onClick={back} />
        <IconButton Icon={ChevronRight} label="Next page" disabled={!on} onClick={on} />
      </div>
    )
  );
}

/** One page of a list that is all here, and the buttons that turn it. */
export function usePages<Row>(all: readonly Row[], size: number) {
  const [wanted, turn] = useState(0);
  const start = wanted < all.length ? wanted : 0;
  const end = Math.min(start + size, all.length);
  const turner = (
    <Turner
      words={`${count(start + 1)}–${count(end)} of ${count(all.length)}`}
      back={start ? () => turn(start - size) : undefined}
      on={end < all.length ? () => turn(end) : undefined}
    />
  );
  return [all.slice(start, end), turner] as const;
}

/** For a list that the server pages. `turner` takes the page, and turns back from one that has been emptied. */
export function useCursor() {
  const [passed, setPassed] = useState<string[]>([]);
  const back = passed.length ? () => setPassed(passed.slice(0, -1)) : undefined;
  const turner = (page: { data?: { next: string | null; jobs?: unknown[] }; isPlaceholderData: boolean }) => {
    const next = page.data?.next;
    if (!page.isPlaceholderData && page.data?.jobs?.length === 0) back?.();
    return (
      <Turner
        words={`Page ${passed.length + 1}`}
        back={back}
        on={next ? () => page.isPlaceholderData || setPassed([...passed, next]) : undefined}
      />
    );
  };
  return { cursor: passed.at(-1), turner, rewind: () => setPassed([]) };
}
