import { useMutation } from "@tanstack/react-query";
import { createQuerySerializer } from "openapi-fetch";

import { http } from "./client";

interface Wanted {
  /** Of a job's log, file or archive, as in `/jobs/ID/archive/outputs`. */
  path: string;
  query?: Record<string, unknown>;
  name: string;
}

/** The browser saves it as it comes, so its size does not matter. */
export const useDownload = () =>
  useMutation({
    async mutationFn({ path, query = {}, name }: Wanted) {
      const body = { path: `/api/v1${path}?${createQuerySerializer()(query)}` };
      const { data } = await http.POST("/downloads", { body });
      Object.assign(document.createElement("a"), { href: data?.path, download: name }).click();
    },
  });

/** No more of it is fetched than that. */
export async function firstBytes(
  stream: ReadableStream<Uint8Array<ArrayBuffer>> | null | undefined,
  most: number,
) {
  const reader = stream?.getReader();
  const pieces = [];
  for (let size = 0; reader && size <= most;) {
    const { value } = await reader.read();
    if (!value) break;
    pieces.push(value);
    size += value.length;
  }
  await reader?.cancel();
  const all = new Blob(pieces);
  return { bytes: new Uint8Array(await all.slice(0, most).arrayBuffer()), isCut: all.size > most };
}
