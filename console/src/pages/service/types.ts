import type { Schemas } from "@/api/types";

export type Service = Schemas["ServiceDetails"];
export type Version = Schemas["ServiceVersion"];

export const versionOf = (service: Service, id: string | null) =>
  service.versions.find((each) => each.id === id);
