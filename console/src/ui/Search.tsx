import { Search as Icon } from "lucide-react";
import { useEffect, useEffectEvent, useRef, useState } from "react";

import { Input } from "./Form";

/** It tells of what was typed once the typing pauses. The key / leads to it. */
export function Search({
  label,
  value,
  onChange,
}: {
  label: string;
  value: string;
  onChange: (value: string) => void;
}) {
  const input = useRef<HTMLInputElement>(null);
  const [typed, setTyped] = useState<string | null>(null);
  const tell = useEffectEvent(() => {
    if (typed !== null) onChange(typed);
    setTyped(null);
  });
  useEffect(() => {
    const timer = setTimeout(() => tell(), 200);
    return () => clearTimeout(timer);
  }, [typed]);
  useEffect(() => {
    const focus = (event: KeyboardEvent) => {
      if (
        event.key !== "/" ||
        (event.target as Element).closest("input:not([type=checkbox]), textarea, [contenteditable]")
      )
        return;
      event.preventDefault();
      input.current?.select();
    };
    addEventListener("keydown", focus);
    return () => removeEventListener("keydown", focus);
  }, []);
  return (
    <div className="search">
      <Icon />
      <Input
        ref={input}
        type="search"
        aria-label={label}
        placeholder={label}
        maxLength={2000}
        value={typed ?? value}
        onChange={(event) => setTyped(event.target.value)}
      />
      <kbd aria-hidden>/</kbd>
    </div>
  );
}
