import { useMutation } from "@tanstack/react-query";
import { useCallback, useEffect, useEffectEvent, useState } from "react";

import { checksum, useDraft } from "@/drafts";
import { useAddress } from "@/ui/address";

import { EXAMPLES, forCode } from "./examples";
import { hasUsualName, isNvflareJob, jobFilesIn } from "./jobFiles";
import { NO_OVERRIDES } from "./Overrides";
import { fromZip, textOf, textOfFile, type Upload } from "./upload";

const NEW_FILE = "job.yaml";
const NAMES_FILES = /\b(code|inputs|env_file)"?\s*:/;

/** The editor ends every line with a line feed, whatever the file had. */
const asEdited = (text: string) => text.replace(/\r\n?/g, "\n");
const sumOf = (text: string) => checksum(asEdited(text));

const draftOf = (filename: string, source: string) => ({
  filename,
  source,
  /** The checksum of the text as it was opened, before any edit. */
  opened: sumOf(source),
  /** Whether the text is the user's next job: they typed or opened it, and have not yet submitted it. */
  isOwn: false,
  /** The name of the folder or zip that the text belongs with. */
  folder: "",
  /** If the text is not one of that folder's files, the checksum of their paths, since names such as `src` recur. */
  listing: "",
  name: "",
});

const FIRST = { ...NO_OVERRIDES, ...draftOf(NEW_FILE, EXAMPLES.job) };

type Draft = typeof FIRST;

export interface Folder {
  upload: Upload;
  jobFiles: string[];
  /** The job is in the editor, is the whole folder as NVFlare has it, or is one of `jobFiles`, yet to be chosen. */
  job: "editor" | "nvflare" | "unchosen";
}

export type JobFile = ReturnType<typeof useJobFile>;

/** The job file in the editor, the folder that goes with it, and what becomes of one when the other changes. */
export function useJobFile() {
  const [draft, change, current] = useDraft("file", FIRST);
  const [folder, setFolder] = useState<Folder>();
  const [replaced, setReplaced] = useState<Draft>();
  const opening = useMutation({ mutationFn: (work: () => Promise<void>) => work() });

  const show = (filename: string, source: string, more: Partial<Draft> = {}) => {
    const before = current();
    if (![before.opened, sumOf(source)].includes(sumOf(before.source))) setReplaced(before);
    change({ ...draftOf(filename, source), ...more });
    setFolder((chosen) => chosen && { ...chosen, job: "editor" });
  };
  const showExample = (kind: string) => {
    if (Object.hasOwn(EXAMPLES, kind)) show(NEW_FILE, EXAMPLES[kind as "job"]);
  };
  const showFrom = async (upload: Upload, path: string) => {
    const [text, { filename, opened }] = [await textOf(upload, path), current()];
    // The user's edits stay if the editor has this very file.
    if (sumOf(text) !== opened || baseName(path) !== baseName(filename)) show(path, text);
    change({ filename: path, folder: upload.name, listing: "" });
    setFolder((chosen) => chosen && { ...chosen, job: "editor" });
  };

  const take = async (upload: Upload) => {
    const [jobFiles, before] = [await jobFilesIn(upload), current()];
    const isOwn = before.isOwn && !before.folder;
    const isSameFolder = before.folder === upload.name;
    const isOpen = async (path: string) =>
      (isSameFolder && !before.listing && path === before.filename) ||
      (isOwn &&
        baseName(path) === before.filename &&
        sumOf(await textOf(upload, path).catch(() => "")) === before.opened);
    const areOpen = await Promise.all(jobFiles.map(isOpen));
    const open = jobFiles.find((_, at) => areOpen[at]);
    const plain = jobFiles.length === 1 ? jobFiles[0] : jobFiles.find(hasUsualName);
    const paths = [...upload.sizes.keys()].sort();
    const belonging = { folder: upload.name, listing: checksum(paths.join()) };
    const isNvflare = !jobFiles.some(hasUsualName) && (await isNvflareJob(upload));
    const isKept =
      (isOwn && (!jobFiles.length || NAMES_FILES.test(before.source))) ||
      (isSameFolder && before.listing === belonging.listing);

    setFolder({ upload, jobFiles, job: isNvflare ? "nvflare" : "unchosen" });
    if (isNvflare) return;
    if (open) return showFrom(upload, open);
    if (isKept) {
      change(belonging);
      setFolder({ upload, jobFiles, job: "editor" });
    } else if (plain) await showFrom(upload, plain);
    else if (!jobFiles.length) show(NEW_FILE, forCode(paths), belonging);
  };

  // The address names an example only once, so that a reload keeps what was typed since.
  const [given, changeAddress] = useAddress();
  const example = given("example");
  const followAddress = useEffectEvent(() => {
    showExample(example);
    changeAddress({ example: "" }, { replace: true });
  });
  useEffect(() => void (example && followAddress()), [example]);

  return {
    draft,
    change,
    folder,
    isOpening: opening.isPending,
    showExample,
    type: useCallback(
      (source: string) => {
        // The editor also reports a text that it was given.
        if (source !== asEdited(current().source)) change({ source, isOwn: true });
      },
      [change, current],
    ),
    openFolder: (reading: Promise<Upload>) => opening.mutate(async () => take(await reading)),
    openFile: (file: File) =>
      opening.mutate(async () => {
        if (/\.zip$/i.test(file.name)) return take(await fromZip(file));
        show(file.name, await textOfFile(file), { isOwn: true });
      }),
    choose: (path: string) => folder && opening.mutate(() => showFrom(folder.upload, path)),
    leaveOutFolder: () => setFolder(undefined),
    /** Brings back the edited text that another took the place of, if there is one. */
    restore:
      replaced &&
      (() => {
        setReplaced(undefined);
        show(replaced.filename, replaced.source, replaced);
      }),
    onSubmitted: () => change({ ...NO_OVERRIDES, isOwn: false }),
  };
}

const baseName = (path: string) => path.replace(/.*\//, "");
