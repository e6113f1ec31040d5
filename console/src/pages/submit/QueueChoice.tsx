import type { ComponentProps } from "react";

import { api } from "@/api/client";
import { useMe } from "@/api/me";
import { Field, Select } from "@/ui/Form";

/** It is there only for those who have a choice. */
export function QueueChoice({ unchosen, ...rest }: { unchosen: string } & ComponentProps<"select">) {
  const me = useMe();
  const queues = api.useQuery("get", "/queues", {}, { staleTime: 60_000 });
  const names = queues.data?.map(({ name }) => name).filter(me.maySubmit) ?? [];
  return (
    names.length > 1 && (
      <Field label="Queue">
        <Select {...rest}>
          <option value="">{unchosen}</option>
          {names.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </Select>
      </Field>
    )
  );
}
