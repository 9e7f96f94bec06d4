// The graph with its controls, and the selected node beside it.
import { type ReactNode, useMemo, useRef, useState } from "react";
import { links, replaceRoute, useRoute } from "../../routes";
import { Button } from "../../ui";
import type { Current } from "../current";
import { Drawing } from "./Drawing";
import { descendants } from "./model";
import { NodePanel } from "./NodePanel";
import { causesIn, drawnDependencies, type Folding, grouped, pathTo, rowsOf } from "./outline";
import { useModel } from "./useModel";
import { useViewport, ZOOM_STEP } from "./useViewport";
import "./graph.css";

/** Laying out more nodes than this at once would block the page for seconds. */
const MAX_EXPANDED_NODES = 1500;

export function GraphView({ current }: { current: Current }): ReactNode {
  const model = useModel(current);
  const selected = useRoute().query.get("node") ?? undefined;
  const [folding, setFolding] = useState<Folding>({ nodes: new Map() });
  const viewport = useViewport();
  const card = useRef<HTMLElement>(null);
  const root = useMemo(() => grouped(model.root), [model]);
  const rows = useMemo(() => rowsOf(root, folding, selected), [root, folding, selected]);
  const dependencies = useMemo(() => drawnDependencies(rows, model.dependencies), [rows, model]);
  const causes = useMemo(() => causesIn(model.root), [model]);
  const size = useMemo(() => descendants(root).length, [root]);

  const show = (node: string | undefined): void => replaceRoute(links.detail(current.subject, { node }));
  const aboveSelected = pathTo(root, selected)
    .slice(0, -1)
    .map(({ id }) => id);
  const select = (id: string | undefined): void => {
    // What was opened to show the last selection stays open, so that nothing moves under the pointer.
    const opened = aboveSelected.map((above): [string, boolean] => [above, true]);
    setFolding({ ...folding, nodes: new Map([...folding.nodes, ...opened]) });
    show(id);
  };
  const fold = (id: string, isOpen: boolean): void => {
    if (!isOpen && aboveSelected.includes(id)) {
      select(undefined);
    }
    setFolding((latest) => ({ ...latest, nodes: new Map(latest.nodes).set(id, isOpen) }));
  };
  const closePanel = (): void => {
    card.current?.querySelector<SVGElement>("[aria-selected=true]")?.focus();
    select(undefined);
  };
  const isAllOpen = rows.length > size;
  const foldAll = (): void => {
    setFolding({ all: !isAllOpen, nodes: new Map() });
    if (isAllOpen) show(undefined);
  };
  const nextCause = causes[(causes.findIndex(({ id }) => id === selected) + 1) % causes.length];

  return (
    <div className="graph-view">
      <section className="card flush graph-card" ref={card} aria-label="Parts">
        <div className="row graph-tools">
          <Button
            onClick={foldAll}
            refusal={
              !isAllOpen && size > MAX_EXPANDED_NODES ? `${size} nodes are too many to draw at once.` : undefined
            }
          >
            {isAllOpen ? "Collapse all" : "Expand all"}
          </Button>
          {nextCause && <Button onClick={() => select(nextCause.id)}>Next not ready ({causes.length})</Button>}
          <span className="graph-spacer" />
          <Button aria-label="Zoom out" onClick={() => viewport.zoom(1 / ZOOM_STEP)}>
            −
          </Button>
          <Button aria-label="Zoom in" onClick={() => viewport.zoom(ZOOM_STEP)}>
            +
          </Button>
          <Button onClick={viewport.fit}>Fit</Button>
        </div>
        <Drawing
          rows={rows}
          dependencies={dependencies}
          selected={selected}
          viewport={viewport}
          onSelect={select}
          onFold={fold}
        />
        <p id="graph-help" className="muted">
          {dependencies.length > 0 && "A dashed arrow points at what a part waits for. "}
          The arrow keys move, open and close. Enter selects, and + and − zoom.
        </p>
      </section>
      {selected && <NodePanel key={selected} id={selected} model={model} onSelect={select} onClose={closePanel} />}
    </div>
  );
}
