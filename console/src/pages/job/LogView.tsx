import { ScrollText } from "lucide-react";
import {
  type KeyboardEvent,
  memo,
  useEffectEvent,
  useEffect,
  useId,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";
import { flushSync } from "react-dom";

import type { ApiError } from "@/api/client";
import { Empty, Failed, Loading } from "@/ui/States";

import { spansOf } from "./colours";
import { LogRow } from "./LogLines";
import { LogReader } from "./logReader";
import { type LogSource, type LogWindow, nameOf } from "./logRequests";
import { LogScrollbar } from "./LogScrollbar";

interface Props {
  /** The view needs a new key when this changes. */
  source: LogSource;
  tasks: string[];
  /** The view goes to the line whenever it is given a new object. */
  target: { line: string } | null;
  marked: string;
  wraps: boolean;
  isFollowing: boolean;
  setFollowing: (isFollowing: boolean) => void;
}

export function LogView({ source, tasks, target, marked, wraps, isFollowing, setFollowing }: Props) {
  const id = useId();
  const box = useRef<HTMLDivElement>(null);
  const reader = useRef<LogReader>(null);
  const [{ window, chosen, error }, setShown] = useState<{
    window?: LogWindow;
    chosen?: string;
    error?: ApiError;
  }>({});
  const [thumb, setThumb] = useState({ position: 1, extent: 1 });

  const open = useEffectEvent((element: HTMLElement) => {
    const opened = new LogReader(source, element, {
      show: (window, chosen) => flushSync(() => setShown({ window, chosen })),
      fail: (error) => setShown({ error }),
      follow: setFollowing,
      move: (position, extent) => setThumb({ position, extent }),
    });
    setFollowing(true);
    return opened;
  });
  useEffect(() => {
    const element = box.current as HTMLElement;
    const opened = (reader.current = open(element));
    const resizes = new ResizeObserver(() => opened.restore());
    resizes.observe(element);
    // The effect below gives it its first place.
    queueMicrotask(() => void opened.start());
    return () => {
      resizes.disconnect();
      opened.stop();
    };
  }, []);
  useEffect(() => void (target && reader.current?.goToLine(target.line)), [target]);
  useLayoutEffect(() => reader.current?.follow(isFollowing), [isFollowing]);
  useLayoutEffect(() => reader.current?.restore(), [wraps]);

  const onKeyDown = (event: KeyboardEvent) => {
    const page = event.currentTarget.clientHeight * 0.9;
    if (event.shiftKey || event.altKey) return;
    if (event.key === "Home" || event.key === "End") reader.current?.goToShare(event.key === "End" ? 1 : 0);
    // The browser's own paging glides, and stops short if lines are exchanged meanwhile.
    else if (event.key === "PageUp" && !event.ctrlKey) event.currentTarget.scrollBy({ top: -page });
    else if (event.key === "PageDown" && !event.ctrlKey) event.currentTarget.scrollBy({ top: page });
    else return;
    event.preventDefault();
  };

  const names = tasks.join(" ");
  const rows = useMemo(
    () =>
      window?.lines.map((line) => (
        <Line
          key={nameOf(line)}
          task={line.task}
          text={line.text}
          continues={line.continues}
          isChosen={nameOf(line) === chosen}
          {...{ names, marked }}
        />
      )),
    [window, chosen, names, marked],
  );
  return (
    <div className="log-view">
      <div
        ref={box}
        id={id}
        className={wraps ? "log wrapped" : "log"}
        role="region"
        aria-label="Log"
        tabIndex={0}
        onScroll={() => reader.current?.scrolled()}
        onKeyDown={onKeyDown}
      >
        {window?.only_the_end && (
          <div className="remark">
            That site runs an earlier release of Rota, so only the last lines show.
          </div>
        )}
        {rows}
      </div>
      <LogScrollbar controls={id} {...thumb} onMove={(share) => reader.current?.goToShare(share)} />
      {!rows?.length && (
        <div className="log-state">
          {error ? (
            <Failed error={error} />
          ) : !window || window.partial ? (
            <Loading />
          ) : (
            <Empty
              Icon={ScrollText}
              title={window.done ? "It printed nothing" : "It has printed nothing yet"}
            />
          )}
        </div>
      )}
    </div>
  );
}

interface LineProps {
  task: string;
  text: string;
  continues: boolean;
  isChosen: boolean;
  names: string;
  marked: string;
}

const Line = memo(function Line({ task, text, continues, isChosen, names, marked }: LineProps) {
  return (
    <LogRow
      spans={spansOf(text)}
      task={task}
      tasks={names.split(" ")}
      marked={marked}
      className={continues ? "continued" : undefined}
      aria-current={isChosen || undefined}
    />
  );
});
