// Makes the graph of a subject, and reads what its status lacks for that.
import { useMemo } from "react";
import { request } from "../../api/http";
import { useSession } from "../../api/queries";
import { collectionPath, commandPath, type List } from "../../api/resources";
import type { Current } from "../current";
import { serviceSummary } from "../health";
import { PODS, type Pod } from "../pods";
import { hasCode, usePolled, usePolledRead } from "../polling";
import type { ServiceStatus } from "../status";
import { applicationModel } from "./application";
import { configurationModel } from "./configuration";
import { LOCAL_CLUSTER, type Model } from "./model";
import { useOrigins } from "./origins";
import { type Surroundings, serviceModel, WORKLOAD_KINDS } from "./service";

const MAX_PODS = 500;
const INTERVAL_MS = 5000;

function noteOnPods(error: Error | null, pods: List<Pod> | undefined): string | undefined {
  if (error) {
    return hasCode(error, 403) ? "you may not see its pods" : `cannot read its pods: ${error.message}`;
  }
  return pods?.metadata.continue ? `only ${MAX_PODS} pods of the namespace were read` : undefined;
}

function useSurroundings({ subject, report }: Current): Surroundings {
  const { hasCluster } = useSession();
  const status = report.kind === "serviceinstance" ? report.status : undefined;
  const hasPods = hasCluster && status?.objects?.some(({ kind }) => WORKLOAD_KINDS.includes(kind));
  const podsPath = `${collectionPath(PODS, subject.namespace)}?limit=${MAX_PODS}`;
  const { data: pods, error } = usePolled<List<Pod>>(hasPods ? podsPath : undefined, INTERVAL_MS);

  const names = status?.dependencies?.map(({ name }) => name) ?? [];
  const readDependencies = async (): Promise<Surroundings["dependencies"]> => {
    const reads = names.map(async (name) => {
      const reading = request<ServiceStatus>(commandPath({ ...subject, name }, "status"));
      return [name, await reading.then(serviceSummary, () => undefined)];
    });
    return Object.fromEntries(await Promise.all(reads));
  };
  const key = names.length > 0 ? ["dependencies", subject.namespace, names] : undefined;
  const { data: dependencies } = usePolledRead(key, readDependencies, INTERVAL_MS);
  return useMemo(
    () => ({ pods: pods?.items ?? [], note: noteOnPods(error, pods), dependencies: dependencies ?? {} }),
    [pods, error, dependencies],
  );
}

export function useModel(current: Current): Model {
  const { subject, report } = current;
  const localObjects = report.kind === "application" ? report.status.clusters[LOCAL_CLUSTER]?.objects : undefined;
  const origins = useOrigins(subject, localObjects ?? []);
  const surroundings = useSurroundings(current);
  return useMemo(() => {
    switch (current.report.kind) {
      case "application":
        return applicationModel(current, current.report.status, origins ?? {});
      case "applicationconfiguration":
        return configurationModel(current, current.report.status);
      case "serviceinstance":
        return serviceModel(current, current.report.status, surroundings);
    }
  }, [current, origins, surroundings]);
}
