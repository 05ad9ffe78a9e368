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
import { Annotation, type EditorState, StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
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

interface Props {
  text: string;
  onEdit: (text: string) => void;
  /** The node to mark and scroll to. */
  mark?: Definition;
  failed: boolean;
}

export function Editor({ text, onEdit, mark, failed }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const report = useRef(onEdit);
  report.current = onEdit;

  useLayoutEffect(() => {
    // In a shadow root CodeMirror needs no <style> element, which the page's policy forbids.
    const root = host.current?.attachShadow({ mode: "open" });
    view.current = new EditorView({
      root,
      parent: root,
      extensions: [
        [lineNumbers(), history(), indentOnInput(), bracketMatching(), json(), linter(jsonParseLinter()), look, marks],
        keymap.of([...defaultKeymap.filter(({ key }) => key !== "Mod-Enter"), ...historyKeymap]),
        EditorView.lineWrapping,
        EditorView.contentAttributes.of({ "aria-label": "The DAG's JSON" }),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          if (docChanged && !transactions.some((t) => t.annotation(fromOutside))) report.current(state.doc.toString());
        }),
      ],
    });
    return () => view.current?.destroy();
  }, []);

  useLayoutEffect(() => {
    const doc = view.current?.state.doc;
    if (doc && doc.toString() !== text) {
      view.current?.dispatch({ changes: { from: 0, to: doc.length, insert: text }, annotations: fromOutside.of(true) });
    }
  }, [text]);

  useEffect(() => {
    if (!view.current) return;
    const range = mark && locate(view.current.state, mark.path);
    const ranges = range ? [Decoration.mark({ class: failed ? "failed" : "picked" }).range(range.from, range.to)] : [];
    const effects: StateEffect<unknown>[] = [setMarks.of(Decoration.set(ranges))];
    if (range && !view.current.hasFocus) effects.push(EditorView.scrollIntoView(range.from, { y: "center" }));
    view.current.dispatch({ effects });
  }, [mark?.path.join("/"), failed, text]);

  return <div id="editor" ref={host} />;
}
