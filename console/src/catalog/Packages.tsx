// The published versions of packages.
import type { ReactNode } from "react";
import { useGet, useSession } from "../api/queries";
import { collectionPath, type KubeObject, type List, PACKAGES } from "../api/resources";
import { links } from "../routes";
import { Age, Loaded } from "../ui";
import { NamespaceInput } from "../ui/NamespaceInput";

const MAX_PACKAGES = 1000;

interface Package extends KubeObject<unknown> {
  spec: { package: string; version: string; appVersion?: string; type: string };
}

/** Lists the packages of a namespace, or only the versions of the one that has the object `sameAs`. */
export function PackageVersions({ namespace, sameAs }: { namespace: string; sameAs?: string }): ReactNode {
  const packages = useGet<List<Package>>(`${collectionPath(PACKAGES, namespace)}?limit=${MAX_PACKAGES}`);
  const isPublic = useSession().platformNamespaces.includes(namespace);
  return (
    <Loaded query={packages} what="the versions">
      {({ items, metadata: page }) => {
        const wanted = items.find(({ metadata }) => metadata.name === sameAs)?.spec.package;
        const shown = items.filter(({ spec }) => !sameAs || spec.package === wanted);
        shown.sort((one, other) => other.metadata.name.localeCompare(one.metadata.name, "en", { numeric: true }));
        if (shown.length === 0) {
          return <p className="muted">No package is published in {namespace}.</p>;
        }
        return (
          <table>
            {page.continue && <caption>Only the first {MAX_PACKAGES} packages were read.</caption>}
            <thead>
              <tr>
                <th>Package</th>
                <th>Version</th>
                <th>Software</th>
                <th>Type</th>
                <th>Age</th>
                <th>Action</th>
              </tr>
            </thead>
            <tbody>
              {shown.map(({ metadata, spec }) => (
                <tr key={metadata.name}>
                  <td>{spec.package}</td>
                  <td>{spec.version}</td>
                  <td>{spec.appVersion}</td>
                  <td>{spec.type}</td>
                  <td>
                    <Age since={metadata.creationTimestamp} />
                  </td>
                  <td>
                    <a
                      href={links.create("serviceinstance", {
                        package: spec.package,
                        version: spec.version,
                        namespace: isPublic ? undefined : namespace,
                      })}
                    >
                      Create an instance
                    </a>
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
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
