import type { KubeObject } from "../api/resources";

export const ROLES: Record<string, { one: string; many: string }> = {
  workload: { one: "Workload type", many: "Workload types" },
  trait: { one: "Trait", many: "Traits" },
  service: { one: "Package", many: "Packages" },
  scope: { one: "Scope", many: "Scopes" },
  policy: { one: "Policy", many: "Policies" },
  step: { one: "Workflow step", many: "Workflow steps" },
};

export interface Capability extends KubeObject<unknown, { uses?: number }> {
  spec: {
    role: string;
    definition: { kind: string; namespace: string; name: string };
    description?: string;
    appliesTo?: string[];
    conflictsWith?: string[];
  };
}

/** Returns the name that users write. A package's object also has its version in its name. */
export function writtenName({ metadata, spec }: Capability): string {
  return spec.role === "service" ? metadata.name.replace(/^service-/, "") : spec.definition.name;
}
