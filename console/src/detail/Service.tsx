// How to reach a service instance, and what its operator reports.
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { ApiError, request } from "../api/http";
import { useSession } from "../api/queries";
import { commandPath, type KubeObject, objectPath, PACKAGES } from "../api/resources";
import { type Descriptor, parseDescriptors } from "../forms/descriptors";
import { StatusFields } from "../forms/StatusFields";
import { Loaded } from "../ui";
import { toYaml } from "../yaml/text";
import type { Current } from "./current";
import { Facts } from "./Facts";
import { hasCode, SLOW_MS, usePolledRead } from "./polling";
import type { ServiceStatus } from "./status";

const MAX_STATUS_LETTERS = 20_000;

interface Props {
  current: Current;
  status: ServiceStatus;
}

/** Looks for the package where the server does. One that is missing or hidden has no descriptors. */
async function readStatusDescriptors(namespaces: string[], objectName: string): Promise<Descriptor[]> {
  for (const namespace of namespaces) {
    try {
      const found = await request<KubeObject<{ descriptors?: string }>>(objectPath(PACKAGES, namespace, objectName));
      return parseDescriptors(found.spec?.descriptors).status;
    } catch (error) {
      if (!(error instanceof ApiError && [403, 404].includes(error.code))) throw error;
    }
  }
  return [];
}

function EntityStatus({ current, status, entity }: Props & { entity: KubeObject }): ReactNode {
  const { namespace } = current.subject;
  const namespaces = [namespace, ...useSession().platformNamespaces];
  const objectName = `${status.package}-${status.appliedVersion ?? status.version}`.toLowerCase();
  const { data: descriptors = [] } = useQuery({
    queryKey: ["status descriptors", namespaces, objectName],
    queryFn: () => readStatusDescriptors(namespaces, objectName),
    staleTime: Infinity,
  });
  return (
    <section className="card stack" aria-label="Service entity">
      <h2>
        {entity.kind} {entity.metadata.name}
      </h2>
      <StatusFields status={entity.status} descriptors={descriptors} namespace={namespace} />
      {entity.status ? (
        <details open={descriptors.length === 0}>
          <summary>The whole status</summary>
          <pre>{toYaml(entity.status).slice(0, MAX_STATUS_LETTERS)}</pre>
        </details>
      ) : (
        <p className="muted">Its operator has not reported on it yet.</p>
      )}
    </section>
  );
}

/** An instance of a chart has no entity. */
async function readEntity(path: string): Promise<KubeObject | null> {
  try {
    return await request<KubeObject>(path);
  } catch (error) {
    if (error instanceof ApiError && error.code === 404) return null;
    throw error;
  }
}

function Entity({ current, status }: Props): ReactNode {
  const path = commandPath(current.subject, "entity");
  const query = usePolledRead(path, () => readEntity(path), SLOW_MS);
  if (hasCode(query.error, 403)) {
    return <p className="muted">You may not read the object that the operator reports in.</p>;
  }
  return (
    <Loaded query={query} what="the service's status">
      {(entity) => entity && <EntityStatus current={current} status={status} entity={entity} />}
    </Loaded>
  );
}

export default function ServiceView({ current, status }: Props): ReactNode {
  const { hasCluster } = useSession();
  const { address, host, port, secretName } = status.connection ?? {};
  const code = (text: string | number | undefined): ReactNode => text && <code className="detail-value">{text}</code>;
  return (
    <>
      <section className="card stack" aria-label="Connection">
        <h2>Connection</h2>
        <Facts
          facts={[
            ["Address", code(address)],
            ["Host", code(host)],
            ["Port", code(port)],
            ["Secret", code(secretName)],
          ]}
        />
        {!address && !secretName && (
          <p className="muted">
            {current.summary.tone === "good"
              ? "The instance has neither a Service nor a Secret."
              : "The connection is known once the instance has been ready."}
          </p>
        )}
      </section>
      {hasCluster && <Entity current={current} status={status} />}
    </>
  );
}
