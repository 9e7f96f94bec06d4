import type { ReactNode } from "react";
import { useGet, useRefusal, useSession } from "../api/queries";
import { CAPABILITIES, collectionPath, isSubjectKind, type KubeObject, type List } from "../api/resources";
import { link, links, replaceRoute, useRoute } from "../routes";
import { Loaded } from "../ui";
import { NamespaceInput } from "../ui/NamespaceInput";

const MAX_USES = 200;

interface Use extends KubeObject {
  usedBy: { kind?: string; configuration: string; instance?: string };
}

function UseRow({ use: { metadata, usedBy } }: { use: Use }): ReactNode {
  const namespace = metadata.namespace ?? "";
  const kind = (usedBy.kind ?? "ApplicationConfiguration").toLowerCase();
  const name = usedBy.configuration;
  return (
    <tr>
      <td>{isSubjectKind(kind) ? <a href={links.detail({ kind, namespace, name })}>{name}</a> : name}</td>
      <td>{namespace}</td>
      <td>{usedBy.instance}</td>
    </tr>
  );
}

export function Users({ name }: { name: string }): ReactNode {
  const resource = { apiVersion: CAPABILITIES.apiVersion, plural: name };
  const session = useSession();
  const needsNamespace = useRefusal({ verb: "list", resource });
  const namespace = useRoute().query.get("namespace") ?? (needsNamespace ? session.namespace : "");
  const uses = useGet<List<Use>>(`${collectionPath(resource, namespace)}?limit=${MAX_USES}`);
  return (
    <section className="card stack">
      <div className="page-header">
        <h2>Who uses it</h2>
        <NamespaceInput
          value={namespace}
          placeholder="All namespaces"
          onChange={(chosen) => replaceRoute(link(["catalog", name], { namespace: chosen }))}
        />
      </div>
      <Loaded query={uses} what="its uses">
        {({ items, metadata }) =>
          items.length === 0 ? (
            <p className="muted">Nothing uses it{namespace && ` in ${namespace}`}.</p>
          ) : (
            <table className="stacks">
              {metadata.continue && <caption>These are the first {MAX_USES}.</caption>}
              <thead>
                <tr>
                  <th>Application</th>
                  <th>Namespace</th>
                  <th>Part</th>
                </tr>
              </thead>
              <tbody>
                {items.map((use) => (
                  <UseRow key={`${use.metadata.namespace}/${use.metadata.name}`} use={use} />
                ))}
              </tbody>
            </table>
          )
        }
      </Loaded>
    </section>
  );
}
