// What is known of the page's subject, and what follows from it for all views.
import { type Right, useRefusal } from "../api/queries";
import { COMPONENTS, type KubeObject, objectPath, SUBJECT_RESOURCES, type Subject } from "../api/resources";
import type { Summary } from "./health";
import type { Report } from "./status";

export interface Current {
  subject: Subject;
  object: KubeObject;
  report: Report;
  summary: Summary;
}

export const BEING_DELETED = "It is being deleted.";

export function subjectPath({ kind, namespace, name }: Subject): string {
  return objectPath(SUBJECT_RESOURCES[kind], namespace, name);
}

/** Returns why the user may not use a verb on the subject now. */
export function useSubjectRefusal(
  { subject, object }: Pick<Current, "subject" | "object">,
  right: Pick<Right, "verb" | "subresource">,
): string | undefined {
  const { kind, namespace, name } = subject;
  const refusal = useRefusal({ ...right, resource: SUBJECT_RESOURCES[kind], namespace, name });
  return object.metadata.deletionTimestamp ? BEING_DELETED : refusal;
}

/** The editor of a configuration also edits its components, which a developer may do without the configuration. */
export function useEditRefusal(current: Pick<Current, "subject" | "object">): string | undefined {
  const { kind, namespace } = current.subject;
  const refusal = useSubjectRefusal(current, { verb: "update" });
  const mayNotEditComponents = useRefusal({ verb: "update", resource: COMPONENTS, namespace });
  const editsComponents = kind === "applicationconfiguration" && !mayNotEditComponents;
  return editsComponents && refusal !== BEING_DELETED ? undefined : refusal;
}

/** Returns the configuration or the instance that has created the subject, and that undoes changes to it. */
export function ownerOf({ subject, object }: Pick<Current, "subject" | "object">): Subject | undefined {
  for (const owner of object.metadata.ownerReferences ?? []) {
    for (const kind of ["applicationconfiguration", "serviceinstance"] as const) {
      if (owner.kind === SUBJECT_RESOURCES[kind].kind) {
        return { kind, namespace: subject.namespace, name: owner.name };
      }
    }
  }
  return undefined;
}
