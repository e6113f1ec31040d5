import { type CSSProperties, type PointerEvent, useRef, useState } from "react";

interface Props {
  controls: string;
  position: number;
  extent: number;
  onMove: (position: number) => void;
}

/** It spans the whole log. The browser's own would span only the lines that are loaded. */
export function LogScrollbar({ controls, position, extent, onMove }: Props) {
  const thumb = useRef<HTMLDivElement>(null);
  const [drag, setDrag] = useState<{ grip: number; position: number } | null>(null);

  const move = (event: PointerEvent, grip: number) => {
    const track = event.currentTarget.getBoundingClientRect();
    const room = Math.max(1, track.height - (thumb.current?.offsetHeight ?? 0));
    const to = Math.min(1, Math.max(0, (event.clientY - grip - track.top) / room));
    setDrag({ grip, position: to });
    onMove(to);
  };
  const press = (event: PointerEvent) => {
    if (event.button || !thumb.current) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    const { top, height } = thumb.current.getBoundingClientRect();
    if (event.target === thumb.current) setDrag({ grip: event.clientY - top, position });
    else move(event, height / 2);
  };

  const shown = drag?.position ?? position;
  return (
    <div
      className="log-scrollbar"
      role="scrollbar"
      aria-label="Place in the log"
      aria-controls={controls}
      aria-valuenow={Math.round(shown * 100)}
      style={{ "--position": shown, "--extent": extent } as CSSProperties}
      onPointerDown={press}
      onPointerMove={(event) => drag && move(event, drag.grip)}
      onLostPointerCapture={() => setDrag(null)}
      onWheel={({ deltaY }) => document.getElementById(controls)?.scrollBy({ top: deltaY })}
    >
      {extent < 1 && <div ref={thumb}>{drag && <span>{(shown * 100).toFixed(1)}%</span>}</div>}
    </div>
  );
}
