// The descriptors of a package or a definition, which name the widgets of its fields.
import type { Json } from "../api/resources";
import { childOf, itemsOf, textOf } from "./paths";

const MAX_DESCRIPTORS = 10_000;
const MAX_WIDGETS = 500;
/** Authors leave out or repeat the part that names the vendor, so it is not compared. */
const PREFIX = /^urn:alm:descriptor:(?:com\.(?:tectonic|huawei)\.ui:|ui:)*/;

export interface Descriptor {
  /** A dotted path that starts below `spec` or `status`. */
  path: string;
  displayName?: string;
  description?: string;
  "x-descriptors"?: string[];
}

export interface Descriptors {
  spec: Descriptor[];
  status: Descriptor[];
}

function descriptorsIn(list: Json | undefined): Descriptor[] {
  const descriptors: Descriptor[] = [];
  for (const entry of itemsOf(list).slice(0, MAX_DESCRIPTORS)) {
    const path = textOf(childOf(entry, "path"));
    if (path === undefined) continue;
    descriptors.push({
      path,
      displayName: textOf(childOf(entry, "displayName")),
      description: textOf(childOf(entry, "description")),
      "x-descriptors": itemsOf(childOf(entry, "x-descriptors")).filter((urn) => typeof urn === "string"),
    });
  }
  return descriptors;
}

/** Reads the JSON text of descriptors. Whatever is malformed is left out, since a form works without them. */
export function parseDescriptors(text: string | undefined): Descriptors {
  try {
    const given: Json = JSON.parse(text ?? "{}");
    return { spec: descriptorsIn(childOf(given, "spec")), status: descriptorsIn(childOf(given, "status")) };
  } catch {
    return { spec: [], status: [] };
  }
}

/** Returns a descriptor's widgets without their prefix, such as `select:small`. */
export function widgetsOf(descriptor: Descriptor): string[] {
  const urns = (descriptor["x-descriptors"] ?? []).slice(0, MAX_WIDGETS);
  return urns.filter((urn) => PREFIX.test(urn)).map((urn) => urn.replace(PREFIX, ""));
}

/** Returns what follows `NAME:` in each widget of that name. */
export function argumentsOf(widgets: string[], name: string): string[] {
  return widgets.filter((widget) => widget.startsWith(`${name}:`)).map((widget) => widget.slice(name.length + 1));
}
