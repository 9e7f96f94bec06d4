// An editor of YAML text. Tab is not bound, so that it moves the focus as it does elsewhere.
import { type Diagnostic, lintGutter, setDiagnostics } from "@codemirror/lint";
import { Annotation, Compartment, EditorState, type Text, Transaction } from "@codemirror/state";
import { EditorView, type ViewUpdate } from "@codemirror/view";
import { basicSetup } from "codemirror";
import { type ReactNode, useEffectEvent, useLayoutEffect, useRef } from "react";
import { createView, labelled } from "./view";

const MAX_MARKS = 200;
const FROM_PROPS = Annotation.define<true>();
const SETTINGS = new Compartment();

export interface Mark {
  /** The first line is 1. */
  line: number;
  message: string;
}

interface Props {
  text: string;
  /** Without it, the text can only be read. */
  onChange?: (text: string) => void;
  label: string;
  marks?: Mark[];
}

function diagnosticOf({ line, message }: Mark, doc: Text): Diagnostic {
  const { from, to, text } = doc.line(Math.min(Math.max(Math.trunc(line) || 1, 1), doc.lines));
  const indentation = text.length - text.trimStart().length;
  return { from: from + indentation, to, severity: "error", message };
}

/**
 * Replaces a selection with typed text. Chromium would keep the colour of the old text in a `style` attribute, which
 * the Content-Security-Policy forbids.
 */
function typeOverSelection(event: InputEvent, view: EditorView): boolean {
  // Only Chromium's shadow roots have a selection.
  const root: DocumentOrShadowRoot & Partial<Pick<Document, "getSelection">> = view.root;
  const selection = root.getSelection?.();
  if (event.inputType !== "insertText" || selection?.type !== "Range" || view.state.readOnly) {
    return false;
  }
  // The editor may not have heard of the browser's selection yet. Only its own reaches lines that are not rendered.
  if (view.state.selection.main.empty) {
    const range = selection.getRangeAt(0);
    const anchor = view.posAtDOM(range.startContainer, range.startOffset);
    view.dispatch({ selection: { anchor, head: view.posAtDOM(range.endContainer, range.endOffset) } });
  }
  view.dispatch(view.state.replaceSelection(event.data ?? ""), { userEvent: "input.type", scrollIntoView: true });
  return true;
}

export default function YamlEditor({ text, onChange, label, marks }: Props): ReactNode {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const isReadOnly = onChange === undefined;

  const report = useEffectEvent((update: ViewUpdate): void => {
    if (update.transactions.some((change) => change.docChanged && !change.annotation(FROM_PROPS))) {
      onChange?.(update.state.doc.toString());
    }
  });

  useLayoutEffect(() => {
    if (!host.current) return;
    const listener = EditorView.updateListener.of((update) => report(update));
    const typing = EditorView.domEventHandlers({ beforeinput: typeOverSelection });
    const created = createView(host.current, "", [basicSetup, typing, lintGutter(), SETTINGS.of([]), listener]);
    view.current = created;
    return () => created.destroy();
  }, []);

  useLayoutEffect(() => {
    view.current?.dispatch({ effects: SETTINGS.reconfigure([labelled(label), EditorState.readOnly.of(isReadOnly)]) });
  }, [label, isReadOnly]);

  // A layout effect runs before the next key is handled, so it never puts back a text that is out of date.
  useLayoutEffect(() => {
    const editor = view.current;
    if (!editor || editor.state.doc.toString() === text) return;
    editor.dispatch({
      changes: { from: 0, to: editor.state.doc.length, insert: text },
      annotations: [FROM_PROPS.of(true), Transaction.addToHistory.of(false)],
    });
  }, [text]);

  useLayoutEffect(() => {
    const editor = view.current;
    if (!editor) return;
    const diagnostics = (marks ?? []).slice(0, MAX_MARKS).map((mark) => diagnosticOf(mark, editor.state.doc));
    editor.dispatch(setDiagnostics(editor.state, diagnostics));
  }, [marks]);

  return <div ref={host} className="yaml-editor" />;
}
