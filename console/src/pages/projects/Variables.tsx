import { Braces, Pencil, Plus, Trash2 } from "lucide-react";
import { useState } from "react";

import { http } from "@/api/client";
import { parseJson } from "@/api/json";
import { useMe } from "@/api/me";
import type { Schemas } from "@/api/types";
import { Action, actions } from "@/ui/Action";
import { Badge } from "@/ui/Badge";
import { asPasted, changes, type Filled } from "@/ui/edits";
import { Field, Input, Select, TextArea } from "@/ui/Form";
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
                {value(variable.value).replaceAll("\n", " ↵ ")}
              </span>
            ),
          },
          {
            title: "Bounds",
            cell: ({ bounds }) => (
              <span className="muted clip bounds" title={boundsInWords(bounds)}>
                {boundsInWords(bounds)}
              </span>
            ),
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

/** A whole number is sent exactly, however large. */
const boundFrom = (text: string) =>
  /^-?\d+$/.test(text) ? parseJson(String(BigInt(text))) : text ? Number(text) : null;

const valueFrom = (typed: Filled) => ({ ...changes(typed, { text: asPasted }), keeps_type: true });

function ValueField({ variable, hint }: { variable?: Variable; hint?: string }) {
  return (
    <Field label="Value" hint={hint}>
      <TextArea
        name="text"
        className="input mono fitted"
        rows={1}
        spellCheck={false}
        required={!variable}
        defaultValue={variable && value(variable.value)}
      />
    </Field>
  );
}

function SetVariable({ project, variable }: { project: string; variable?: Variable }) {
  return (
    <Action
      look={variable && "icon"}
      Icon={variable ? Pencil : Plus}
      title={variable ? `Change ${variable.name}` : "New variable"}
      action="Save"
      mode={variable ? "edit" : "create"}
      run={(typed, headers) =>
        http.PUT("/projects/{project}/variables/{name}", {
          params: { path: { project, name: variable?.name ?? typed("name").trim() } },
          headers,
          body: {
            ...valueFrom(typed),
            ...changes(typed, { access: (text) => text as Access }),
            bounds: changes(typed, { min: boundFrom, max: boundFrom }),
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
      <ValueField
        variable={variable}
        hint={typeof variable?.value === "string" ? "It is text, and stays text." : undefined}
      />
      <AccessFields variable={variable} />
    </Action>
  );
}

function AccessFields({ variable }: { variable?: Variable }) {
  const [access, setAccess] = useState(variable?.access ?? "private");
  const bound = (end: string) => (
    <Input name={end} type="number" step="any" defaultValue={variable?.bounds[end]?.toString()} />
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
          <Field label="Most" hint="For text, this limits its length.">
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
      mode="edit"
      run={(typed) =>
        http.PUT("/projects/{project}/sites/{site}/variables/{name}", {
          params: { path: { project, site, name } },
          body: valueFrom(typed),
        })
      }
      done={() => `asked ${site} to set ${name}`}
    >
      <ValueField variable={variable} hint={`It takes ${boundsInWords(variable.bounds)}.`} />
    </Action>
  );
}
