import { createContext, use } from "react";

import type { JobSummary, Schemas } from "./types";

type User = Schemas["UserInfo"];
type Role = User["roles"][string][number];

/** What to offer. It mirrors the server's rules, which alone decide. */
export function rightsOf(user: User) {
  const has = (wanted: Role, queue?: string) =>
    user.is_admin ||
    Object.entries(user.roles).some(
      ([name, roles]) => (queue ?? name) === name && (roles.includes(wanted) || roles.includes("admin")),
    );
  return {
    ...user,
    maySubmit: (queue?: string) => has("member", queue),
    mayReview: (queue?: string) => has("reviewer", queue),
    mayManage: (queue?: string) => has("admin", queue),
    mayChange: (job: JobSummary) => job.owner === user.name || has("admin", job.queue),
    mayEnter: (job: JobSummary) => job.owner === user.name || user.is_admin,
  };
}

export type Me = ReturnType<typeof rightsOf>;

export const MeContext = createContext<Me | null>(null);

export const useMe = () => use(MeContext) as Me;
