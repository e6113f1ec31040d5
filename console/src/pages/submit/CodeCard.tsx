import { FileArchive, FolderUp, X } from "lucide-react";
import type { ReactNode } from "react";

import { IconButton } from "@/ui/Button";
import { Field, Select } from "@/ui/Form";
import { Card } from "@/ui/Page";
import { bytes, plural } from "@/ui/words";

import { Picker } from "./Picker";
import { fromFolder, fromZip, sizeOf } from "./upload";
import type { JobFile } from "./useJobFile";

interface Props {
  file: JobFile;
  /** What the job file names and no folder supplies yet. */
  lacking?: "code" | "files";
  children?: ReactNode;
}

export function CodeCard({ file, lacking, children }: Props) {
  const { folder, draft } = file;
  const isOpen = folder?.job === "editor" && draft.folder === folder.upload.name && !draft.listing;
  return (
    <Card
      title="Code"
      actions={
        folder && (
          <IconButton Icon={X} label={`Leave out ${folder.upload.name}`} onClick={file.leaveOutFolder} />
        )
      }
    >
      <div className="stack">
        {folder ? (
          <p>
            <strong>{folder.upload.name}</strong>
            <br />
            <span className="muted">
              {plural(folder.upload.sizes.size, "file")}, {bytes(sizeOf(folder.upload))}
            </span>
          </p>
        ) : (
          <p className="muted">
            {lacking ? `This job needs its ${lacking}.` : "Optional."} A job file in it is opened here, and
            what its ignore files name is left out.
          </p>
        )}
        {folder && folder.job !== "nvflare" && folder.jobFiles.length > 0 && (
          <Field
            label="Its job file"
            hint={folder.jobFiles.length > 1 && `It has ${plural(folder.jobFiles.length, "job file")}.`}
          >
            <Select value={isOpen ? draft.filename : ""} onChange={({ target }) => file.choose(target.value)}>
              <option value="" disabled>
                Choose one
              </option>
              {folder.jobFiles.map((path) => (
                <option key={path} value={path}>
                  {path}
                </option>
              ))}
            </Select>
          </Field>
        )}
        {children}
        <div className="row">
          <Picker
            Icon={FolderUp}
            label="Choose a folder"
            onPick={(files) => file.openFolder(fromFolder(files))}
            {...{ webkitdirectory: "" }}
          />
          <Picker
            Icon={FileArchive}
            label="Choose a zip"
            accept=".zip"
            onPick={([zip]) => zip && file.openFolder(fromZip(zip))}
          />
        </div>
      </div>
    </Card>
  );
}
