// Places the nodes from left to right, and draws the lines between them.
import { Graph, layout } from "@dagrejs/dagre";
import type { Row } from "./outline";

export const NODE_WIDTH = 212;
export const NODE_HEIGHT = 48;
const COLUMN_GAP = 64;
const ROW_GAP = 12;
const MARGIN = 20;
/** In a longer graph a node stands beside its first child, since the middle of its children may be out of view. */
const MAX_CENTRED_NODES = 24;
/** How far to the right of a node the line to its children divides. */
const FORK = 24;

export interface Point {
  x: number;
  y: number;
}

export interface Layout {
  width: number;
  height: number;
  /** The top left corner of each node. */
  corners: Map<string, Point>;
}

/** Returns all that the layout depends on, as a text that is cheap to compare. */
export function shapeOf(rows: Row[]): string {
  return JSON.stringify(rows.map(({ node, parent }) => [node.id, parent]));
}

/** Dependencies are left out of the layout, because they would spread the instances over many columns. */
export function layOut(shape: string): Layout {
  const nodes: [id: string, parent: string | null][] = JSON.parse(shape);
  const graph = new Graph();
  const align = nodes.length > MAX_CENTRED_NODES ? "UL" : undefined;
  graph.setGraph({ rankdir: "LR", ranker: "tight-tree", align, ranksep: COLUMN_GAP, nodesep: ROW_GAP, edgesep: 0 });
  for (const [id, parent] of nodes) {
    graph.setNode(id, { width: NODE_WIDTH, height: NODE_HEIGHT });
    if (parent !== null) {
      graph.setEdge(parent, id, {});
    }
  }
  // No lines cross in a tree, so the order of the nodes can stay.
  layout(graph, { disableOptimalOrderHeuristic: true });
  const corners = new Map<string, Point>();
  for (const [id] of nodes) {
    const { x, y } = graph.node(id);
    corners.set(id, { x: x - NODE_WIDTH / 2 + MARGIN, y: y - NODE_HEIGHT / 2 + MARGIN });
  }
  const { width = 0, height = 0 } = graph.graph();
  return { width: width + 2 * MARGIN, height: height + 2 * MARGIN, corners };
}

export function childLine(parent: Point, child: Point): string {
  const start = parent.x + NODE_WIDTH;
  return `M${start} ${parent.y + NODE_HEIGHT / 2}H${start + FORK}V${child.y + NODE_HEIGHT / 2}H${child.x}`;
}

/** A dependency within a column is an arc to the left of it, between the edges of the nodes that face each other. */
export function dependencyLine(from: Point, to: Point): string {
  const inset = 9;
  if (to.x > from.x) {
    const start = from.x + NODE_WIDTH;
    const middle = start + COLUMN_GAP / 2;
    return `M${start} ${from.y + inset}C${middle} ${from.y + inset} ${middle} ${to.y + inset} ${to.x} ${to.y + inset}`;
  }
  const isUpward = to.y < from.y;
  const start = from.y + (isUpward ? inset : NODE_HEIGHT - inset);
  const end = to.y + (isUpward ? NODE_HEIGHT - inset : inset);
  const reach = Math.min(46, 26 + Math.abs(end - start) / 20);
  return `M${from.x} ${start}C${from.x - reach} ${start} ${to.x - reach} ${end} ${to.x} ${end}`;
}
