// Draws the graph. To the keyboard and to screen readers it is a tree.
import { type KeyboardEvent, type MouseEvent, type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { childLine, dependencyLine, layOut, type Point, shapeOf } from "./layout";
import { type Dependency, ROOT_ID } from "./model";
import { NodeShape } from "./NodeShape";
import type { Row } from "./outline";
import { type Viewport, ZOOM_STEP } from "./useViewport";

/** A graph that would have to be smaller than this to fit scrolls instead, since its text could not be read. */
const MIN_FITTED_SCALE = 0.8;
const ORIGIN: Point = { x: 0, y: 0 };

interface Props {
  rows: Row[];
  dependencies: Dependency[];
  selected: string | undefined;
  viewport: Viewport;
  onSelect: (id: string | undefined) => void;
  onFold: (id: string, isOpen: boolean) => void;
}

function elementOf(drawing: SVGSVGElement | null, id: string | undefined): SVGElement | null | undefined {
  return drawing?.querySelector<SVGElement>(`[data-id="${CSS.escape(id ?? "")}"]`);
}

function reveal(element: SVGElement | null | undefined): void {
  element?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

export function Drawing({ rows, dependencies, selected, viewport, onSelect, onFold }: Props): ReactNode {
  const drawing = useRef<SVGSVGElement>(null);
  const [focused, setFocused] = useState<string>();
  const shape = useMemo(() => shapeOf(rows), [rows]);
  const { width, height, corners } = useMemo(() => layOut(shape), [shape]);
  const cornerOf = (id: string): Point => corners.get(id) ?? ORIGIN;
  const tabStop = [focused, selected].find((id) => id && corners.has(id)) ?? ROOT_ID;

  const drawnSelection = selected && corners.has(selected) ? selected : undefined;
  useEffect(() => {
    reveal(elementOf(drawing.current, drawnSelection));
  }, [drawnSelection]);

  const indexOf = (target: EventTarget): number => {
    const id = target instanceof Element ? target.closest("[data-id]")?.getAttribute("data-id") : undefined;
    return rows.findIndex(({ node }) => node.id === id);
  };
  const focus = (id: string | undefined): void => {
    const element = elementOf(drawing.current, id);
    element?.focus({ preventScroll: true });
    reveal(element);
  };
  // Opening or closing a node moves it, perhaps out of view.
  const fold = (id: string, isOpen: boolean): void => {
    flushSync(() => onFold(id, isOpen));
    focus(id);
  };
  const activate = ({ node, isOpen }: Row): void => (node.isGroup ? fold(node.id, !isOpen) : onSelect(node.id));

  const onClick = ({ target }: MouseEvent): void => {
    const row = rows[indexOf(target)];
    if (row && target instanceof Element && target.closest(".graph-fold")) {
      fold(row.node.id, !row.isOpen);
    } else if (row) {
      activate(row);
    }
  };

  const onKeyDown = (event: KeyboardEvent): void => {
    const index = indexOf(event.target);
    const row = rows[index];
    if (!row || event.ctrlKey || event.metaKey || event.altKey) {
      return;
    }
    const { node, isOpen, parent } = row;
    const keys: Record<string, () => void> = {
      ArrowDown: () => focus(rows[index + 1]?.node.id),
      ArrowUp: () => focus(rows[index - 1]?.node.id),
      ArrowRight: () => (isOpen ? focus(node.children[0]?.id) : fold(node.id, true)),
      ArrowLeft: () => (isOpen && parent ? fold(node.id, false) : focus(parent)),
      Home: () => focus(ROOT_ID),
      End: () => focus(rows.at(-1)?.node.id),
      Enter: () => activate(row),
      " ": () => activate(row),
      Escape: () => onSelect(undefined),
      "+": () => viewport.zoom(ZOOM_STEP),
      "=": () => viewport.zoom(ZOOM_STEP),
      "-": () => viewport.zoom(1 / ZOOM_STEP),
      "0": viewport.fit,
    };
    const act = keys[event.key];
    if (act) {
      event.preventDefault();
      act();
    }
  };

  const childLines = rows.map(({ node, parent }) => (parent ? childLine(cornerOf(parent), cornerOf(node.id)) : ""));
  const fitted = { width: "100%", minWidth: width * MIN_FITTED_SCALE, maxWidth: width };
  return (
    <div className="graph-frame" ref={viewport.element}>
      <svg
        ref={drawing}
        // biome-ignore lint/a11y/noNoninteractiveElementToInteractiveRole: HTML has no element for a tree.
        role="tree"
        aria-label="Graph"
        aria-describedby="graph-help"
        viewBox={`0 0 ${width} ${height}`}
        style={viewport.scale === undefined ? fitted : { width: width * viewport.scale }}
        onClick={onClick}
        onKeyDown={onKeyDown}
        onFocus={({ target }) => setFocused(rows[indexOf(target)]?.node.id)}
        onPointerMove={viewport.drag}
      >
        <marker id="graph-arrow" viewBox="0 0 8 8" refX={8} refY={4} markerWidth={5} markerHeight={5} orient="auto">
          <path d="M0 0L8 4L0 8Z" />
        </marker>
        <path className="graph-lines" d={childLines.join("")} />
        {dependencies.map(({ from, to }) => (
          <path
            key={`${from} ${to}`}
            className={`graph-dependency ${selected === from || selected === to ? "selected" : ""}`}
            d={dependencyLine(cornerOf(from), cornerOf(to))}
            markerEnd="url(#graph-arrow)"
          />
        ))}
        {rows.map(({ node, level, position, siblings, isOpen }) => (
          <NodeShape
            key={node.id}
            id={node.id}
            kind={node.kind}
            name={node.name}
            tone={node.health.tone}
            word={node.health.word}
            {...cornerOf(node.id)}
            level={level}
            position={position}
            siblings={siblings}
            childCount={node.children.length}
            isOpen={isOpen}
            isSelected={node.id === selected}
            isTabStop={node.id === tabStop}
          />
        ))}
      </svg>
    </div>
  );
}
