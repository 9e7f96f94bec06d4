// What the spec descriptors say of each field.
import type { Json } from "../api/resources";
import { argumentsOf, type Descriptor, widgetsOf } from "./descriptors";
import { type Path, parsePath } from "./paths";

/** The items of a list get these widgets from the list. */
const ITEM_WIDGETS = /^(io\.kubernetes:|select:|password$|text$|number$)/;

export interface Hint {
  title?: string;
  description?: string;
  widgets: string[];
  /** The fields that descriptors name below this one, in their order. An index in a path stands for every item. */
  fields: Map<string, Hint>;
  /** What is said of the items, if a path has an index here. Their fields are in this hint's `fields`. */
  item?: Hint;
}

function newHint(): Hint {
  return { widgets: [], fields: new Map() };
}

export const NO_HINT = newHint();

export function hintsOf(descriptors: Descriptor[]): Hint {
  const root = newHint();
  for (const descriptor of descriptors) {
    let hint = root;
    for (const step of parsePath(descriptor.path)) {
      if (typeof step === "number") {
        hint.item ??= { widgets: [], fields: hint.fields };
        hint = hint.item;
      } else {
        const inner = hint.fields.get(step) ?? newHint();
        hint.fields.set(step, inner);
        hint = inner;
      }
    }
    if (hint === root) continue;
    hint.title ??= descriptor.displayName;
    hint.description ??= descriptor.description;
    hint.widgets.push(...widgetsOf(descriptor));
  }
  return root;
}

export function hintAt(root: Hint, path: Path): Hint {
  let hint = root;
  for (const step of path) {
    if (typeof step === "string") {
      hint = hint.fields.get(step) ?? NO_HINT;
    } else {
      const inherited = hint.widgets.filter((widget) => ITEM_WIDGETS.test(widget));
      hint = { widgets: [...(hint.item?.widgets ?? []), ...inherited], fields: hint.fields };
    }
  }
  return hint;
}

/** Returns the title of the section in which a field is folded away, if it is. */
export function groupOf({ widgets }: Hint): string | undefined {
  const [name] = [...argumentsOf(widgets, "fieldGroup"), ...argumentsOf(widgets, "arrayFieldGroup")];
  const words = name?.replace(/([a-z0-9])([A-Z])/g, "$1 $2").replace(/^./, (letter) => letter.toUpperCase());
  return words || (widgets.includes("advanced") ? "Advanced" : undefined);
}

/** Gives a path the indexes of another as far as they go the same way, so that an item depends on its own fields. */
function inSameItems(target: Path, own: Path): Path {
  const shared: Path = [];
  const rest = [...target];
  for (const step of own) {
    if (typeof step === "string" && step !== rest[0]) break;
    if (typeof step === typeof rest[0]) rest.shift();
    shared.push(step);
  }
  return [...shared, ...rest];
}

/**
 * Whether each field that a `fieldDependency` names has one of the values given for it. A dependency that names no
 * field, or this field itself, is ignored, since the field could never be shown.
 */
export function areDependenciesMet(
  { widgets }: Hint,
  path: Path,
  settingAt: (path: Path) => { value?: Json } | undefined,
): boolean {
  const wanted = new Map<string, string[]>();
  for (const dependency of argumentsOf(widgets, "fieldDependency")) {
    const [target = "", ...value] = dependency.split(":");
    if (target && value.length > 0) wanted.set(target, [...(wanted.get(target) ?? []), value.join(":")]);
  }
  return [...wanted].every(([target, values]) => {
    const targetPath = inSameItems(parsePath(target), path);
    const isOwn = path.every((step, depth) => step === targetPath[depth]);
    const setting = isOwn ? undefined : settingAt(targetPath);
    // A switch that is not set is off.
    const actual = setting?.value ?? false;
    return setting === undefined || typeof actual === "object" || values.includes(String(actual));
  });
}
