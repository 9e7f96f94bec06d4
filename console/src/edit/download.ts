import { formatPath, inexactNumbersIn, type Value } from "./document";

const LINK_LIFETIME_MS = 60_000;

export interface Download {
  start: () => void;
  refusal?: string;
}

/** Returns why a file of these manifests would not be true to them, if so. */
export function downloadRefusal(...manifests: Value[]): string | undefined {
  const [path] = manifests.flatMap(inexactNumbersIn);
  return path && `A browser cannot hold the number at ${formatPath(path)} exactly. Get this object with kubectl.`;
}

/** Has the browser save a text as the file NAME.yaml. */
export function downloadYaml(name: string, text: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/yaml" }));
  link.download = `${name || "manifest"}.yaml`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), LINK_LIFETIME_MS);
}
