import type { ReactNode } from "react";
import { useRefusal } from "../api/queries";
import { type JsonObject, SECRETS } from "../api/resources";
import { Notice } from "../ui";
import { textAt } from "./document";
import { namespaceOf } from "./manifest";
import { usePackages } from "./packages";

const DEPLOYMENTS = { apiVersion: "apps/v1", plural: "deployments" };

/** The controller applies a chart's release only if the instance's writer may create each kind in it. */
export function ChartRights({ instance }: { instance: JsonObject }): ReactNode {
  const namespace = namespaceOf(instance);
  const packages = usePackages(namespace);
  const name = textAt(instance, "spec", "package");
  const type = packages.items.find((each) => each.name === name && each.type)?.type;
  const refusals = [
    useRefusal({ verb: "create", resource: DEPLOYMENTS, namespace }),
    useRefusal({ verb: "create", resource: SECRETS, namespace }),
  ].filter(Boolean);
  if (refusals.length === 0 || packages.isPending || type === "operator") {
    return null;
  }
  return (
    <Notice tone="warning" title="This instance is likely to stall">
      {refusals.join(" ")} {type ? "The package is a chart, which" : "If the package is a chart, it"} is installed only
      if you may create each kind of object in it. Ask an administrator for the role edit in this namespace.
    </Notice>
  );
}
