import { keepPreviousData } from "@tanstack/react-query";
import { LayoutTemplate, Play } from "lucide-react";
import { useState } from "react";

import { api } from "@/api/client";
import type { Schemas } from "@/api/types";
import { useDraft } from "@/drafts";
import { ParamFields } from "@/pages/job/ParamFields";
import { changedParams, type Edits, type Params } from "@/pages/job/params";
import YamlView from "@/pages/job/YamlView";
import { useAddress } from "@/ui/address";
import { Button } from "@/ui/Button";
import { Field, Form, Select } from "@/ui/Form";
import { Notice } from "@/ui/Notice";
import { Card } from "@/ui/Page";
import { Empty, Loaded } from "@/ui/States";
import { Ago } from "@/ui/Time";

import { Outcome } from "./Outcome";
import { NO_OVERRIDES, OverrideFields, overridesIn } from "./Overrides";
import { useSubmit } from "./useSubmit";

type Template = Schemas["TemplateInfo"];

const UNTOUCHED = {
  ...NO_OVERRIDES,
  edits: {} as Edits,
  /** The version that the user began to fill in. Until they do, the form follows the latest. */
  version: 0,
};

export function FromTemplate() {
  const [given, change] = useAddress();
  const templates = api.useQuery("get", "/templates");
  // A template that is published later must not take the place of the one on the screen.
  const [first, setFirst] = useState<string>();
  if (!first && templates.data?.[0]) setFirst(templates.data[0].name);
  const wanted = given("name") || first;
  return (
    <Loaded query={templates}>
      {(all) => {
        const latest = all.find(({ name }) => name === wanted);
        return all.length ? (
          <div className="submit from-template">
            <div className="card padded">
              <Field label="Template" hint={latest ? latest.description : `There is no template ${wanted}.`}>
                <Select value={latest?.name ?? ""} onChange={(event) => change({ name: event.target.value })}>
                  {!latest && <option value="">Choose one</option>}
                  {all.map(({ name }) => (
                    <option key={name}>{name}</option>
                  ))}
                </Select>
              </Field>
            </div>
            {latest && <TemplateForm key={latest.name} latest={latest} />}
          </div>
        ) : (
          <div className="card">
            <Empty Icon={LayoutTemplate} title="There are no templates yet">
              Publish a job file with <code>rota templates publish</code>, and its params become a form here.
            </Empty>
          </div>
        );
      }}
    </Loaded>
  );
}

const referenceTo = ({ name, version }: Template) => `${name}@${version}`;

/** A param with no default needs a value if it has a type, or if the file refers to it. */
const paramsOf = ({ params, source }: Schemas["TemplateDetails"]): Params =>
  Object.fromEntries(
    Object.entries(params).map(([name, param]) => {
      const isUsed = [...source.matchAll(/params\.([\w-]+)\s*\}\}/g)].some(([, used]) => used === name);
      return [name, { ...param, isRequired: param.default == null && (isUsed || !!param.type) }];
    }),
  );

function TemplateForm({ latest }: { latest: Template }) {
  const [draft, change] = useDraft(`template.${latest.name}`, UNTOUCHED);
  const submit = useSubmit(`template.${latest.name}`, { onSubmitted: () => change(UNTOUCHED) });
  const version = Math.min(draft.version || Infinity, latest.version);
  const query = api.useQuery(
    "get",
    "/templates/{name}",
    { params: { path: { name: referenceTo({ ...latest, version }) } } },
    { staleTime: Infinity, gcTime: 0, placeholderData: keepPreviousData },
  );
  return (
    <Loaded query={query}>
      {(template) => {
        const params = paramsOf(template);
        const edit = (changes: Partial<typeof draft>) => {
          change({ version: draft.version || template.version, ...changes });
          if (submit.isError) submit.reset();
        };
        const send = () => {
          edit({});
          const body = { template: referenceTo(template), overrides: overridesIn(draft) };
          submit.mutate({ prepare: () => ({ ...body, ...changedParams(params, draft.edits) }) });
        };
        const dropped = Object.keys(draft.edits).filter((name) => !Object.hasOwn(latest.params, name));
        return (
          <>
            <div className="card padded">
              <Form onSubmit={send}>
                <div className="outcome" aria-live="polite">
                  {version < latest.version && (
                    <Notice title={`Version ${latest.version} has been published`}>
                      <p>
                        This form still runs version {version}. What you typed carries over
                        {dropped.length > 0 && `, except ${dropped.join(", ")}, which the new one lacks`}.
                      </p>
                      <Button onClick={() => edit({ version: latest.version })}>
                        Use version {latest.version}
                      </Button>
                    </Notice>
                  )}
                </div>
                <ParamFields params={params} edits={draft.edits} onChange={(edits) => edit({ edits })} />
                <OverrideFields values={draft} unset="As in the template" onChange={edit} />
                <Button
                  type="submit"
                  tone="primary"
                  Icon={Play}
                  isBusy={submit.isPending || query.isPlaceholderData}
                >
                  Submit
                </Button>
                <Outcome submit={submit} />
              </Form>
            </div>
            <Source template={template} />
          </>
        );
      }}
    </Loaded>
  );
}

function Source({ template }: { template: Schemas["TemplateDetails"] }) {
  return (
    <div className="source">
      <Card
        title={`Version ${template.version}`}
        isFlush
        actions={
          <span className="muted">
            Published by {template.owner} <Ago at={template.created_at} />
          </span>
        }
      >
        <YamlView label="The template's file" shown={template.source} />
      </Card>
    </div>
  );
}
