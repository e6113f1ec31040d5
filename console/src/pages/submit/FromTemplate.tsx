import { LayoutTemplate, Play } from "lucide-react";
import { useLocation } from "wouter";

import { api, SHOWS_ERROR } from "@/api/client";
import type { Schemas } from "@/api/types";
import { changedParams, ParamFields } from "@/pages/job/ParamFields";
import YamlView from "@/pages/job/YamlView";
import { useAddress } from "@/ui/address";
import { Button } from "@/ui/Button";
import { Field, Form, Input, Select, type Typed } from "@/ui/Form";
import { Card } from "@/ui/Page";
import { Empty, Loaded } from "@/ui/States";
import { Ago } from "@/ui/Time";

import { QueueChoice } from "./QueueChoice";

export function FromTemplate() {
  const [given, change] = useAddress();
  const templates = api.useQuery("get", "/templates");
  return (
    <Loaded query={templates}>
      {(all) => {
        const chosen = all.find(({ name }) => name === given("name")) ?? all[0];
        return chosen ? (
          <div className="submit from-template">
            <div className="card padded stack">
              <Field label="Template" hint={chosen.description}>
                <Select value={chosen.name} onChange={(event) => change({ name: event.target.value })}>
                  {all.map(({ name }) => (
                    <option key={name}>{name}</option>
                  ))}
                </Select>
              </Field>
              <TemplateForm key={referenceTo(chosen)} template={chosen} />
            </div>
            <Source template={chosen} />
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

type Template = Schemas["TemplateInfo"];

const referenceTo = ({ name, version }: Template) => `${name}@${version}`;

function TemplateForm({ template }: { template: Template }) {
  const [, navigate] = useLocation();
  const submit = api.useMutation("post", "/jobs", {
    ...SHOWS_ERROR,
    onSuccess: ({ job }) => navigate(`/jobs/${job.id}`),
  });
  const send = (typed: Typed) => {
    const overrides = Object.fromEntries(["name", "queue"].filter(typed).map((key) => [key, typed(key)]));
    submit.mutate({
      body: { template: referenceTo(template), overrides, ...changedParams(template.params, typed) },
    });
  };
  return (
    <Form onSubmit={send} error={submit.error}>
      <ParamFields params={template.params} />
      <Field label="The job's name">
        <Input name="name" placeholder="As in the template" />
      </Field>
      <QueueChoice name="queue" unchosen="As in the template" />
      <Button type="submit" tone="primary" Icon={Play} isBusy={submit.isPending}>
        Submit
      </Button>
    </Form>
  );
}

function Source({ template }: { template: Template }) {
  const query = api.useQuery(
    "get",
    "/templates/{name}",
    { params: { path: { name: referenceTo(template) } } },
    { staleTime: Infinity, gcTime: 0 },
  );
  return (
    <Card
      title={`Version ${template.version}`}
      isFlush
      actions={
        <span className="muted">
          Published by {template.owner} <Ago at={template.created_at} />
        </span>
      }
    >
      <Loaded query={query}>{({ source }) => <YamlView label="The template's file" shown={source} />}</Loaded>
    </Card>
  );
}
