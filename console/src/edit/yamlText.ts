// Turns the text of the YAML view into a manifest, and a path into a line of that text.
import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from "yaml";
import type { JsonObject } from "../api/resources";
import { fromYaml, YamlError } from "../yaml/text";
import { isObject, type Path, withField } from "./document";
import type { Draft } from "./draft";
import { namespaceOf, withoutServerFields } from "./manifest";

export function parseManifest(text: string): { manifest: JsonObject; error?: undefined } | { error: YamlError } {
  try {
    const parsed = fromYaml(text);
    if (!isObject(parsed) || !isObject(parsed.metadata)) {
      return { error: new YamlError(1, "A manifest is a map with apiVersion, kind, metadata and spec") };
    }
    return { manifest: withoutServerFields(parsed) };
  } catch (error) {
    if (error instanceof YamlError) {
      return { error };
    }
    throw error;
  }
}

/** Takes a text as typed. As with kubectl, a manifest that names no namespace goes to the current one. */
export function withText(draft: Draft, text: string): Draft {
  const parsed = parseManifest(text);
  if (parsed.error) {
    return { ...draft, text };
  }
  const namespace = namespaceOf(parsed.manifest) || namespaceOf((draft.base ?? draft).manifest);
  return { ...draft, text, manifest: withField(parsed.manifest, ["metadata", "namespace"], namespace) };
}

/** Returns the line of each path, or of its nearest parent that the text has. */
export function linesOf(text: string, paths: Path[]): number[] {
  const lineCounter = new LineCounter();
  const root = paths.length > 0 ? parseDocument(text, { lineCounter }).contents : null;
  return paths.map((path) => {
    let node: unknown = root;
    let offset = 0;
    for (const step of path) {
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
      node = isSeq(node) ? node.items[Number(step)] : pair?.value;
      const start = pair?.key ?? node;
      offset = (isNode(start) ? start.range?.[0] : undefined) ?? offset;
    }
    return lineCounter.linePos(offset).line;
  });
}
