// Reads the packages that a namespace may use, and their versions.
import { CAPABILITIES, collectionPath, type JsonObject, PACKAGES } from "../api/resources";
import { useCapabilitySchema } from "../forms/capabilities";
import { textAt } from "./document";
import { nameOf } from "./manifest";
import { type Offers, useLists, useSearchPath } from "./offers";
import { firstOfEach, type Type, typeOfCapability } from "./types";
import { compareVersions } from "./versions";

export interface PackageVersion {
  name: string;
  version: string;
  description: string;
  /** `chart` or `operator`, if the user may read the ServicePackage. */
  type?: string;
  /** The ServicePackage, if the user may read it. */
  object?: { namespace: string; name: string };
  /** Its name in the catalog, which has only the latest public version. */
  capability?: string;
}

function versionOfPackage(stored: JsonObject): PackageVersion {
  return {
    name: textAt(stored, "spec", "package"),
    version: textAt(stored, "spec", "version"),
    description: textAt(stored, "spec", "description"),
    type: textAt(stored, "spec", "type").toLowerCase(),
    object: { namespace: textAt(stored, "metadata", "namespace"), name: nameOf(stored) },
  };
}

function versionOfCapability({ name: objectName, description, capability }: Type): PackageVersion {
  const [, name = objectName, version = ""] = /^(.+?)-(v?\d+\.\d+\.\d+.*)$/.exec(objectName) ?? [];
  return { name, version, description, capability };
}

function newestFirst(left: PackageVersion, right: PackageVersion): number {
  return compareVersions(right.version, left.version);
}

/** Returns the versions of all packages, the newest first. Of two entries for one version, the first counts. */
export function usePackages(namespace: string): Offers<PackageVersion> {
  const paths = useSearchPath(namespace).map((each) => collectionPath(PACKAGES, each));
  const lists = useLists([collectionPath(CAPABILITIES), ...paths]);
  const [capabilities = [], ...stored] = lists.items;
  const latest = capabilities.map(typeOfCapability).filter(({ role }) => role === "service");
  const all = [...stored.flat().map(versionOfPackage), ...latest.map(versionOfCapability)];
  return { ...lists, items: all.toSorted(newestFirst) };
}

/** Returns the versions of one package, with those that only the catalog tells of, the newest first. */
export function useVersions(packages: Offers<PackageVersion>, name: string): Offers<PackageVersion> {
  const listed = packages.items.filter((each) => each.name === name);
  const published = useCapabilitySchema(listed.find(({ capability }) => capability)?.capability);
  const others = (published.data?.versions ?? []).map((version) => ({ name, version, description: "" }));
  return {
    items: firstOfEach([...listed, ...others], ({ version }) => version).toSorted(newestFirst),
    isPending: packages.isPending || published.isLoading,
    error: packages.error ?? published.error ?? undefined,
  };
}
