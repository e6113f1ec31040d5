import { MutationCache, QueryCache, QueryClient } from "@tanstack/react-query";
import createClient from "openapi-fetch";
import createHooks from "openapi-react-query";

import { forgetOtherUsers } from "@/drafts";
import { createKeptStore } from "@/store";
import { toast } from "@/ui/Toasts";

import { parseJson } from "./json";
import type { paths } from "./schema";
import type { Schemas } from "./types";

const PREFIX = "/api/v1";

/** Not a cookie, which other ports of this host would get too, and other sites could ride on. */
export const token = createKeptStore("rota.token");

export class ApiError extends Error {
  /** `status` is 0 if the server gave no answer. */
  constructor(
    readonly status: number,
    message: string,
    readonly details: Schemas["ErrorBody"]["details"] = {},
  ) {
    super(message);
  }

  /** Whether the server may have acted: its answer was lost, a proxy answered in its place, or it failed midway. */
  get isOutcomeUnknown() {
    return this.status === 0 || this.status >= 500;
  }
}

const unanswered = (request: Request) =>
  request.signal.aborted ? undefined : new ApiError(0, "the server does not answer");

/** openapi-fetch takes no parser, but it calls `json` on an answer that states its length. */
async function withExactNumbers(request: Request, response: Response) {
  const text = await response.text().catch((error) => Promise.reject(unanswered(request) ?? error));
  const exact = new Response(null, response);
  exact.headers.set("Content-Length", String(text.length));
  return Object.assign(exact, { json: async () => parseJson(text) });
}

/** Requests. One that fails throws an ApiError. */
export const http = createClient<paths>({ baseUrl: PREFIX });

http.use({
  onRequest({ request }) {
    if (token.get()) request.headers.set("Authorization", `Bearer ${token.get()}`);
  },
  async onResponse({ request, response, schemaPath, options }) {
    if (response.ok) return options.parseAs === "json" ? withExactNumbers(request, response) : undefined;
    // A wrong password is a 401 too, so only this route tells that the sign-in has ended.
    const isCurrent = request.headers.get("Authorization") === `Bearer ${token.get()}`;
    if (response.status === 401 && schemaPath === "/me" && isCurrent) token.set(null);
    const body: Partial<Schemas["ErrorBody"]> = await response.json().catch(() => ({}));
    throw new ApiError(
      response.status,
      body.message ?? `the server answered ${response.status}`,
      body.details,
    );
  },
  onError: ({ request }) => unanswered(request),
});

/** The same as hooks. Every query follows the server's changes, unless its `staleTime` says that it is fresh. */
export const api = createHooks(http);

export const queries: QueryClient = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
  queryCache: new QueryCache({
    onSuccess(data, { queryKey: [, path] }) {
      if (path === "/me") forgetOtherUsers((data as Schemas["UserInfo"]).name);
    },
  }),
  mutationCache: new MutationCache({
    onError(error, _variables, _result, mutation) {
      if (!mutation.meta?.showsError) toast(error.message, "bad");
    },
  }),
});

// Another tab can replace the token with another user's, with no sign-out between them.
let cachedFor = token.get();
token.subscribe(() => {
  if (token.get() !== cachedFor) queries.clear();
  cachedFor = token.get();
});

/** For a mutation whose form shows the error itself, in place of a toast. */
export const SHOWS_ERROR = { meta: { showsError: true } };

export const openSocket = (path: string) =>
  new WebSocket(`${location.origin.replace("http", "ws")}${PREFIX}${path}`, [
    "rota",
    `rota.token.${token.get()}`,
  ]);

export const sleep = (milliseconds: number) => new Promise((done) => setTimeout(done, milliseconds));

/** Browsers offer `crypto.randomUUID` only over HTTPS or loopback, so the key is made without it. */
export const newIdempotencyKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
