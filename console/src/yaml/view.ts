// What the editor and the diff share: the language, the colours and the shadow root.
import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { tags } from "@lezer/highlight";

// The page's variables reach into the shadow root, so one theme serves light and dark.
const THEME = EditorView.theme({
  "&": {
    maxHeight: "var(--yaml-height, 70vh)",
    border: "1px solid var(--control-border)",
    borderRadius: "6px",
    overflow: "hidden",
    background: "var(--surface)",
    color: "var(--text)",
    fontSize: "12.5px",
  },
  "&.cm-focused": { outline: "2px solid var(--accent)", outlineOffset: "1px" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.6", overflow: "auto" },
  ".cm-gutters": { background: "var(--sunken)", color: "var(--muted)", border: "none" },
  ".cm-cursor, .cm-dropCursor": { borderLeftColor: "var(--text)" },
  ".cm-activeLine, .cm-activeLineGutter": { background: "none" },
  "&.cm-focused .cm-activeLine": { background: "color-mix(in srgb, var(--accent) 6%, transparent)" },
  ".cm-selectionBackground, &.cm-focused > .cm-scroller > .cm-selectionLayer .cm-selectionBackground": {
    background: "color-mix(in srgb, var(--accent) 28%, transparent)",
  },
  ".cm-panels, .cm-tooltip, .cm-foldPlaceholder": {
    background: "var(--sunken)",
    color: "var(--text)",
    borderColor: "var(--border)",
  },
  ".cm-button, .cm-textfield": { background: "var(--surface)", color: "var(--text)" },
  ".cm-panel.cm-search [name=close]": { color: "var(--text)" },
});

const COLOURS = HighlightStyle.define([
  { tag: tags.propertyName, color: "var(--busy)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: [tags.labelName, tags.typeName, tags.keyword], color: "var(--warning)" },
  { tag: [tags.comment, tags.meta, tags.punctuation], color: "var(--muted)" },
]);

/**
 * Shows a text inside the host's shadow root. There CodeMirror adopts its style sheet, while in the document it would
 * add a `style` element, which the Content-Security-Policy forbids.
 */
export function createView(host: HTMLElement, doc: string, extensions: Extension): EditorView {
  const root = host.shadowRoot ?? host.attachShadow({ mode: "open" });
  const shared = [yaml(), THEME, syntaxHighlighting(COLOURS), EditorView.lineWrapping];
  return new EditorView({ doc, extensions: [extensions, shared], parent: root, root });
}

export function labelled(label: string): Extension {
  return EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" });
}
