import "./States.css";

import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, Inbox, LoaderCircle, type LucideIcon } from "lucide-react";
import { type ReactNode, useState } from "react";

import { ApiError } from "@/api/client";

import { Button } from "./Button";
import { Message } from "./Message";
import { sentence } from "./words";

/** `children` say what to do next. */
export function Empty({
  Icon = Inbox,
  title,
  action,
  children,
}: {
  Icon?: LucideIcon;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}) {
  return (
    <div className="state">
      <Icon />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}

export function Loading() {
  return (
    <div className="state loading" role="status" aria-label="Loading">
      <LoaderCircle className="spin" />
    </div>
  );
}

export function Failed({ error, retry }: { error: unknown; retry?: () => unknown }) {
  return (
    <div role="alert">
      <Empty
        Icon={CircleAlert}
        title="This cannot be shown"
        action={retry && <Button onClick={() => retry()}>Try again</Button>}
      >
        <Message text={sentence(error instanceof Error ? error.message : String(error))} />
      </Empty>
    </div>
  );
}

/** A query's data, or why there is none. While the server is away, the last answer stays. */
export function Loaded<T>({
  query,
  children,
}: {
  query: UseQueryResult<T, unknown>;
  children: (data: T) => ReactNode;
}) {
  // A query with no data forgets its error while it asks again, which would make the error blink.
  const [last, setLast] = useState<unknown>(null);
  const error = query.isPending && query.errorUpdateCount > 0 ? last : query.error;
  if (error !== last) setLast(error);
  const isRefused = error instanceof ApiError && [403, 404].includes(error.status);
  if (query.data !== undefined && !isRefused) return children(query.data);
  return error ? <Failed error={error} retry={query.refetch} /> : <Loading />;
}
