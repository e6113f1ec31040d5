import { unzipSync, Zip, ZipPassThrough } from "fflate";
import ignore, { type Ignore } from "ignore";

import { http } from "@/api/client";
import type { Schemas } from "@/api/types";
import { bytes, count } from "@/ui/words";

const [MOST_FILES, MOST_BYTES, MOST_SOURCE] = [100_000, 2 * 1024 ** 3, 2 * 1024 ** 2];
const NEVER_CODE = /(^|\/)(\.git|__pycache__|__MACOSX|\.DS_Store)(\/|$)/;

/** A folder or zip that the user has chosen. */
export interface Upload {
  name: string;
  sizes: Map<string, number>;
  read: (path: string) => Promise<Uint8Array>;
  /** Every file, also those that its ignore files name, because data and env files usually are among them. */
  all?: Map<string, number>;
  /** If it came as one. */
  zip?: File;
}

export const fromFolder = (chosen: File[]) =>
  fromFiles(
    chosen[0]?.webkitRelativePath.split("/")[0] ?? "",
    new Map(chosen.map((file) => [file.webkitRelativePath.replace(/^[^/]*\//, ""), file])),
  );

export async function fromDropped(top: FileSystemDirectoryEntry) {
  const [files, folders] = [new Map<string, File>(), [top]];
  for (const folder of folders) {
    const reader = folder.createReader();
    const next = () => new Promise<FileSystemEntry[]>((done, fail) => reader.readEntries(done, fail));
    for (let entries; (entries = await next()).length;)
      for (const entry of entries) {
        const path = entry.fullPath.slice(top.fullPath.length + 1);
        if (NEVER_CODE.test(path)) continue;
        if (entry.isDirectory) folders.push(entry as FileSystemDirectoryEntry);
        else
          files.set(path, await new Promise((done, fail) => (entry as FileSystemFileEntry).file(done, fail)));
      }
  }
  return fromFiles(top.name, files);
}

function fromFiles(name: string, files: Map<string, File>) {
  const read = async (path: string) => new Uint8Array(await (files.get(path) as File).arrayBuffer());
  return kept({ name, read, sizes: new Map([...files].map(([path, file]) => [path, file.size])) });
}

export async function fromZip(zip: File): Promise<Upload> {
  if (zip.size > MOST_BYTES)
    throw new Error(`${zip.name} is larger than ${bytes(MOST_BYTES)}; leave data out of it`);
  const data = new Uint8Array(await zip.arrayBuffer());
  const [sizes, names] = [new Map<string, number>(), new Map<string, string>()];
  try {
    unzipSync(data, {
      filter({ name, originalSize }) {
        const path = name.replaceAll("\\", "/").replace(/^\.\//, "");
        if (path && !path.endsWith("/")) sizes.set(path, originalSize);
        names.set(path, name);
        return false;
      },
    });
  } catch {
    throw new Error(`${zip.name} is not a zip, or is damaged; zip the folder again`);
  }
  const read = async (path: string) =>
    Object.values(unzipSync(data, { filter: ({ name }) => name === names.get(path) }))[0] as Uint8Array;
  return kept({ name: zip.name, sizes, read, zip });
}

/** Without what its ignore files name, so that this never leaves the machine. */
async function kept(upload: Upload): Promise<Upload> {
  const paths = [...upload.sizes.keys()].filter((path) => !NEVER_CODE.test(path));
  const layers: [string, Ignore][] = [];
  // Any .rotaignore goes over any .gitignore, and then the deeper file wins.
  for (const name of [".rotaignore", ".gitignore"])
    for (const path of paths
      .filter((path) => `/${path}`.endsWith(`/${name}`))
      .sort((a, b) => b.length - a.length))
      layers.push([
        path.slice(0, -name.length),
        ignore({ ignoreCase: false, allowRelativePaths: true }).add(await textOf(upload, path)),
      ]);
  const isNamed = (path: string) => {
    const verdicts = layers
      .filter(([folder]) => path.startsWith(folder) && path !== folder)
      .map(([folder, rules]) => rules.test(path.slice(folder.length)));
    return verdicts.find(({ ignored, unignored }) => ignored || unignored)?.ignored;
  };
  const isIgnored = (path: string) =>
    [...path.matchAll(/\/|$/g)].some(({ index }) => isNamed(path.slice(0, index + 1)));
  const sizes = new Map(
    paths.filter((path) => !isIgnored(path)).map((path) => [path, upload.sizes.get(path) ?? 0]),
  );
  if (sizes.size > MOST_FILES || sizeOf({ sizes }) > MOST_BYTES)
    throw new Error(
      `${upload.name} holds more than ${count(MOST_FILES)} files or ${bytes(MOST_BYTES)}; list data in .rotaignore`,
    );
  return { ...upload, sizes, all: upload.sizes };
}

export const sizeOf = ({ sizes }: Pick<Upload, "sizes">) =>
  [...sizes.values()].reduce((sum, size) => sum + size, 0);

export const textOf = (upload: Upload, path: string) =>
  decoded(path, upload.sizes.get(path) ?? 0, () => upload.read(path));

export const textOfFile = (file: File) => decoded(file.name, file.size, () => file.arrayBuffer());

async function decoded(name: string, size: number, read: () => Promise<AllowSharedBufferSource>) {
  if (size > MOST_SOURCE) throw new Error(`${name} is larger than the limit of ${bytes(MOST_SOURCE)}`);
  const data = await read();
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(data);
  } catch {
    throw new Error(`${name} is not UTF-8 text; save the file as UTF-8`);
  }
}

/** Where `written`, a path in the job file at `filename`, lies in the upload. The whole of it is "". */
function pathOf(upload: Upload, filename: string, key: string, written: string) {
  if (/^([/~]|[A-Za-z]:[/\\])/.test(written))
    throw new Error(
      `a browser cannot read \`${key}: ${written}\`; write a path in ${upload.name}, or submit with \`rota run\``,
    );
  const parts = filename.split("/").slice(0, -1);
  for (const part of written.split(/[/\\]/)) {
    if (part === ".." && !parts.pop())
      throw new Error(`\`${key}: ${written}\` lies outside ${upload.name}; choose the folder above it`);
    if (!["", ".", ".."].includes(part)) parts.push(part);
  }
  // A job file that stood beside the folder or zip calls it by its name.
  return !upload.sizes.has(filename) && parts.join("/") === upload.name ? "" : parts.join("/");
}

const isWithin = (path: string, folder: string) => !folder || `${path}/`.startsWith(`${folder}/`);

/** Sends the code, inputs and env files that the job file at `filename` names, and returns them for its request. */
export async function supply(upload: Upload | undefined, filename: string, found: Schemas["CheckResult"]) {
  const body = {
    codes: {} as Record<string, string>,
    inputs: {} as Record<string, Schemas["StoredInput"]>,
    env_files: {} as Record<string, string>,
  };
  if (!upload) {
    const named = { code: found.code, inputs: found.inputs, env_file: found.env_files };
    for (const [key, [first]] of Object.entries(named))
      if (first !== undefined)
        throw new Error(`it has \`${key}: ${first}\`, so choose the folder or zip that holds that`);
    return body;
  }
  const all = upload.all ?? upload.sizes;
  const envFiles = new Map(found.env_files.map((each) => [each, pathOf(upload, filename, "env_file", each)]));
  const inputs = new Map(found.inputs.map((each) => [each, pathOf(upload, filename, "inputs", each)]));
  for (const [written, path] of envFiles) {
    if (!all.has(path)) throw new Error(`${upload.name} has no file ${path}; correct \`env_file\``);
    body.env_files[written] = await textOf({ ...upload, sizes: all }, path);
  }
  const secret = [...envFiles.values()];
  for (const [written, path] of inputs) {
    const paths = [...all.keys()].filter((each) => isWithin(each, path) && !secret.includes(each));
    if (!paths.length) throw new Error(`${upload.name} has no files at ${written}; correct \`inputs\``);
    const size = paths.reduce((sum, each) => sum + (all.get(each) ?? 0), 0);
    if (paths.length > MOST_FILES || size > MOST_BYTES)
      throw new Error(`the input ${written} is too large for a browser; submit with \`rota run\``);
    const folder = all.has(path) ? path.replace(/[^/]*$/, "") : path && `${path}/`;
    const tree = await store(await zipped(upload, folder, paths), true);
    body.inputs[written] = all.has(path) ? { tree, file: path.slice(folder.length) } : { tree };
  }
  for (const code of found.code)
    body.codes[code] = await send(upload, filename, code, [...secret, ...inputs.values()]);
  return body;
}

/** Sends what `code` stands for in the job file at `filename`, less `leftOut`, and returns its digest. */
export async function send(upload: Upload, filename: string, code: string, leftOut: string[] = []) {
  const path = pathOf(upload, filename, "code", code);
  const inside = leftOut.filter((each) => each !== path && isWithin(each, path));
  const given = path
    ? upload.sizes.has(path) && new Blob([(await upload.read(path)) as BlobPart])
    : !inside.length && upload.zip;
  if (given) return store(given, false);
  const paths = [...upload.sizes.keys()].filter(
    (each) => isWithin(each, path) && !inside.some((other) => isWithin(each, other)),
  );
  if (!paths.length)
    throw new Error(
      `${upload.name} has no files ${path ? `in ${path}/` : "to send"}; correct \`code\`, or choose another folder`,
    );
  return store(await zipped(upload, path && `${path}/`, paths), true);
}

async function store(zip: Blob, filtered: boolean) {
  const { data } = await http.POST("/code", {
    params: { query: { filtered } },
    headers: { "Content-Type": "application/zip" },
    body: "",
    bodySerializer: () => zip,
  });
  return data?.digest ?? "";
}

async function zipped(upload: Upload, folder: string, paths: string[]) {
  const pieces: Blob[] = [];
  const zip = new Zip((error, piece) => {
    if (error) throw error;
    pieces.push(new Blob([piece as BlobPart]));
  });
  for (const path of paths) {
    const content = await upload.read(path);
    // A browser is not told which files may be run, so scripts and programs are told by how they begin.
    const mode = /^(#!|\x7fELF)/.test(String.fromCharCode(...content.subarray(0, 4))) ? 0o100755 : 0o100644;
    const entry = Object.assign(new ZipPassThrough(path.slice(folder.length)), { os: 3, attrs: mode << 16 });
    zip.add(entry);
    entry.push(content, true);
  }
  zip.end();
  return new Blob(pieces);
}
