import "./States.css";

import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, Inbox, LoaderCircle, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";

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
  const isRefused = query.error instanceof ApiError && [403, 404].includes(query.error.status);
  if (query.data !== undefined && !isRefused) return children(query.data);
  return query.error ? <Failed error={query.error} retry={query.refetch} /> : <Loading />;
}
