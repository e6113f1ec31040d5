import "./Notice.css";

import { CircleAlert, CircleCheck, Info, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";

import type { Tone } from "./Badge";

const ICONS: Partial<Record<Tone, typeof Info>> = {
  bad: CircleAlert,
  warn: TriangleAlert,
  good: CircleCheck,
};

export function Notice({
  tone = "neutral",
  title,
  children,
}: {
  tone?: Tone;
  title?: ReactNode;
  children?: ReactNode;
}) {
  const Icon = ICONS[tone] ?? Info;
  return (
    <div className="notice" data-tone={tone} role={tone === "bad" ? "alert" : undefined}>
      <Icon />
      <div className="grow">
        {title && <strong>{title}</strong>}
        {children}
      </div>
    </div>
  );
}
