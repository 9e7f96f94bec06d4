// The values of an instance's releases are kept in Secrets, so the pages cannot always show them.
import { useRefusal, useSession } from "../api/queries";
import { SECRETS, type Subject } from "../api/resources";

const WHERE = "The values of an instance's releases are kept in Secrets";

/** Returns why an instance's releases come with only their package and version, and so cannot be restored. */
export function useWhyValuesAreHidden({ kind, namespace }: Subject): string | undefined {
  const { mode } = useSession();
  const refusal = useRefusal({ verb: "get", resource: SECRETS, namespace });
  if (kind !== "serviceinstance") {
    return undefined;
  }
  return mode === "shared" ? `${WHERE}, which a shared console does not read.` : refusal && `${refusal} ${WHERE}.`;
}
