import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useRefusal, useSession } from "../api/queries";
import type { JsonObject } from "../api/resources";
import { Button, Failure } from "../ui";
import { componentDraftOf, componentIndexOf, componentLabel } from "./componentDrafts";
import { textAt, type Value } from "./document";
import type { Draft, EditDraft } from "./draft";
import { nameOf, namespaceOf } from "./manifest";
import { readStored, resourceOf } from "./store";

interface Props {
  /** The stored component, as it was listed. */
  component: JsonObject;
  instance: Value;
  onEdit: EditDraft;
}

function useEditRefusal(component: JsonObject, instance: Value): string | undefined {
  const namespace = namespaceOf(component);
  const isPlatforms = useSession().platformNamespaces.includes(namespace);
  const mayNotUpdate = useRefusal({
    verb: "update",
    resource: resourceOf(component),
    namespace,
    name: nameOf(component),
  });
  if (textAt(instance, "revisionName")) {
    return "The instance is pinned to a revision of its component, and a revision does not change.";
  }
  if (isPlatforms) {
    return `It belongs to the platform namespace ${namespace}, so every namespace may use it. Change it with kubectl.`;
  }
  return mayNotUpdate;
}

/** Reads the component again, since an edit of the listed copy could begin with a conflict. */
async function readComponent(listed: JsonObject): Promise<JsonObject> {
  const stored = await readStored(listed);
  if (!stored) {
    throw new Error(`The ${componentLabel(listed)} has been deleted.`);
  }
  return stored;
}

function withStoredComponent(draft: Draft, stored: JsonObject): Draft {
  const isThere = componentIndexOf(draft, { componentName: nameOf(stored) }) >= 0;
  return isThere ? draft : { ...draft, components: [...draft.components, componentDraftOf(stored)] };
}

/** Adds the stored component of an instance to the draft. */
export function EditComponentButton({ component, instance, onEdit }: Props): ReactNode {
  const refusal = useEditRefusal(component, instance);
  const reading = useMutation({
    mutationFn: () => readComponent(component),
    onSuccess: (stored) => onEdit((draft) => withStoredComponent(draft, stored)),
  });
  return (
    <>
      <Button refusal={refusal} onClick={() => reading.mutate()}>
        Edit the {componentLabel(component)}
      </Button>
      {reading.error && <Failure title="Cannot read the component" error={reading.error} />}
    </>
  );
}
