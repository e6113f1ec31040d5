import { Braces, Pencil, Plus, Trash2 } from "lucide-react";
import { useState } from "react";

import { http } from "@/api/client";
import { useMe } from "@/api/me";
import type { Schemas } from "@/api/types";
import { Action, actions } from "@/ui/Action";
import { Badge } from "@/ui/Badge";
import { Field, Input, Select, type Typed } from "@/ui/Form";
import { NAME } from "@/ui/names";
import { Card } from "@/ui/Page";
import { Empty } from "@/ui/States";
import { Table } from "@/ui/Table";
import { value } from "@/ui/words";

import { boundsInWords, type Project } from "./words";

type Variable = Schemas["VariableInfo"] & { name: string; site: Schemas["ProjectSite"] };
type Access = Variable["access"];

const ACCESS = {
  private: { label: "private", tone: "neutral", means: "never learn of it" },
  peer_readable: { label: "peers read", tone: "info", means: "can read it" },
  peer_writable: { label: "peers write", tone: "warn", means: "can read and set it" },
} as const;

export function Variables({ project }: { project: Project }) {
  const me = useMe();
  const rows = project.sites.flatMap((site) =>
    Object.entries(site.variables).map(([name, variable]) => ({ ...variable, name, site })),
  );
  return (
    <Card title="Variables" isFlush actions={me.is_admin && <SetVariable project={project.name} />}>
      <Table
        label="Variables"
        rows={rows}
        keyOf={({ site, name }) => `${site.name}/${name}`}
        empty={
          <Empty Icon={Braces} title="No variables yet">
            They let one job file fit every site: <code>{"${{ site.data }}"}</code> is the value that each has
            set.
          </Empty>
        }
        columns={[
          { title: "Name", cell: ({ name }) => <strong className="mono">{name}</strong> },
          { title: "Site", cell: ({ site }) => site.name ?? "this site" },
          {
            title: "Value",
            kind: "wide",
            cell: (variable) => (
              <span className="mono" title={value(variable.value)}>
                {value(variable.value)}
              </span>
            ),
          },
          {
            title: "Bounds",
            cell: ({ bounds }) => <span className="muted">{boundsInWords(bounds).slice(0, 60)}</span>,
          },
          {
            title: "Access",
            cell: ({ access }) => <Badge tone={ACCESS[access].tone}>{ACCESS[access].label}</Badge>,
          },
          actions<Variable>((variable) =>
            variable.site.is_here
              ? me.is_admin && (
                  <>
                    <SetVariable project={project.name} variable={variable} />
                    <DeleteVariable project={project.name} name={variable.name} />
                  </>
                )
              : variable.access === "peer_writable" && (
                  <WriteVariable project={project.name} variable={variable} />
                ),
          ),
        ]}
      />
    </Card>
  );
}

/** A value that was not touched keeps its type, which its spelling may not show. */
const valueFrom = (typed: Typed, was?: Variable) =>
  was && typed("value") === value(was.value).replace(/[\r\n]/g, "")
    ? { value: was.value }
    : { text: typed("value") };

function SetVariable({ project, variable }: { project: string; variable?: Variable }) {
  return (
    <Action
      look={variable && "icon"}
      Icon={variable ? Pencil : Plus}
      title={variable ? `Change ${variable.name}` : "New variable"}
      action="Save"
      run={(typed) =>
        http.PUT("/projects/{project}/variables/{name}", {
          params: { path: { project, name: variable?.name ?? typed("name").trim() } },
          body: {
            ...valueFrom(typed, variable),
            access: typed("access") as Access,
            bounds: Object.fromEntries(
              ["min", "max"]
                .filter((end) => typed(end) || variable?.bounds[end] != null)
                .map((end) => [end, typed(end) ? Number(typed(end)) : null]),
            ),
          },
        })
      }
      done={() => "the variable is set"}
    >
      {!variable && (
        <Field label="Name">
          <Input name="name" required {...NAME} />
        </Field>
      )}
      <Field label="Value">
        <Input name="value" required defaultValue={variable && value(variable.value)} />
      </Field>
      <AccessFields variable={variable} />
    </Action>
  );
}

function AccessFields({ variable }: { variable?: Variable }) {
  const [access, setAccess] = useState(variable?.access ?? "private");
  const bound = (end: string) => (
    <Input name={end} type="number" step="any" defaultValue={variable?.bounds[end] as number | undefined} />
  );
  return (
    <>
      <Field label="The other sites">
        <Select name="access" value={access} onChange={(event) => setAccess(event.target.value as Access)}>
          {Object.entries(ACCESS).map(([name, { means }]) => (
            <option key={name} value={name}>
              {means}
            </option>
          ))}
        </Select>
      </Field>
      {(access === "peer_writable" || variable?.bounds.type !== undefined) && (
        <div className="pair">
          <Field label="Least" hint="A number needs both.">
            {bound("min")}
          </Field>
          <Field label="Most" hint="Of text, its length.">
            {bound("max")}
          </Field>
        </div>
      )}
    </>
  );
}

function DeleteVariable({ project, name }: { project: string; name: string }) {
  return (
    <Action
      look="icon"
      Icon={Trash2}
      title={`Delete ${name}`}
      action="Delete"
      isDangerous
      run={() => http.DELETE("/projects/{project}/variables/{name}", { params: { path: { project, name } } })}
      done={() => `deleted ${name}`}
    >
      <p>New jobs can no longer refer to it.</p>
    </Action>
  );
}

function WriteVariable({ project, variable }: { project: string; variable: Variable }) {
  const [{ name }, site] = [variable, variable.site.name ?? ""];
  return (
    <Action
      look="icon"
      Icon={Pencil}
      title={`Set ${name} at ${site}`}
      action="Send"
      run={(typed) =>
        http.PUT("/projects/{project}/sites/{site}/variables/{name}", {
          params: { path: { project, site, name } },
          body: valueFrom(typed, variable),
        })
      }
      done={() => `asked ${site} to set ${name}`}
    >
      <Field label="Value" hint={`It takes: ${boundsInWords(variable.bounds)}.`}>
        <Input name="value" required defaultValue={value(variable.value)} />
      </Field>
    </Action>
  );
}
