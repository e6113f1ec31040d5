import { lazy } from "react";

import { api } from "@/api/client";
import { type Job, ofJob } from "@/api/types";
import { useAddress } from "@/ui/address";
import { CopyButton } from "@/ui/Button";
import { Empty, Loaded } from "@/ui/States";
import { Choice } from "@/ui/Tabs";

import { AttemptChoice } from "./Tasks";

const YamlView = lazy(() => import("./YamlView"));

const FORMS = { "": "As submitted", native: "With every default", rendered: "Rendered" };

export function Spec({ job }: { job: Job }) {
  const [given, change] = useAddress();
  const query = api.useQuery("get", "/jobs/{job}/record", ofJob(job.id));
  const form = given("form") as keyof typeof FORMS;
  const attempt = Number(given("attempt"));
  return (
    <Loaded query={query}>
      {({ source, spec, attempts }) => {
        const rendering = attempts.find((each) => each.attempt === (attempt || job.attempt))?.rendering;
        const shown = form === "native" ? spec : form === "rendered" ? rendering : source;
        return (
          <div className="card">
            <header>
              <Choice
                label="Form"
                options={FORMS}
                value={form}
                onChange={(form) => change({ form }, { replace: true })}
              />
              <span className="grow" />
              {form === "rendered" && (
                <AttemptChoice
                  job={job}
                  chosen={attempt}
                  onChange={(chosen) => change({ attempt: String(chosen || "") })}
                />
              )}
              {shown && (
                <CopyButton
                  text={typeof shown === "string" ? shown : JSON.stringify(shown, null, 2)}
                  what={typeof shown === "string" ? "the file" : "it as JSON"}
                />
              )}
            </header>
            {shown ? (
              <YamlView label="The job's spec" shown={shown} />
            ) : (
              <Empty title="Nothing has been rendered">
                Each attempt of a job that has tasks becomes processes or manifests as it starts.
              </Empty>
            )}
          </div>
        );
      }}
    </Loaded>
  );
}
