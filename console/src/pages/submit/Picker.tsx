import type { LucideIcon } from "lucide-react";
import { type ComponentProps, useRef } from "react";

import { Button } from "@/ui/Button";

export function Picker({
  Icon,
  label,
  onPick,
  ...rest
}: { Icon: LucideIcon; label: string; onPick: (files: File[]) => void } & ComponentProps<"input">) {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <Button Icon={Icon} onClick={() => input.current?.click()}>
        {label}
      </Button>
      <input
        ref={input}
        type="file"
        hidden
        {...rest}
        onChange={({ target }) => {
          onPick([...(target.files ?? [])]);
          // So that the same one can be chosen again, once it is changed.
          target.value = "";
        }}
      />
    </>
  );
}
