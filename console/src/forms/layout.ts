// The order and the sections of an object's fields.
import type { Json } from "../api/resources";
import { groupOf, type Hint, NO_HINT } from "./hints";
import { childOf, entriesOf } from "./paths";
import type { Shape } from "./shape";

export interface Layout {
  plain: string[];
  /** The fields that descriptors fold away, by the title of their section. */
  groups: Map<string, string[]>;
  /** The fields that have a value although their `fieldDependency` is not met. */
  inactive: string[];
  /** The entries of a map, or fields that the schema does not know. */
  others: string[];
}

export interface Tests {
  isRequired: (name: string) => boolean;
  isActive: (name: string) => boolean;
}

/** Puts required fields first. Among equals the order is that of the descriptors, and then that of the schema. */
export function layoutOf(shape: Shape, hint: Hint, value: Json | undefined, { isRequired, isActive }: Tests): Layout {
  // RJSF cannot address a field without a name.
  const declared = new Set(shape.fields.filter((name) => name !== ""));
  const inOrder = [...new Set([...hint.fields.keys(), ...declared])].filter((name) => declared.has(name));
  const required = new Set(inOrder.filter(isRequired));
  const isHidden = (name: string): boolean => hint.fields.get(name)?.widgets.includes("hidden") ?? false;
  const others = entriesOf(value)
    .map(([name]) => name)
    .filter((name) => !declared.has(name) && !isHidden(name));
  const layout: Layout = { plain: [], groups: new Map(), inactive: [], others };
  for (const name of new Set([...required, ...inOrder])) {
    if (isHidden(name)) continue;
    const group = required.has(name) ? undefined : groupOf(hint.fields.get(name) ?? NO_HINT);
    if (!isActive(name)) {
      if (childOf(value, name) !== undefined) layout.inactive.push(name);
    } else if (group === undefined) {
      layout.plain.push(name);
    } else {
      const members = layout.groups.get(group) ?? [];
      members.push(name);
      layout.groups.set(group, members);
    }
  }
  return layout;
}
