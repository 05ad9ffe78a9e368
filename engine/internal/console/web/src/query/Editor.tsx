import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { json, jsonParseLinter } from "@codemirror/lang-json";
import {
  bracketMatching,
  ensureSyntaxTree,
  HighlightStyle,
  indentOnInput,
  syntaxHighlighting,
} from "@codemirror/language";
import { linter } from "@codemirror/lint";
import { Annotation, EditorState, StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { Fault } from "../types";
import type { Definition } from "./document";

const look = [
  EditorView.theme({
    "&": { height: "100%", fontSize: "12px" },
    "&.cm-focused": { outline: "2px solid var(--accent)", outlineOffset: "-2px" },
    ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.55" },
    ".cm-content": { caretColor: "var(--text)" },
    ".cm-line": { paddingLeft: "6ch", textIndent: "-5ch" },
    ".cm-gutters": { background: "var(--panel)", color: "var(--muted)", border: "none" },
    ".cm-tooltip": { background: "var(--panel)", borderColor: "var(--line)" },
    ".picked": { background: "color-mix(in srgb, var(--accent) 16%, transparent)" },
    ".failed": { background: "color-mix(in srgb, var(--bad) 18%, transparent)" },
  }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.propertyName, color: "var(--muted)" },
      { tag: [tags.number, tags.bool, tags.null], color: "var(--accent)" },
    ]),
  ),
];

/** Finds the range of text that a path of keys and indexes leads to. */
function locate(state: EditorState, path: Definition["path"]) {
  let at = ensureSyntaxTree(state, state.doc.length, 200)?.topNode.firstChild;
  for (const step of path) {
    at =
      typeof step === "number"
        ? at?.getChildren("Object")[step]
        : at
            ?.getChildren("Property")
            .find(({ firstChild: key }) => key && state.sliceDoc(key.from, key.to) === JSON.stringify(step))?.lastChild;
  }
  return at;
}

const setMarks = StateEffect.define<DecorationSet>();
const marks = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update: (before, { effects, changes }) => effects.find((effect) => effect.is(setMarks))?.value ?? before.map(changes),
  provide: (field) => EditorView.decorations.from(field),
});
const fromOutside = Annotation.define<boolean>();

function newState(doc: string, onEdit: (text: string) => void): EditorState {
  return EditorState.create({
    doc,
    extensions: [
      [lineNumbers(), history(), indentOnInput(), bracketMatching(), json(), linter(jsonParseLinter()), look, marks],
      keymap.of([...defaultKeymap.filter(({ key }) => key !== "Mod-Enter"), ...historyKeymap]),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "The DAG's JSON" }),
      EditorView.updateListener.of(({ docChanged, transactions, state }) => {
        if (docChanged && !transactions.some((t) => t.annotation(fromOutside))) onEdit(state.doc.toString());
      }),
    ],
  });
}

/** Scrolls the editor alone. CodeMirror's own way would also move the page, which on a phone hides the graph. */
function scrollTo(view: EditorView, position: number) {
  view.requestMeasure({
    read: () => view.lineBlockAt(Math.min(position, view.state.doc.length)).top - view.scrollDOM.clientHeight / 3,
    write: (top) => view.scrollDOM.scrollTo({ top }),
  });
}

interface Props {
  /** The stored DAG that the text comes from. Undo never leads to another's. */
  source: string;
  text: string;
  onEdit: (text: string) => void;
  /** The node to mark and scroll to. */
  mark?: Definition;
  failed: boolean;
  /** The last run's error. Each new one is scrolled to. */
  error?: Fault;
}

export function Editor({ source, text, onEdit, mark, failed, error }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const editor = useRef<EditorView>(null);
  const report = useRef(onEdit);
  report.current = onEdit;
  const before = useRef({ source: "", text: "" });
  const startOver = (doc: string) => newState(doc, (now) => report.current(now));

  useLayoutEffect(() => {
    // In a shadow root CodeMirror needs no <style> element, which the page's policy forbids.
    const root = host.current?.attachShadow({ mode: "open" });
    editor.current = new EditorView({ root, parent: root, state: startOver("") });
    return () => editor.current?.destroy();
  }, []);

  // This runs on every render: a pasted request must give way to its DAG even if that is the text from before.
  useLayoutEffect(() => {
    const [view, was] = [editor.current, before.current];
    before.current = { source, text };
    const shown = view?.state.doc.toString();
    if (!view || (shown === text && source === was.source)) return;
    // Only a change of the same DAG's text, such as Revert, can be undone.
    if (source !== was.source || !shown || shown !== was.text) view.setState(startOver(text));
    else view.dispatch({ changes: { from: 0, to: shown.length, insert: text }, annotations: fromOutside.of(true) });
  });

  const marked = () => mark && editor.current && locate(editor.current.state, mark.path);
  const path = mark?.path.join("/");
  useEffect(() => {
    const range = marked();
    const ranges = range ? [Decoration.mark({ class: failed ? "failed" : "picked" }).range(range.from, range.to)] : [];
    editor.current?.dispatch({ effects: setMarks.of(Decoration.set(ranges)) });
  }, [path, failed, text]);
  useEffect(() => {
    const range = marked();
    if (range && editor.current && !editor.current.hasFocus) scrollTo(editor.current, range.from);
  }, [path]);
  useEffect(() => {
    const view = editor.current;
    const place = view && error && (jsonParseLinter()(view)[0] ?? marked());
    if (place) scrollTo(view, place.from);
  }, [error]);

  return <div id="editor" ref={host} />;
}
