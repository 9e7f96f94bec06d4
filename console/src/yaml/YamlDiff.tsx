// The differences between two YAML texts, in one column.
import { unifiedMergeView } from "@codemirror/merge";
import { EditorState } from "@codemirror/state";
import { EditorView, lineNumbers } from "@codemirror/view";
import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { changedLines } from "./changedLines";
import { createView, labelled } from "./view";
import "./diff.css";

// The signs tell added lines from removed ones without their colours.
const THEME = EditorView.theme({
  ".cm-line, .cm-deletedChunk .cm-deletedLine": { position: "relative", paddingLeft: "22px" },
  ".cm-deletedChunk": { paddingLeft: "0", background: "var(--bad-surface)" },
  "&.cm-merge-b .cm-changedLine": { background: "var(--good-surface)" },
  ".cm-changedLine::before": { content: '"+"', position: "absolute", left: "7px", color: "var(--good)" },
  "div.cm-deletedLine::before": { content: '"−"', position: "absolute", left: "7px", color: "var(--bad)" },
  ".cm-collapsedLines:before, .cm-collapsedLines:after": { content: "none" },
  ".cm-collapsedLines": { background: "var(--sunken)", color: "var(--muted)" },
});

interface Props {
  before: string;
  after: string;
  label: string;
}

export default function YamlDiff({ before, after, label }: Props): ReactNode {
  const host = useRef<HTMLDivElement>(null);
  const [showsAll, setShowsAll] = useState(false);

  useLayoutEffect(() => {
    if (!host.current) return;
    const differences = unifiedMergeView({
      original: before,
      mergeControls: false,
      gutter: false,
      highlightChanges: false,
      syntaxHighlightDeletions: true,
      diffConfig: { override: changedLines },
      collapseUnchanged: showsAll ? undefined : { margin: 3, minSize: 4 },
    });
    const extensions = [lineNumbers(), differences, THEME, labelled(label), EditorState.readOnly.of(true)];
    const view = createView(host.current, after, extensions);
    return () => view.destroy();
  }, [before, after, label, showsAll]);

  return (
    <div className="yaml-diff">
      <div ref={host} />
      <div className="row muted">
        {/* CodeMirror unfolds lines only for a pointer. */}
        <label className="row">
          <input type="checkbox" checked={showsAll} onChange={(event) => setShowsAll(event.target.checked)} />
          Show unchanged lines
        </label>
        {before === after && <span>There are no differences.</span>}
      </div>
    </div>
  );
}
