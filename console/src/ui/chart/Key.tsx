import { SHAPES } from "./marks";

/** A sample of a line, to stand beside its name. */
export function LineKey({ colour, dash }: { colour?: string; dash?: number[] }) {
  return (
    <svg className="line-key" viewBox="0 -5 24 10" aria-hidden>
      {colour && <path d="M0 0H24" style={{ stroke: colour }} strokeDasharray={dash?.join(" ")} />}
    </svg>
  );
}

export function MarkKey({ shape }: { shape: keyof typeof SHAPES }) {
  return (
    <svg className="mark-key" viewBox="-5 -5 10 10" aria-hidden>
      <path d={SHAPES[shape]} fill={shape === "fault" ? "none" : "currentColor"} />
    </svg>
  );
}
