// The original schemas and the descriptors from which forms are made.
import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { request } from "../api/http";
import { CAPABILITIES, type JsonObject, type KubeObject, objectPath, PACKAGES } from "../api/resources";
import { type Descriptors, parseDescriptors } from "./descriptors";
import { isObject, valueAt } from "./paths";

const LIFETIME_MS = 30_000;

export interface FormSchema {
  /** It is empty if nothing is known of the values, which are then edited as YAML. */
  schema: JsonObject;
  descriptors: Descriptors;
  /** The published versions of a capability's package, or the revisions of its definition, in no order. */
  versions: string[];
}

interface Texts {
  schema?: string;
  descriptors?: string;
  versions?: string[];
}

export function parseFormSchema(texts: Texts): FormSchema {
  const schema: unknown = JSON.parse(texts.schema ?? "{}");
  return {
    schema: isObject(schema) ? schema : {},
    descriptors: parseDescriptors(texts.descriptors),
    versions: texts.versions ?? [],
  };
}

/** `source` identifies the schema, and is passed to `read`. */
function useFormSchema(
  source: string | undefined,
  read: (source: string) => Promise<Texts>,
): UseQueryResult<FormSchema> {
  return useQuery({
    queryKey: ["form schema", source],
    queryFn: async () => parseFormSchema(await read(source ?? "")),
    enabled: source !== undefined,
    staleTime: LIFETIME_MS,
    // Sharing would copy the schema by assignment, which loses a field named `__proto__`.
    structuralSharing: false,
  });
}

/** Reads the schema of a capability such as `trait-scaler`. Nothing is read without a name. */
export function useCapabilitySchema(name: string | undefined): UseQueryResult<FormSchema> {
  const path = name ? `${objectPath(CAPABILITIES, undefined, name)}/schema` : undefined;
  return useFormSchema(path, request<Texts>);
}

/** Has the console work out the schema of a stored definition that is not in the catalog. */
export function useDefinitionSchema(definition: JsonObject): UseQueryResult<FormSchema> {
  const revision = ["uid", "resourceVersion"].map((field) => valueAt(definition, ["metadata", field])).join("/");
  return useFormSchema(revision, () => request<Texts>("schema", { method: "POST", body: definition }));
}

/** Reads the schema of a ServicePackage such as `greeter-1.0.0`. Nothing is read without a name. */
export function usePackageSchema(
  namespace: string | undefined,
  objectName: string | undefined,
): UseQueryResult<FormSchema> {
  const path = namespace && objectName ? objectPath(PACKAGES, namespace, objectName) : undefined;
  return useFormSchema(path, async (given) => (await request<KubeObject<Texts>>(given)).spec ?? {});
}
