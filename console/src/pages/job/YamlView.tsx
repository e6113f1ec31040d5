import { parseDocument, visit } from "yaml";

import { Editor } from "@/ui/Editor";

/** A file's text as it is, or any other value as YAML. */
export default function YamlView({ label, shown }: { label: string; shown: unknown }) {
  const text = typeof shown === "string" ? shown : JSON.stringify(shown);
  // A job that came from Python or a command line is stored as one line of JSON.
  const isJson = typeof shown !== "string" || /^\{".*\}$/.test(shown);
  return <Editor label={label} filename="job.yaml" text={isJson ? asYaml(text) : text} />;
}

/** JSON is YAML already, so only its style changes, and each number keeps its digits. */
function asYaml(json: string) {
  const document = parseDocument(json, { intAsBigInt: true });
  if (document.errors.length) return json;
  visit(document, {
    Collection: (_, node) => void (node.flow = !node.items.length),
    Scalar: (_, node) => void (node.type = undefined),
  });
  return document.toString({ lineWidth: 0 });
}
