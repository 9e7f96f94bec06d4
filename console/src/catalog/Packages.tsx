// The published versions of packages.
import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useGet, useSession } from "../api/queries";
import { collectionPath, type KubeObject, type List, PACKAGES } from "../api/resources";
import { compareVersions } from "../edit/versions";
import { links } from "../routes";
import { Age, Loaded } from "../ui";
import { NamespaceInput } from "../ui/NamespaceInput";

const MAX_PACKAGES = 1000;

interface Package extends KubeObject<unknown> {
  spec: { package: string; version: string; appVersion?: string; type: string };
}

interface Row {
  name: string;
  version: string;
  /** The ServicePackage, if the user may read it. */
  stored?: Package;
}

function useStoredPackages(namespace: string): UseQueryResult<List<Package>> {
  return useGet<List<Package>>(`${collectionPath(PACKAGES, namespace)}?limit=${MAX_PACKAGES}`);
}

/** `namespace` is the only one that can have instances, unless the packages are public. */
function VersionTable({ rows, namespace }: { rows: Row[]; namespace?: string }): ReactNode {
  const hasDetails = rows.some(({ stored }) => stored);
  return (
    <table className="stacks">
      <thead>
        <tr>
          <th>Package</th>
          <th>Version</th>
          {hasDetails && (
            <>
              <th>Software</th>
              <th>Type</th>
              <th>Age</th>
            </>
          )}
          <th>Action</th>
        </tr>
      </thead>
      <tbody>
        {rows.map(({ name, version, stored }) => (
          <tr key={`${name}/${version}`}>
            <td>{name}</td>
            <td>{version}</td>
            {hasDetails && (
              <>
                <td data-label="Software">{stored?.spec.appVersion}</td>
                <td>{stored?.spec.type}</td>
                <td>
                  <Age since={stored?.metadata.creationTimestamp} />
                </td>
              </>
            )}
            <td>
              <a href={links.create("serviceinstance", { package: name, version, namespace })}>Create an instance</a>
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** Lists the versions that the catalog gives. A user who may list the platform namespace also gets their details. */
export function PublicVersions({
  namespace,
  name,
  versions,
}: {
  namespace: string;
  name: string;
  versions: string[];
}): ReactNode {
  const readable = useStoredPackages(namespace).data?.items ?? [];
  const rows = versions.map((version) => ({
    name,
    version,
    stored: readable.find(({ spec }) => spec.package === name && spec.version === version),
  }));
  return <VersionTable rows={rows} />;
}

function PackageVersions({ namespace }: { namespace: string }): ReactNode {
  const packages = useStoredPackages(namespace);
  const isPublic = useSession().platformNamespaces.includes(namespace);
  return (
    <Loaded query={packages} what="the versions">
      {({ items, metadata: page }) => {
        if (items.length === 0) {
          return <p className="muted">No package is published in {namespace}.</p>;
        }
        const rows = items.map((stored) => ({ name: stored.spec.package, version: stored.spec.version, stored }));
        rows.sort((left, right) => left.name.localeCompare(right.name) || compareVersions(right.version, left.version));
        return (
          <>
            {page.continue && <p className="muted">Only the first {MAX_PACKAGES} packages were read.</p>}
            <VersionTable rows={rows} namespace={isPublic ? undefined : namespace} />
          </>
        );
      }}
    </Loaded>
  );
}

export function PrivatePackages({
  namespace,
  onNamespace,
}: {
  namespace: string | undefined;
  onNamespace: (namespace: string) => void;
}): ReactNode {
  const session = useSession();
  const shown = namespace ?? session.namespace;
  return (
    <section className="card stack">
      <h2>Packages of one namespace</h2>
      <NamespaceInput value={shown} onChange={onNamespace} />
      <PackageVersions namespace={shown} />
    </section>
  );
}
