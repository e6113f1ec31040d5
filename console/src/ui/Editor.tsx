import "./Editor.css";

import { python } from "@codemirror/lang-python";
import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorState, type Extension } from "@codemirror/state";
import { EditorView, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { type RefObject, useEffect, useEffectEvent, useRef } from "react";

import { styleNonce } from "./theme";

const COLOURS = HighlightStyle.define([
  { tag: [tags.definition(tags.propertyName), tags.keyword], color: "var(--accent)" },
  { tag: [tags.string, tags.special(tags.string)], color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--warn)" },
  { tag: tags.function(tags.definition(tags.variableName)), color: "var(--info)" },
  { tag: [tags.comment, tags.separator, tags.meta], color: "var(--muted)" },
]);

interface Props {
  label: string;
  /** It tells the language. */
  filename: string;
  text: string;
  /** With these, it can be edited. They are read once. */
  editing?: Extension;
  viewRef?: RefObject<EditorView | null>;
}

export function Editor({ label, filename, text, editing, viewRef }: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const ownRef = useRef<EditorView>(null);
  const view = viewRef ?? ownRef;
  const create = useEffectEvent(
    () =>
      new EditorView({
        parent: holder.current as HTMLElement,
        doc: text,
        extensions: [
          editing ?? EditorState.readOnly.of(true),
          /\.py$/i.test(filename) ? python() : /\.(ya?ml|json)$/i.test(filename) ? yaml() : [],
          syntaxHighlighting(COLOURS),
          lineNumbers(),
          EditorView.lineWrapping,
          EditorView.cspNonce.of(styleNonce),
          EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
        ],
      }),
  );
  useEffect(() => {
    const made = (view.current = create());
    return () => made.destroy();
  }, [view, label, filename]);
  useEffect(() => {
    const state = view.current?.state;
    if (state && !state.doc.eq(state.toText(text)))
      view.current?.dispatch({ changes: { from: 0, to: state.doc.length, insert: text } });
  }, [view, text]);
  return <div ref={holder} className="editor" />;
}
