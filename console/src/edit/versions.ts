function split(version: string): [release: string, preRelease: string] {
  const [, release = "", preRelease = ""] = /^v?([^-+]*)-?([^+]*)/.exec(version) ?? [];
  return [release, preRelease];
}

export function isPreRelease(version: string): boolean {
  return split(version)[1] !== "";
}

/** Orders semantic versions, the oldest first. */
export function compareVersions(left: string, right: string): number {
  const compare = (part: 0 | 1): number => split(left)[part].localeCompare(split(right)[part], "en", { numeric: true });
  return compare(0) || Number(isPreRelease(right)) - Number(isPreRelease(left)) || compare(1);
}
