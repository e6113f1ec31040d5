import { stringify } from "yaml";

import { Editor } from "@/ui/Editor";

/** A file's text as it is, or any other value as YAML. */
export default function YamlView({ label, shown }: { label: string; shown: unknown }) {
  // A job that came from Python or a command line is stored as one line of JSON.
  const value = typeof shown === "string" && /^\{".*\}$/.test(shown) ? parsed(shown) : shown;
  return (
    <Editor
      label={label}
      filename="job.yaml"
      text={typeof value === "string" ? value : stringify(value, { lineWidth: 0 })}
    />
  );
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
