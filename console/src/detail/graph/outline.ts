// Decides which nodes are drawn. Nothing here depends on health, so that nodes stay in place when it changes.
import { isNotReady, worstOf } from "../health";
import { groupBy } from "../json";
import { type Dependency, descendants, type GraphNode } from "./model";

/** More objects of one kind than this, under one node, make a group. */
const MAX_ALIKE = 6;
/** A group with more members than this is divided, so that opening it draws no more. */
const MAX_MEMBERS = 100;
/** In a graph with more nodes than this, the instances and components start closed. */
const MAX_OPEN_NODES = 60;
/** These have dependencies to show, and so are grouped only when there are more than a group holds. */
const MAIN_KINDS = ["Cluster", "Instance", "Component", "Trait"];

/** A node that is drawn, with its place in the tree. */
export interface Row {
  node: GraphNode;
  parent?: string;
  level: number;
  /** The position among its siblings, counted from 1. */
  position: number;
  siblings: number;
  isOpen: boolean;
}

/** What the user has opened and closed. */
export interface Folding {
  all?: boolean;
  nodes: ReadonlyMap<string, boolean>;
}

function groupNode(id: string, name: string, members: GraphNode[]): GraphNode {
  const notReady = members.filter(({ health }) => isNotReady(health)).length;
  const tone = worstOf(members.map(({ health }) => health.tone));
  const settled = tone === "good" ? "Ready" : (members[0]?.health.word ?? "");
  const health = { tone, word: notReady > 0 ? `${notReady} not ready` : settled };
  return { id, kind: "Group", name, health, facts: [], isGroup: true, children: members };
}

function groupsOf(parent: string, kind: string, members: GraphNode[]): GraphNode[] {
  if (members.length <= MAX_MEMBERS) {
    return [groupNode(`group/${kind}/${parent}`, `${members.length} × ${kind}`, members)];
  }
  const groups: GraphNode[] = [];
  for (let start = 0; start < members.length; start += MAX_MEMBERS) {
    const part = members.slice(start, start + MAX_MEMBERS);
    groups.push(groupNode(`group/${kind}-${start}/${parent}`, `${kind} ${start + 1}–${start + part.length}`, part));
  }
  return groups;
}

/** Returns the tree with each large set of siblings under a node of its own. */
export function grouped(node: GraphNode): GraphNode {
  const byKind = [...groupBy(node.children.map(grouped), ({ kind }) => kind)];
  const traitsLast = byKind.toSorted(([one], [other]) => Number(one === "Trait") - Number(other === "Trait"));
  const children = traitsLast.flatMap(([kind, members]) => {
    const limit = MAIN_KINDS.includes(kind) ? MAX_MEMBERS : MAX_ALIKE;
    return members.length > limit ? groupsOf(node.id, kind, members) : members;
  });
  return { ...node, children };
}

/** Returns the nodes from the root down to the one with this id, or none if there is no such node. */
export function pathTo(node: GraphNode, id: string | undefined): GraphNode[] {
  if (node.id === id) {
    return [node];
  }
  for (const child of node.children) {
    const path = pathTo(child, id);
    if (path.length > 0) {
      return [node, ...path];
    }
  }
  return [];
}

function countOutsideGroups(node: GraphNode): number {
  return node.isGroup ? 1 : node.children.reduce((sum, child) => sum + countOutsideGroups(child), 1);
}

/** Lists the nodes that are drawn, each before its children. The selected node is always among them. */
export function rowsOf(root: GraphNode, folding: Folding, selected: string | undefined): Row[] {
  const aboveSelected = new Set(pathTo(root, selected).slice(0, -1));
  const isLarge = countOutsideGroups(root) > MAX_OPEN_NODES;
  const isOpen = (node: GraphNode): boolean => {
    const startsOpen = !node.isGroup && !(isLarge && node.kind !== "Cluster");
    return aboveSelected.has(node) || (folding.nodes.get(node.id) ?? (node === root || (folding.all ?? startsOpen)));
  };
  const rows: Row[] = [];
  const add = (node: GraphNode, place: Omit<Row, "node" | "isOpen">): void => {
    const row = { node, ...place, isOpen: node.children.length > 0 && isOpen(node) };
    rows.push(row);
    for (const [index, child] of row.isOpen ? node.children.entries() : []) {
      add(child, { parent: node.id, level: place.level + 1, position: index + 1, siblings: node.children.length });
    }
  };
  add(root, { level: 1, position: 1, siblings: 1 });
  return rows;
}

/** Returns the dependencies between drawn nodes. One of a hidden node goes to the closed node that holds it. */
export function drawnDependencies(rows: Row[], dependencies: Dependency[]): Dependency[] {
  const drawnAs = new Map<string, string>();
  for (const { node, isOpen } of rows) {
    for (const each of isOpen ? [node] : [node, ...descendants(node)]) {
      drawnAs.set(each.id, node.id);
    }
  }
  const drawn = new Map<string, Dependency>();
  for (const dependency of dependencies) {
    const from = drawnAs.get(dependency.from);
    const to = drawnAs.get(dependency.to);
    if (from && to && from !== to) {
      drawn.set(`${from} ${to}`, { ...dependency, from, to });
    }
  }
  return [...drawn.values()];
}

/** Returns the nodes that are not ready and have nothing beneath them that explains it, the failed ones first. */
export function causesIn(root: GraphNode): GraphNode[] {
  const causes = descendants(root).filter(
    (node) => isNotReady(node.health) && !descendants(node).some(({ health }) => isNotReady(health)),
  );
  return causes.toSorted((one, other) => Number(other.health.tone === "bad") - Number(one.health.tone === "bad"));
}
