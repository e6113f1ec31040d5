import { api } from "@/api/client";
import { useMe } from "@/api/me";
import { Field, Input, Select } from "@/ui/Form";

/** What a form sets over its job file. An empty text leaves the file's own value. */
export interface Overrides {
  name: string;
  queue: string;
}

export const NO_OVERRIDES: Overrides = { name: "", queue: "" };

export const overridesIn = ({ name, queue }: Overrides) => ({
  ...(name.trim() && { name: name.trim() }),
  ...(queue && { queue }),
});

interface Props {
  values: Overrides;
  /** What an empty field says. */
  unset: string;
  onChange: (changes: Partial<Overrides>) => void;
}

export function OverrideFields({ values: { name, queue }, unset, onChange }: Props) {
  const me = useMe();
  const queues = api.useQuery("get", "/queues", {}, { staleTime: 60_000 });
  const allowed = queues.data?.map((each) => each.name).filter(me.maySubmit) ?? [];
  // A draft may name a queue that the user has left since.
  const names = !queue || allowed.includes(queue) ? allowed : [queue, ...allowed];
  return (
    <>
      <Field label="The job's name">
        <Input placeholder={unset} value={name} onChange={({ target }) => onChange({ name: target.value })} />
      </Field>
      {(names.length > 1 || queue) && (
        <Field label="Queue">
          <Select value={queue} onChange={({ target }) => onChange({ queue: target.value })}>
            <option value="">{unset}</option>
            {names.map((each) => (
              <option key={each}>{each}</option>
            ))}
          </Select>
        </Field>
      )}
    </>
  );
}
