// Kubernetes' objects, and the paths of the kinds that the console knows.

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [field: string]: Json | undefined };

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  finalizers?: string[];
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: { apiVersion: string; kind: string; name: string; uid: string }[];
  managedFields?: { manager?: string; operation?: string; subresource?: string; time?: string }[];
}

export interface KubeObject<Spec = JsonObject, Status = JsonObject> {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  spec?: Spec;
  status?: Status;
}

export interface List<T> {
  metadata: { resourceVersion?: string; continue?: string };
  items: T[];
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
}

/** The kinds that the console lists as applications, by the word for each in its addresses. */
export const SUBJECT_RESOURCES = {
  application: { apiVersion: "core.oam.dev/v1beta1", kind: "Application", plural: "applications" },
  applicationconfiguration: {
    apiVersion: "core.oam.dev/v1alpha2",
    kind: "ApplicationConfiguration",
    plural: "applicationconfigurations",
  },
  serviceinstance: { apiVersion: "packages.oam.dev/v1alpha1", kind: "ServiceInstance", plural: "serviceinstances" },
} satisfies Record<string, Resource>;

export type SubjectKind = keyof typeof SUBJECT_RESOURCES;

export interface Subject {
  kind: SubjectKind;
  namespace: string;
  name: string;
}

export const CAPABILITIES: Resource = {
  apiVersion: "catalog.oam.dev/v1alpha1",
  kind: "Capability",
  plural: "capabilities",
};
export const COMPONENTS: Resource = { apiVersion: "core.oam.dev/v1alpha2", kind: "Component", plural: "components" };
export const SECRETS: Resource = { apiVersion: "v1", kind: "Secret", plural: "secrets" };
export const PACKAGES: Resource = {
  apiVersion: "packages.oam.dev/v1alpha1",
  kind: "ServicePackage",
  plural: "servicepackages",
};

export function isSubjectKind(word: string | undefined): word is SubjectKind {
  return word !== undefined && Object.hasOwn(SUBJECT_RESOURCES, word);
}

export function groupOf({ apiVersion }: Pick<Resource, "apiVersion">): string {
  return apiVersion.includes("/") ? (apiVersion.split("/")[0] ?? "") : "";
}

/** Returns the path of a collection. Without a namespace, it is that of all namespaces or of a cluster-scoped kind. */
export function collectionPath(resource: Omit<Resource, "kind">, namespace?: string): string {
  const version = resource.apiVersion.split("/").map(encodeURIComponent).join("/");
  const within = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : "";
  return `cluster/${groupOf(resource) ? "apis" : "api"}/${version}${within}/${encodeURIComponent(resource.plural)}`;
}

export function objectPath(resource: Omit<Resource, "kind">, namespace: string | undefined, name: string): string {
  return `${collectionPath(resource, namespace)}/${encodeURIComponent(name)}`;
}

/** Returns the path of one of the console's own commands for a subject, such as `status`. */
export function commandPath({ kind, namespace, name }: Subject, command: string): string {
  return `commands/${[namespace, kind, name, command].map(encodeURIComponent).join("/")}`;
}
