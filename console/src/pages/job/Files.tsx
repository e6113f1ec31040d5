import "./files.css";

import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Download, File, FileQuestion, Folder, FolderOpen, Link2 } from "lucide-react";
import { Fragment, lazy, type ReactNode, Suspense, useEffect, useState } from "react";
import { Link } from "wouter";

import { api, http } from "@/api/client";
import { firstBytes, useDownload } from "@/api/download";
import { hasEnded, type Job, type Schemas } from "@/api/types";
import { useAddress } from "@/ui/address";
import { Button } from "@/ui/Button";
import { Empty, Loaded, Loading } from "@/ui/States";
import { Table } from "@/ui/Table";
import { Choice } from "@/ui/Tabs";
import { bytes, count, plural } from "@/ui/words";

const Editor = lazy(async () => ({ default: (await import("@/ui/Editor")).Editor }));

type Area = "outputs" | "code" | "checkpoints" | "inputs";
type FileInfo = Schemas["ListedFile"];

const MOST_ROWS = 1000;
const MOST_TEXT = 1024 ** 2;
const MOST_IMAGE = 20 * 1024 ** 2;
// Not SVG: opened by itself, its scripts would be the console's own.
const IMAGE = /\.(png|jpe?g|gif|webp)$/i;
const WHERE = {
  outputs: (
    <>
      What tasks write in their copy of the code, or to <code>$ROTA_OUTPUT_DIR</code>, shows here.
    </>
  ),
  checkpoints: (
    <>
      What tasks write to <code>$ROTA_CHECKPOINT_DIR</code> shows here.
    </>
  ),
  code: "Its folder was empty.",
  inputs: "It was given none that you can read.",
};

export const Code = ({ job }: { job: Job }) => <Files job={job.id} area="code" />;

export const Outputs = ({ job }: { job: Job }) =>
  job.kind === "sweep" && !job.reused_from ? <OfBestTrial sweep={job} /> : <OwnOutputs job={job} />;

function OfBestTrial({ sweep }: { sweep: Job }) {
  const { best } = sweep;
  const isOver = hasEnded(sweep.state);
  if (!best)
    return (
      <div className="card">
        <Empty Icon={FolderOpen} title={isOver ? "It has no best trial" : "It has no best trial yet"}>
          A sweep shows the files of the best trial that has ended with a score. Each of{" "}
          <Link href={`/jobs/${sweep.id}`}>its trials</Link> has its own.
        </Empty>
      </div>
    );
  return (
    <>
      <p className="muted">
        These are the files of the best trial{!isOver && " so far"},{" "}
        <Link href={`/jobs/${best.id}`}>{best.name}</Link>.
      </p>
      <Files job={best.id} area="outputs" />
    </>
  );
}

function OwnOutputs({ job }: { job: Job }) {
  const [given, change] = useAddress();
  const area = given("area") === "checkpoints" && job.tasks.length ? "checkpoints" : "outputs";
  const choice = job.tasks.length > 0 && (
    <Choice
      label="Files"
      options={{ outputs: "Outputs", checkpoints: "Checkpoints" }}
      value={area}
      onChange={(area) => change({ area, path: "" })}
    />
  );
  const isGrowing = ["starting", "running", "stopping"].includes(job.state);
  return <Files job={job.id} area={area} isGrowing={isGrowing} actions={choice} />;
}

export function Files({
  job,
  area,
  isGrowing,
  actions,
}: {
  job: string;
  area: Area;
  isGrowing?: boolean;
  actions?: ReactNode;
}) {
  const [given, change] = useAddress();
  const download = useDownload();
  const query = api.useQuery(
    "get",
    "/jobs/{job}/files/{area}",
    { params: { path: { job, area } } },
    { staleTime: area === "code" ? Infinity : 0, refetchInterval: isGrowing && 2000 },
  );
  const path = given("path");
  const names = path.split("/").filter(Boolean);
  const file = query.data?.find((each) => each.path === path);
  const save = () =>
    download.mutate(
      file && file.kind !== "link"
        ? { path: `/jobs/${job}/file/${area}`, query: { path }, name: names.at(-1) ?? "" }
        : {
            path: `/jobs/${job}/archive/${area}`,
            query: { path },
            name: `${job}-${names.at(-1) ?? area}.tar`,
          },
    );
  return (
    <div className="card files">
      <header>
        <nav className="grow" aria-label="Folders">
          {[area, ...names].map((name, depth) => (
            <Fragment key={depth}>
              {depth > 0 && " / "}
              <button className="plain" onClick={() => change({ path: names.slice(0, depth).join("/") })}>
                {name}
              </button>
            </Fragment>
          ))}
        </nav>
        {file && <span className="muted">{bytes(file.size)}</span>}
        {actions}
        <Button Icon={Download} disabled={!query.data?.length} onClick={save}>
          Download
        </Button>
      </header>
      <Loaded query={query}>
        {(files) =>
          file ? (
            <Preview key={`${area}/${path}`} job={job} area={area} file={file} isGrowing={isGrowing} />
          ) : (
            <Listing
              files={files}
              folder={path}
              onOpen={(path) => change({ path })}
              empty={
                <Empty Icon={FolderOpen} title="There are no files here">
                  {WHERE[area]}
                </Empty>
              }
            />
          )
        }
      </Loaded>
    </div>
  );
}

function Listing({
  files,
  folder,
  onOpen,
  empty,
}: {
  files: FileInfo[];
  folder: string;
  onOpen: (path: string) => void;
  empty: ReactNode;
}) {
  const prefix = folder && `${folder}/`;
  const groups = Map.groupBy(
    files.filter(({ path }) => path.startsWith(prefix)),
    ({ path }) => path.slice(prefix.length).split("/", 1)[0] ?? "",
  );
  const rows = [...groups]
    .map(([name, within]) => ({ name, within, isFolder: within[0]?.path !== prefix + name }))
    .sort((a, b) => +b.isFolder - +a.isFolder || a.name.localeCompare(b.name, "en", { numeric: true }));
  return (
    <>
      <Table
        label="Files"
        rows={rows.slice(0, MOST_ROWS)}
        keyOf={(row) => row.name}
        empty={empty}
        columns={[
          {
            title: "Name",
            kind: "wide",
            cell: ({ name, within, isFolder }) => (
              <button className="plain with-icon" onClick={() => onOpen(prefix + name)}>
                {isFolder ? <Folder /> : within[0]?.kind === "link" ? <Link2 /> : <File />} {name}
              </button>
            ),
          },
          rows.some((row) => row.isFolder) && {
            title: "Holds",
            kind: "number",
            cell: (row) => row.isFolder && <span className="muted">{plural(row.within.length, "file")}</span>,
          },
          {
            title: "Size",
            kind: "number",
            cell: (row) => bytes(row.within.reduce((sum, { size }) => sum + size, 0)),
          },
        ]}
      />
      {rows.length > MOST_ROWS && (
        <p className="padded muted">The download has {count(rows.length - MOST_ROWS)} more.</p>
      )}
    </>
  );
}

function Preview({
  job,
  area,
  file,
  isGrowing,
}: {
  job: string;
  area: Area;
  file: FileInfo;
  isGrowing?: boolean;
}) {
  const { path, size, kind } = file;
  const isImage = IMAGE.test(path) && size <= MOST_IMAGE;
  const query = useQuery({
    // A program can keep a file's time too, so the file is read once more when the job has stopped.
    queryKey: ["file", job, area, path, size, file.modified_at, isGrowing],
    // The text that is being read stays, and so does the reader's place in it.
    placeholderData: keepPreviousData,
    staleTime: Infinity,
    gcTime: 0,
    enabled: kind !== "link",
    async queryFn({ signal }) {
      const { data } = await http.GET("/jobs/{job}/file/{area}", {
        params: { path: { job, area }, query: { path } },
        parseAs: "stream",
        signal,
      });
      return firstBytes(data, isImage ? MOST_IMAGE : MOST_TEXT);
    },
  });
  if (kind === "link")
    return (
      <Empty Icon={Link2} title="This is a link">
        The download keeps it as one.
      </Empty>
    );
  return (
    <Loaded query={query}>
      {({ bytes: content, isCut }) =>
        isImage ? (
          <Picture content={content} name={path} />
        ) : content.includes(0) ? (
          <Empty Icon={FileQuestion} title="This file is not text">
            Download it to open it.
          </Empty>
        ) : (
          <Suspense fallback={<Loading />}>
            <Editor label={path} filename={path} text={new TextDecoder().decode(content)} />
            {isCut && (
              <p className="padded muted">This is its first {bytes(MOST_TEXT)}. The download has it all.</p>
            )}
          </Suspense>
        )
      }
    </Loaded>
  );
}

function Picture({ content, name }: { content: Uint8Array<ArrayBuffer>; name: string }) {
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    // Browsers tell the real format of an image by its content, and this type keeps it from being a page.
    const made = URL.createObjectURL(new Blob([content], { type: "image/png" }));
    setUrl(made);
    return () => URL.revokeObjectURL(made);
  }, [content]);
  return <img src={url} alt={name} />;
}
