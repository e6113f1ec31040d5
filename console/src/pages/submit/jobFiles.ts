import { isMap, isScalar, parseDocument } from "yaml";

import { fetchSchema } from "./completion";
import { textOf, type Upload } from "./upload";

const [MOST_READ, LARGEST_JSON] = [300, 256 * 1024];
const NOT_THE_USERS = /(^|\/)(\.|node_modules\/|site-packages\/)/;

/** The keys that say what a job runs. */
const RUNS = /^(command|roles|jobs|object)$/;
/** The keys by which the server knows the files of OpenPAI, DLWorkspace and Fedlearner. */
const TRANSLATED =
  /^(taskRoles|protocolVersion|jobtrainingtype|resourcegpu|jobName|job_definitions|jobDefinitions|group_alias)$/;
/** The keys of other tools whose files have a `command` or `jobs`: Hydra, Kubernetes, W&B and CI systems. */
const OTHER_TOOLS = /^(defaults|hydra|_target_|apiVersion|program|on|trigger|workflows)$/;
const NVFLARE = /deploy_map|resource_spec|min_clients|mandatory_clients/;

export const hasUsualName = (path: string) => /^([^/]+\/)?(job|rota)\.ya?ml$/i.test(path);

const depthOf = (path: string) => path.split("/").length;
const isJson = (path: string) => /\.json$/i.test(path);

/** Finds the job files by what they hold, the likeliest first. Nothing of the upload is sent for this. */
export async function jobFilesIn(upload: Upload) {
  const known = Object.keys((await fetchSchema()).properties ?? {});
  const candidates = [...upload.sizes]
    .filter(([path, size]) => /\.ya?ml$/i.test(path) || (isJson(path) && size <= LARGEST_JSON))
    .map(([path]) => path)
    .filter((path) => !NOT_THE_USERS.test(path))
    .sort(
      (a, b) =>
        +hasUsualName(b) - +hasUsualName(a) ||
        +isJson(a) - +isJson(b) ||
        depthOf(a) - depthOf(b) ||
        a.localeCompare(b),
    );
  const found = [];
  for (const path of candidates.slice(0, MOST_READ)) {
    // The parser keeps what it can of a file with syntax errors.
    const document = parseDocument(await textOf(upload, path).catch(() => ""), { uniqueKeys: false });
    // Fedlearner's console exports its keys under `config`.
    const [keys, exported] = [keysOf(document.contents), keysOf(document.get("config"))];
    if ([...keys, ...exported].some((key) => TRANSLATED.test(key))) found.push(path);
    else if (keys.some((key) => OTHER_TOOLS.test(key))) continue;
    // A file of the usual name counts even if it is broken, so that the user sees what is wrong with it.
    else if (hasUsualName(path) || isNative(keys, known)) found.push(path);
  }
  return found;
}

/** A job file may have a misspelt key, but a program's settings have many that Rota does not know. */
function isNative(keys: string[], known: string[]) {
  const unknown = keys.filter((key) => !known.includes(key)).length;
  return keys.some((key) => RUNS.test(key)) && unknown <= keys.length / 3;
}

function keysOf(node: unknown) {
  if (!isMap(node)) return [];
  // A setting such as `jobs: 4` is a count of workers.
  const pairs = node.items.filter(({ key, value }) => String(key) !== "jobs" || !isScalar(value));
  return pairs.map(({ key }) => String(key));
}

/** Other tools, such as conda, have a meta.yaml too. */
export async function isNvflareJob(upload: Upload) {
  for (const path of upload.sizes.keys())
    if (/^([^/]+\/)?meta\.(json|conf|ya?ml)(\.default)?$/.test(path))
      if (NVFLARE.test(await textOf(upload, path).catch(() => ""))) return true;
  return false;
}
