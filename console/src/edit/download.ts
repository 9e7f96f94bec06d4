const LINK_LIFETIME_MS = 60_000;

/** Has the browser save a text as the file NAME.yaml. */
export function downloadYaml(name: string, text: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/yaml" }));
  link.download = `${name || "manifest"}.yaml`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), LINK_LIFETIME_MS);
}
