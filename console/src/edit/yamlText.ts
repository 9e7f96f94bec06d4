// Turns the text of the YAML view into a manifest, and a path into a line of that text.
import { isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments } from "yaml";
import type { JsonObject } from "../api/resources";
import { fromYaml, YamlError } from "../yaml/text";
import { formatPath, isObject, type Path, textAt, valueAt, withField } from "./document";
import type { Draft, ObjectDraft } from "./draft";
import { namespaceOf, withoutServerFields } from "./manifest";

type Parsed = { manifest: JsonObject; error?: undefined } | { error: YamlError };

const NAMESPACE: Path = ["metadata", "namespace"];
/** The instances find a component by these fields, and its base is read by them. */
const IDENTITY: Path[] = [["apiVersion"], ["kind"], ["metadata", "name"], NAMESPACE];

export function parseManifest(text: string): Parsed {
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

/** As with kubectl, a manifest that names no namespace goes to the current one. One that is no text is a fault. */
function withDefaultNamespace(manifest: JsonObject, current: JsonObject): JsonObject {
  const isUnset = (valueAt(manifest, NAMESPACE) ?? "") === "";
  return isUnset ? withField(manifest, NAMESPACE, namespaceOf(current) || undefined) : manifest;
}

export function withText(draft: Draft, text: string): Draft {
  const parsed = parseManifest(text);
  if (parsed.error) {
    return { ...draft, text };
  }
  return { ...draft, text, manifest: withDefaultNamespace(parsed.manifest, (draft.base ?? draft).manifest) };
}

function parseComponent(component: ObjectDraft, text: string): Parsed {
  const parsed = parseManifest(text);
  if (parsed.error) {
    return parsed;
  }
  const manifest = withDefaultNamespace(parsed.manifest, component.manifest);
  const changed = IDENTITY.find((path) => valueAt(manifest, path) !== valueAt(component.manifest, path));
  if (!changed) {
    return { manifest };
  }
  const [line = 1] = linesOf(text, [changed]);
  const kept = textAt(component.manifest, ...changed) || "unset";
  return { error: new YamlError(line, `${formatPath(changed)} has to stay ${kept} here`) };
}

export function withComponentText(component: ObjectDraft, text: string): ObjectDraft {
  const parsed = parseComponent(component, text);
  return parsed.error ? { ...component, text } : { ...component, text, manifest: parsed.manifest };
}

/** Returns why the typed text of a component is not its manifest, if so. */
export function componentTextError(component: ObjectDraft): YamlError | undefined {
  return component.text === undefined ? undefined : parseComponent(component, component.text).error;
}

/** Returns the line of each path, or of its nearest parent that the text has. */
export function linesOf(text: string, paths: Path[]): number[] {
  const lineCounter = new LineCounter();
  const documents = paths.length > 0 ? parseAllDocuments(text, { lineCounter, uniqueKeys: false }) : [];
  const root = documents.map(({ contents }) => contents).find(isMap);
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
