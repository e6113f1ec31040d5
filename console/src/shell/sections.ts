import { ClipboardCheck, List, Network, Server, Settings, SlidersHorizontal, Workflow } from "lucide-react";
import type { LucideIcon } from "lucide-react";
import { type ComponentType, lazy } from "react";

import { api } from "@/api/client";
import { useMe } from "@/api/me";
import Jobs from "@/pages/jobs/Jobs";

interface Section {
  /** It also gets every address below this one. */
  path: string;
  Page: ComponentType;
  /** With these, it is in the navigation. */
  label?: string;
  Icon?: LucideIcon;
  count?: number;
}

// The list and the page of a job come with the first script, since most visits begin at them.
const Submit = lazy(() => import("@/pages/submit/Submit"));
const Compare = lazy(() => import("@/pages/compare/Compare"));
const Sweeps = lazy(() => import("@/pages/sweeps/Sweeps"));
const Workflows = lazy(() => import("@/pages/workflows/Workflows"));
const Cluster = lazy(() => import("@/pages/cluster/Cluster"));
const Reviews = lazy(() => import("@/pages/reviews/Reviews"));
const Projects = lazy(() => import("@/pages/projects/Projects"));
const SettingsPage = lazy(() => import("@/pages/settings/Settings"));

/** Those that the user may use. */
export function useSections(): Section[] {
  const me = useMe();
  const reviews = api.useQuery(
    "get",
    "/reviews",
    { params: { query: { limit: 1 } } },
    { enabled: me.mayReview() },
  );
  const projects = api.useQuery("get", "/projects", {}, { enabled: !me.is_admin });
  const hasProjects = me.is_admin || !!projects.data?.length;
  return [
    { path: "/jobs", Page: Jobs, label: "Jobs", Icon: List },
    me.maySubmit() && { path: "/submit", Page: Submit },
    { path: "/compare", Page: Compare },
    { path: "/sweeps", Page: Sweeps, label: "Sweeps", Icon: SlidersHorizontal },
    { path: "/workflows", Page: Workflows, label: "Workflows", Icon: Workflow },
    { path: "/cluster", Page: Cluster, label: "Cluster", Icon: Server },
    me.mayReview() && {
      path: "/reviews",
      Page: Reviews,
      label: "Reviews",
      Icon: ClipboardCheck,
      count: reviews.data?.total ?? undefined,
    },
    { path: "/projects", Page: Projects, ...(hasProjects && { label: "Projects", Icon: Network }) },
    { path: "/settings", Page: SettingsPage, label: "Settings", Icon: Settings },
  ].filter((section) => section !== false);
}
