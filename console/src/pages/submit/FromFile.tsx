import { keepPreviousData } from "@tanstack/react-query";
import { FileArchive, Files, FileUp, Play, Undo2 } from "lucide-react";
import { useEffect, useMemo, useState } from "react";

import { api, http } from "@/api/client";
import type { Schemas } from "@/api/types";
import { Button } from "@/ui/Button";
import { Checkbox, Field, Input, Select } from "@/ui/Form";
import { Message } from "@/ui/Message";
import { Notice } from "@/ui/Notice";
import { Card } from "@/ui/Page";
import { Empty } from "@/ui/States";
import { plural, sentence } from "@/ui/words";

import { CodeCard } from "./CodeCard";
import { EXAMPLES } from "./examples";
import { Outcome } from "./Outcome";
import { OverrideFields, overridesIn } from "./Overrides";
import { Picker } from "./Picker";
import { type Problem, SourceEditor } from "./SourceEditor";
import { fromDropped, send, supply } from "./upload";
import { useJobFile } from "./useJobFile";
import { useSubmit } from "./useSubmit";

function problemsIn(findings: Schemas["CheckResult"] | undefined, filename: string): Problem[] {
  return (findings?.problems ?? [])
    .map((message) => {
      const [, line, rest] =
        (message.startsWith(filename) && /^:(\d+)(?::\d+)?: (.*)/.exec(message.slice(filename.length))) || [];
      return rest ? { line: Number(line), message: rest } : { message };
    })
    .sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
}

/** The value once it has stopped changing. */
function useSettled<T>(value: T) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 350);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

export function FromFile() {
  const file = useJobFile();
  const { draft, folder } = file;
  const [{ source, filename }, overrides] = [draft, overridesIn(draft)];
  const [upload, job] = [folder?.upload, folder?.job ?? "editor"];
  const [project, setProject] = useState("");
  const [waits, setWaits] = useState(true);

  const settled = useSettled(draft);
  const check = api.useQuery(
    "post",
    "/checks",
    { body: { source: settled.source, filename: settled.filename, overrides: overridesIn(settled) } },
    { enabled: job === "editor", staleTime: Infinity, gcTime: 0, placeholderData: keepPreviousData },
  );
  const findings = job === "editor" ? check.data : undefined;
  const problems = useMemo(() => problemsIn(findings, settled.filename), [findings, settled.filename]);

  const prepare = async () => {
    if (job === "nvflare" && upload)
      return {
        filename: upload.name,
        code: await send(upload, "", "."),
        overrides: { ...overrides, ...(project && { project, wait_for_reviews: waits }) },
      };
    const { data } = await http.POST("/checks", { body: { source, filename, overrides } });
    if (data?.problems.length) throw new Error(data.problems.join("\n"));
    return { source, filename, overrides, ...(data && (await supply(upload, filename, data))) };
  };
  const submit = useSubmit("file", { onSubmitted: file.onSubmitted });
  const { reset } = submit;
  useEffect(() => reset(), [draft, folder, reset]);

  const named = findings ? [...findings.code, ...findings.inputs, ...findings.env_files] : [];
  const lacking = named.length && !upload ? (findings?.code.length ? "code" : "files") : undefined;
  const warnings = [...(findings?.warnings ?? [])];
  const isCurrent = settled === draft && !check.isPlaceholderData;
  if (upload && findings && isCurrent && !problems.length && !named.length)
    warnings.push(`the file has no \`code\`, so ${upload.name} is not sent; add \`code: .\``);
  return (
    <div
      className="submit"
      onDragOver={(event) => event.dataTransfer.types.includes("Files") && event.preventDefault()}
      onDropCapture={(event) => {
        const [dropped] = event.dataTransfer.files;
        if (!dropped) return;
        event.preventDefault();
        event.stopPropagation();
        const entry = event.dataTransfer.items[0]?.webkitGetAsEntry();
        if (entry?.isDirectory) file.openFolder(fromDropped(entry as FileSystemDirectoryEntry));
        else file.openFile(dropped);
      }}
    >
      <Card
        title={(job !== "editor" && upload?.name) || filename}
        isFlush
        actions={
          <>
            {file.restore && (
              <Button tone="quiet" Icon={Undo2} onClick={file.restore}>
                Restore what you typed
              </Button>
            )}
            <Select aria-label="Example" value="" onChange={(event) => file.showExample(event.target.value)}>
              <option value="" disabled>
                Start from an example
              </option>
              {Object.keys(EXAMPLES).map((kind) => (
                <option key={kind} value={kind}>
                  A {kind}
                </option>
              ))}
            </Select>
            <Picker
              Icon={FileUp}
              label="Open a file"
              onPick={([picked]) => picked && file.openFile(picked)}
            />
          </>
        }
      >
        {job === "editor" ? (
          <SourceEditor text={source} problems={problems} onChange={file.type} />
        ) : job === "nvflare" ? (
          <Empty Icon={FileArchive} title="This is an NVFlare job">
            It is submitted as it is, and needs no job file.
          </Empty>
        ) : (
          <Empty Icon={Files} title="Choose a job file">
            Those that were found are listed under Code.
          </Empty>
        )}
      </Card>
      <div className="stack">
        <CodeCard file={file} lacking={lacking}>
          {job === "nvflare" && (
            <Field label="Project" hint="With one, it runs across that project's sites.">
              <Input value={project} onChange={(event) => setProject(event.target.value.trim())} />
            </Field>
          )}
          {job === "nvflare" && project && (
            <Checkbox
              label="Wait for every linked site's review"
              checked={waits}
              onChange={(event) => setWaits(event.target.checked)}
            />
          )}
        </CodeCard>
        <OverrideFields values={draft} unset="As in the file" onChange={file.change} />
        <Button
          tone="primary"
          Icon={Play}
          isBusy={submit.isPending || file.isOpening}
          disabled={job === "unchosen"}
          onClick={() => submit.mutate({ prepare })}
        >
          Submit
        </Button>
        <Outcome submit={submit} />
        <div className="stack outcome" aria-live="polite">
          {!submit.error && problems.length > 0 && (
            <Notice tone="bad" title={plural(problems.length, "problem")}>
              {problems.map(({ line, message }, at) => (
                <p key={at}>
                  {line && `Line ${line}: `}
                  <Message text={message} />
                </p>
              ))}
            </Notice>
          )}
          {!submit.error && findings && !problems.length && !lacking && (
            <Notice tone="good">The file is valid.</Notice>
          )}
          {warnings.length > 0 && (
            <Notice tone="warn">
              {warnings.map((warning, at) => (
                <p key={at}>
                  <Message text={sentence(warning)} />
                </p>
              ))}
            </Notice>
          )}
        </div>
        <p className="muted">
          Ctrl+Space lists the keys. Files of OpenPAI, DLWorkspace, NVFlare and Fedlearner run too.
        </p>
      </div>
    </div>
  );
}
