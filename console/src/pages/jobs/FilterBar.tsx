import { keepPreviousData } from "@tanstack/react-query";

import { api } from "@/api/client";
import { useMe } from "@/api/me";
import { Button } from "@/ui/Button";
import { Input, Select } from "@/ui/Form";
import { Search } from "@/ui/Search";

import type { Filters } from "./filters";

const SHOWN = [
  ["", "All kinds"],
  ["job", "Single jobs"],
  ["sweep", "Sweeps"],
  ["workflow", "Workflows"],
  ["service", "Services"],
  ["parts", "With their parts"],
  ["removed", "Removed"],
];
const DAYS = [
  ["", "Any time"],
  ["1", "Today"],
  ["7", "Last 7 days"],
  ["30", "Last 30 days"],
  ["range", "Between dates"],
];

interface Props {
  given: (name: string) => string;
  filter: (changes: Record<string, string>) => void;
  wanted: Filters;
  hasKinds: boolean;
}

export function FilterBar({ given, filter, wanted, hasKinds }: Props) {
  const me = useMe();
  const queues = api.useQuery("get", "/queues", {}, { staleTime: 60_000 });
  // The names are asked for again only when the user comes to choose one, since that reads running jobs' logs.
  const metrics = api.useQuery(
    "get",
    "/metric-names",
    { params: { query: wanted } },
    { staleTime: Infinity, placeholderData: keepPreviousData },
  );
  const refresh = () => void metrics.refetch();
  const choice = (label: string, name: string, options: string[][], also = {}) => ({
    "aria-label": label,
    value: given(name),
    onChange: (event: { target: { value: string } }) => filter({ ...also, [name]: event.target.value }),
    children: options.map(([value, text = value]) => (
      <option key={value} value={value}>
        {text}
      </option>
    )),
  });
  const day = (label: string, name: string) => (
    <Input
      type="date"
      aria-label={label}
      defaultValue={given(name)}
      onChange={(event) => filter({ [name]: event.target.value })}
    />
  );
  const ownQueues = queues.data?.filter(({ name }) => me.is_admin || name in me.roles) ?? [];
  const names = [...new Set([...(metrics.data ?? []), given("metric")])].filter(Boolean);
  return (
    <>
      <Search
        label="Name, id, lr=0.01, owner:name or label:key=value"
        value={given("q")}
        onChange={(q) => filter({ q })}
      />
      <span className="grow" />
      <Button
        aria-pressed={given("owner") === me.name}
        onClick={() => filter({ owner: given("owner") === me.name ? "" : me.name })}
      >
        Only mine
      </Button>
      <Select {...choice("Queue", "queue", [["", "All queues"], ...ownQueues.map(({ name }) => [name])])} />
      {hasKinds && <Select {...choice("Show", "show", SHOWN)} />}
      <Select {...choice("Submitted", "days", DAYS, { from: "", to: "" })} />
      <Select
        {...choice("Metric", "metric", [["", "No metric"], ...names.map((name) => [name])])}
        onFocus={refresh}
        onPointerEnter={refresh}
      />
      {given("days") === "range" && (
        <span className="row days">
          Submitted from {day("First day", "from")} to {day("Last day", "to")}
        </span>
      )}
    </>
  );
}
