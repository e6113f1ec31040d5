import { keepPreviousData, useMutation } from "@tanstack/react-query";
import { FileArchive, FileUp, FolderUp, Play, X } from "lucide-react";
import { useEffect, useMemo, useState } from "react";
import { useLocation } from "wouter";

import { api, http, SHOWS_ERROR } from "@/api/client";
import type { Schemas } from "@/api/types";
import { useAddress } from "@/ui/address";
import { Button, IconButton } from "@/ui/Button";
import { Checkbox, Field, Input, Select } from "@/ui/Form";
import { Message } from "@/ui/Message";
import { Notice } from "@/ui/Notice";
import { Card } from "@/ui/Page";
import { Empty } from "@/ui/States";
import { bytes, plural, sentence } from "@/ui/words";

import { EXAMPLES, forCode } from "./examples";
import { Picker } from "./Picker";
import { QueueChoice } from "./QueueChoice";
import { type Problem, SourceEditor } from "./SourceEditor";
import {
  fromDropped,
  fromFolder,
  fromZip,
  isJobFile,
  isNvflareJob,
  jobFilesIn,
  send,
  sizeOf,
  supply,
  textOf,
  textOfFile,
  type Upload,
} from "./upload";

const DRAFT = "rota.draft";
const NEW_FILE = "job.yaml";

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
  const [given] = useAddress();
  const [, navigate] = useLocation();
  const [source, setSource] = useState(
    () => EXAMPLES[given("example") as "job"] ?? sessionStorage.getItem(DRAFT) ?? EXAMPLES.job,
  );
  const [filename, setFilename] = useState(NEW_FILE);
  const [upload, setUpload] = useState<Upload>();
  const [isNvflare, setNvflare] = useState(false);
  const [project, setProject] = useState("");
  const [waits, setWaits] = useState(true);
  const [queue, setQueue] = useState("");
  const overrides = queue ? { queue } : {};
  const settled = useSettled(source);
  useEffect(() => sessionStorage.setItem(DRAFT, settled), [settled]);

  const check = api.useQuery(
    "post",
    "/checks",
    { body: { source: settled, filename, overrides } },
    { enabled: !isNvflare, staleTime: Infinity, gcTime: 0, placeholderData: keepPreviousData },
  );
  const findings = isNvflare ? undefined : check.data;
  const problems = useMemo(() => problemsIn(findings, filename), [findings, filename]);

  const submit = useMutation({
    ...SHOWS_ERROR,
    async mutationFn() {
      if (isNvflare && upload) {
        const body = {
          filename: upload.name,
          code: await send(upload, "", "."),
          overrides: { ...overrides, ...(project && { project, wait_for_reviews: waits }) },
        };
        return http.POST("/jobs", { body });
      }
      const { data } = await http.POST("/checks", { body: { source, filename, overrides } });
      if (data?.problems.length) throw new Error(data.problems.join("\n"));
      const supplied = data && (await supply(upload, filename, data));
      return http.POST("/jobs", { body: { source, filename, overrides, ...supplied } });
    },
    onSuccess: ({ data }) => navigate(`/jobs/${data?.job.id}`),
  });
  const { reset } = submit;
  useEffect(() => reset(), [source, upload, queue, reset]);

  const opening = useMutation({ mutationFn: (work: () => Promise<void>) => work() });
  const show = (name: string, text: string) => {
    setNvflare(false);
    setFilename(name);
    setSource(text);
  };
  const take = (reading: Promise<Upload>) =>
    opening.mutate(async () => {
      const chosen = await reading;
      const [first] = jobFilesIn(chosen);
      setUpload(chosen);
      setNvflare(false);
      if (first && isJobFile(first)) show(first, await textOf(chosen, first));
      else if (isNvflareJob(chosen)) setNvflare(true);
      else if (source === EXAMPLES.job)
        show(
          NEW_FILE,
          forCode([...chosen.sizes.keys()].find((path) => /^(train|main|run)\w*\.py$/.test(path))),
        );
    });
  const open = (file: File) =>
    /\.zip$/i.test(file.name)
      ? take(fromZip(file))
      : opening.mutate(async () => show(file.name, await textOfFile(file)));
  const drop = () => {
    setUpload(undefined);
    setNvflare(false);
  };

  const jobFiles = upload ? jobFilesIn(upload) : [];
  const named = findings ? [...findings.code, ...findings.inputs, ...findings.env_files] : [];
  const codeLacks = named.length > 0 && !upload;
  const warnings = [...(findings?.warnings ?? [])];
  if (upload && findings && !problems.length && !named.length)
    warnings.push(`the file has no \`code\`, so ${upload.name} is not sent; add \`code: .\``);
  return (
    <div
      className="submit"
      onDragOver={(event) => event.dataTransfer.types.includes("Files") && event.preventDefault()}
      onDropCapture={(event) => {
        const [file] = event.dataTransfer.files;
        if (!file) return;
        event.preventDefault();
        event.stopPropagation();
        const entry = event.dataTransfer.items[0]?.webkitGetAsEntry();
        if (entry?.isDirectory) take(fromDropped(entry as FileSystemDirectoryEntry));
        else open(file);
      }}
    >
      <Card
        title={(isNvflare && upload?.name) || filename}
        isFlush
        actions={
          <>
            <Select
              aria-label="Example"
              value=""
              onChange={(event) => show(NEW_FILE, EXAMPLES[event.target.value as "job"])}
            >
              <option value="" disabled>
                Start from an example
              </option>
              {Object.keys(EXAMPLES).map((kind) => (
                <option key={kind} value={kind}>
                  A {kind}
                </option>
              ))}
            </Select>
            <Picker Icon={FileUp} label="Open a file" onPick={([file]) => file && open(file)} />
          </>
        }
      >
        {isNvflare ? (
          <Empty Icon={FileArchive} title="This is an NVFlare job">
            It is submitted as it is, and needs no job file.
          </Empty>
        ) : (
          <SourceEditor text={source} problems={problems} onChange={setSource} />
        )}
      </Card>
      <div className="stack">
        <Card
          title="Code"
          actions={upload && <IconButton Icon={X} label={`Leave out ${upload.name}`} onClick={drop} />}
        >
          <div className="stack">
            {upload ? (
              <p>
                <strong>{upload.name}</strong>
                <br />
                <span className="muted">
                  {plural(upload.sizes.size, "file")}, {bytes(sizeOf(upload))}
                </span>
              </p>
            ) : (
              <p className="muted">
                {codeLacks ? `This job needs its ${findings?.code.length ? "code" : "files"}.` : "Optional."}{" "}
                A job file in it is opened here, and what its ignore files name is left out.
              </p>
            )}
            {upload && !isNvflare && jobFiles.length > 0 && (
              <Field label="Its job file">
                <Select
                  value={jobFiles.includes(filename) ? filename : ""}
                  onChange={({ target: { value } }) =>
                    opening.mutate(async () => show(value, await textOf(upload, value)))
                  }
                >
                  <option value="" disabled>
                    Choose one
                  </option>
                  {jobFiles.slice(0, 200).map((path) => (
                    <option key={path}>{path}</option>
                  ))}
                </Select>
              </Field>
            )}
            {isNvflare && (
              <Field label="Project" hint="With one, it runs across that project's sites.">
                <Input value={project} onChange={(event) => setProject(event.target.value.trim())} />
              </Field>
            )}
            {isNvflare && project && (
              <Checkbox
                label="Wait for every linked site's review"
                checked={waits}
                onChange={(event) => setWaits(event.target.checked)}
              />
            )}
            <div className="row">
              <Picker
                Icon={FolderUp}
                label="Choose a folder"
                onPick={(files) => take(fromFolder(files))}
                {...{ webkitdirectory: "" }}
              />
              <Picker
                Icon={FileArchive}
                label="Choose a zip"
                accept=".zip"
                onPick={([file]) => file && take(fromZip(file))}
              />
            </div>
          </div>
        </Card>
        <QueueChoice
          unchosen="As in the file"
          value={queue}
          onChange={(event) => setQueue(event.target.value)}
        />
        <Button
          tone="primary"
          Icon={Play}
          isBusy={submit.isPending || opening.isPending}
          onClick={() => submit.mutate()}
        >
          Submit
        </Button>
        <div className="stack" aria-live="polite">
          {submit.error ? (
            <Notice tone="bad" title="It was not submitted">
              <p>
                <Message text={sentence(submit.error.message)} />
              </p>
            </Notice>
          ) : problems.length > 0 ? (
            <Notice tone="bad" title={plural(problems.length, "problem")}>
              {problems.map(({ line, message }, at) => (
                <p key={at}>
                  {line && `Line ${line}: `}
                  <Message text={message} />
                </p>
              ))}
            </Notice>
          ) : (
            findings && !codeLacks && <Notice tone="good">The file is valid.</Notice>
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
