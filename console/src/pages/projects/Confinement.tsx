import { Pencil } from "lucide-react";

import { http } from "@/api/client";
import { useMe } from "@/api/me";
import type { Schemas } from "@/api/types";
import { Action } from "@/ui/Action";
import { changes, type Filled, listChanges } from "@/ui/edits";
import { Checkbox, Field, TextArea } from "@/ui/Form";
import { Card, Facts } from "@/ui/Page";

import { ofProject, type Project } from "./words";

const pathsIn = (text: string) => text.split("\n").flatMap((line) => line.trim() || []);
const lines = (paths: string[]) =>
  paths.length > 0 &&
  paths.map((path) => (
    <div key={path} className="mono">
      {path}
    </div>
  ));

function settingsFrom(typed: Filled): Schemas["Settings"] {
  const changesIn = (...names: string[]) =>
    listChanges(typed, (fields) => names.flatMap((name) => pathsIn(fields(name))));
  const [read, write] = [changesIn("read"), changesIn("write")];
  return {
    ...changes(typed, { network: Boolean, unconfined: Boolean }),
    add_read: read.add,
    add_write: write.add,
    remove_paths: changesIn("read", "write").remove,
  };
}

/** What another site's job reaches, besides programs and its own folders. */
export function Reach({
  read,
  write,
  network,
  isConfined,
}: Omit<Project["grants"], "unconfined"> & { isConfined: boolean }) {
  if (!isConfined) return <p>Not confined: all that a job of this site's own could reach.</p>;
  return (
    <Facts
      of={{
        Always: "Programs, and the job's own folders",
        Reads: lines(read.filter((path) => !write.includes(path))),
        "Reads and writes": lines(write),
        Network: network ? "All of it" : "Only the job's own tasks and the tunnel",
      }}
    />
  );
}

export function Confinement({ project }: { project: Project }) {
  const me = useMe();
  const { grants, bound_paths } = project;
  const change = (
    <Action
      label="Grant"
      Icon={Pencil}
      title="Change what other sites' jobs reach"
      action="Save"
      mode="edit"
      run={(typed, headers) =>
        http.PATCH("/projects/{project}", { ...ofProject(project), headers, body: settingsFrom(typed) })
      }
      done={() => "it holds for every attempt that starts from now on"}
    >
      <Field label="Paths to read" hint="One on each line. Those in the project's variables need no grant.">
        <TextArea name="read" defaultValue={grants.read.join("\n")} spellCheck={false} />
      </Field>
      <Field label="Paths to write">
        <TextArea name="write" defaultValue={grants.write.join("\n")} spellCheck={false} />
      </Field>
      <Checkbox
        name="network"
        label="The network, and so a way to send data out"
        defaultChecked={grants.network}
      />
      <Checkbox name="unconfined" label="Do not confine them at all" defaultChecked={grants.unconfined} />
    </Action>
  );
  return (
    <Card title="What other sites' jobs reach" actions={me.is_admin && change}>
      <Reach
        {...grants}
        read={[...new Set([...bound_paths, ...grants.read])]}
        isConfined={!grants.unconfined}
      />
    </Card>
  );
}
