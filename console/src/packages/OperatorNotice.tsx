import type { ReactNode } from "react";
import { useGet } from "../api/queries";
import { type KubeObject, objectPath, PACKAGES } from "../api/resources";
import { Notice } from "../ui";

type Package = KubeObject<{ package: string; version: string; type: string }>;

/** Says that publishing does not install an operator. `objectName` is that of a ServicePackage, such as `etcd-0.9.4`. */
export function OperatorNotice({ namespace, objectName }: { namespace: string; objectName: string }): ReactNode {
  const { data, isError } = useGet<Package>(objectPath(PACKAGES, namespace, objectName));
  const spec = data?.spec;
  if (spec?.type === "operator") {
    return (
      <Notice tone="neutral" title="An administrator has to install this operator">
        <p>
          Publishing does not install it, and no instance starts before that. Unless it has been done, the command is:
        </p>
        <code>{`oam-apiserver package install ${spec.package} --version ${spec.version} -n ${namespace}`}</code>
      </Notice>
    );
  }
  // Only the ServicePackage has the type, and not every user may read that.
  if (isError && !spec) {
    return (
      <p className="muted">
        If this is an operator's package, its instances start only after an administrator has run{" "}
        <code>oam-apiserver package install</code>.
      </p>
    );
  }
  return null;
}
