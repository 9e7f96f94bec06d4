// A draft as a file that kubectl can apply.
import { toYaml } from "../yaml/text";
import { componentsOf, usedComponents } from "./componentDrafts";
import { type Download, downloadRefusal, downloadYaml } from "./download";
import type { Draft, ObjectDraft } from "./draft";
import { sourceOf } from "./manager";
import { nameOf } from "./manifest";

function objectsOf(draft: Draft): ObjectDraft[] {
  return [...componentsOf({ ...draft, components: usedComponents(draft) }), draft];
}

/** The texts are given as they were typed unless all can be read, so that the file lacks no edit. */
export function fileOf(draft: Draft, isReadable: boolean): string {
  const texts = objectsOf(draft).map(({ manifest, text }) =>
    isReadable || text === undefined ? toYaml(sourceOf(manifest)) : text,
  );
  // A typed text need not end its last line. Blank lines at the end may belong to a block scalar.
  return texts.reduce((joined, next) => `${joined}${joined.endsWith("\n") ? "" : "\n"}---\n${next}`);
}

export function downloadOf(draft: Draft, isReadable: boolean): Download {
  return {
    start: () => downloadYaml(nameOf(draft.manifest), fileOf(draft, isReadable)),
    refusal: downloadRefusal(...objectsOf(draft).map(({ manifest }) => manifest)),
  };
}
