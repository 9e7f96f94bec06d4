// Tells from an object's marks which tool applies it.
import type { JsonObject, KubeObject } from "../api/resources";
import { objectAt, textAt, unlessEmpty, withField } from "./document";
import { manifestOf } from "./manifest";

export interface Manager {
  tool: "Helm" | "Flux" | "Argo CD";
  /** What applies the object, such as `the release shop/web`. */
  source: string;
}

export type AnyObject = KubeObject<unknown, unknown> | JsonObject;

const MARK =
  /^(meta\.helm\.sh\/release-|(kustomize|helm)\.toolkit\.fluxcd\.io\/name|argocd\.argoproj\.io\/(tracking-id|instance)$)/;

export function managerOf(object: AnyObject): Manager | undefined {
  const label = (name: string): string => textAt(object as JsonObject, "metadata", "labels", name);
  const annotation = (name: string): string => textAt(object as JsonObject, "metadata", "annotations", name);
  const qualified = (namespace: string, name: string): string => (namespace ? `${namespace}/${name}` : name);

  // Flux comes first, since its releases have Helm's marks too.
  for (const [group, kind] of Object.entries({ helm: "HelmRelease", kustomize: "Kustomization" })) {
    const name = label(`${group}.toolkit.fluxcd.io/name`);
    if (name) {
      return { tool: "Flux", source: `the ${kind} ${qualified(label(`${group}.toolkit.fluxcd.io/namespace`), name)}` };
    }
  }
  const application =
    annotation("argocd.argoproj.io/tracking-id").split(":")[0] || label("argocd.argoproj.io/instance");
  if (application) {
    return { tool: "Argo CD", source: `the application ${application}` };
  }
  const release = annotation("meta.helm.sh/release-name");
  if (release) {
    return { tool: "Helm", source: `the release ${qualified(annotation("meta.helm.sh/release-namespace"), release)}` };
  }
  return undefined;
}

/** Returns an object as it belongs in a chart or a repository, without the marks that the tool adds itself. */
export function sourceOf(object: AnyObject): JsonObject {
  let manifest = manifestOf(object as JsonObject);
  for (const field of ["labels", "annotations"]) {
    const own = Object.entries(objectAt(manifest, "metadata", field)).filter(([name]) => !MARK.test(name));
    manifest = withField(manifest, ["metadata", field], unlessEmpty(Object.fromEntries(own)));
  }
  return manifest;
}
