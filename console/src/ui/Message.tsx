import { use } from "react";
import { Link, useLocation } from "wouter";

import { MeContext } from "@/api/me";

import { counterpartOf } from "./commands";

const TERM = /`([^`\n]+)`/g;

interface Props {
  text: string;
  /** Those of the form that the message is about, by the names of its fields. */
  labels?: ReadonlyMap<string, string>;
}

/**
 * Words of the server, which puts commands, flags and keys between backticks.
 * Those for which the console has a field, a button or a page are shown as that.
 */
export function Message({ text, labels }: Props) {
  return text.split(TERM).map((part, at) => (at % 2 ? <Term key={at} text={part} labels={labels} /> : part));
}

/** The same for a place that React does not draw, or that takes only text. */
export const inWords = (text: string) =>
  text.replace(TERM, (_, term: string) => counterpartOf(term)?.words ?? `“${term}”`);

function Term({ text, labels }: Props) {
  const me = use(MeContext);
  const [here] = useLocation();
  const label = labels?.get(text.replace(/^--/, "").replaceAll("-", "_"));
  if (label) return <strong>{label}</strong>;
  const counterpart = counterpartOf(text);
  if (!counterpart) return <code>{text}</code>;
  const { words, href, isForAdmins } = counterpart;
  return href && href !== here && me && (me.is_admin || !isForAdmins) ? (
    <Link href={href} title={text}>
      {words}
    </Link>
  ) : (
    <strong title={text}>{words}</strong>
  );
}
