import { bytes, number } from "@/ui/words";

export const RESOURCES = {
  gpu: { label: "GPUs", format: number },
  cpu: { label: "CPUs", format: number },
  memory: { label: "Memory", format: bytes },
};

export type Resource = keyof typeof RESOURCES;

/** A queue has one colour all over the page. */
export type Colours = (queue: string) => string | undefined;
