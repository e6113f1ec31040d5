import { acceptCompletion, autocompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { StateEffect, StateField, type Text } from "@codemirror/state";
import { Decoration, EditorView, keymap, WidgetType } from "@codemirror/view";
import { useEffect, useMemo, useRef } from "react";

import { Editor } from "@/ui/Editor";
import { inWords } from "@/ui/Message";

import { complete, fetchSchema } from "./completion";

export interface Problem {
  line?: number;
  message: string;
}

class Complaint extends WidgetType {
  constructor(private message: string) {
    super();
  }

  toDOM = () =>
    Object.assign(document.createElement("div"), {
      className: "cm-complaint",
      textContent: inWords(this.message),
    });
}

function decorations(problems: Problem[], text: Text) {
  const ranges = problems.flatMap(({ line, message }) => {
    if (!line) return [];
    const { from, to, text: written } = text.line(Math.min(line, text.lines));
    const complaint = Decoration.widget({ widget: new Complaint(message), block: true, side: 1 }).range(to);
    return written.trim()
      ? [Decoration.mark({ class: "cm-problem" }).range(from + written.search(/\S/), to), complaint]
      : [complaint];
  });
  return Decoration.set(ranges, true);
}

const setProblems = StateEffect.define<Problem[]>();
const problemMarks = StateField.define({
  create: () => Decoration.none,
  update(marks, change) {
    const told = change.effects.find((effect) => effect.is(setProblems));
    return told ? decorations(told.value, change.newDoc) : marks.map(change.changes);
  },
  provide: (field) => EditorView.decorations.from(field),
});

/** Left to itself, Chromium types over a selection with an inline style, which the policy refuses. */
const typingOver = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = getSelection() as Selection;
    if (inputType !== "insertText" || !data || isCollapsed || !anchorNode || !focusNode) return false;
    // The editor hears of a new selection a moment after the browser has made it.
    if (view.state.selection.main.empty)
      view.dispatch({
        selection: {
          anchor: view.posAtDOM(anchorNode, anchorOffset),
          head: view.posAtDOM(focusNode, focusOffset),
        },
      });
    view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    return true;
  },
});

interface Props {
  text: string;
  problems: Problem[];
  /** It must stay the same function. */
  onChange: (text: string) => void;
}

export function SourceEditor({ text, problems, onChange }: Props) {
  const view = useRef<EditorView>(null);
  const editing = useMemo(
    () => [
      history(),
      autocompletion({
        icons: false,
        override: [async (context) => complete(await fetchSchema().catch(() => ({})), context)],
      }),
      // With no completion open, Tab moves on, as it does everywhere else.
      keymap.of([{ key: "Tab", run: acceptCompletion }, ...defaultKeymap, ...historyKeymap]),
      problemMarks,
      typingOver,
      EditorView.updateListener.of((update) => update.docChanged && onChange(update.state.doc.toString())),
    ],
    [onChange],
  );
  useEffect(() => view.current?.dispatch({ effects: setProblems.of(problems) }), [problems]);
  return <Editor label="Job file" filename="job.yaml" text={text} editing={editing} viewRef={view} />;
}
