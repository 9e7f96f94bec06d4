// The values of an instance's releases are kept in Secrets, so the pages cannot always show them.
import { useRefusal, useSession } from "../api/queries";
import type { Subject } from "../api/resources";

const SECRETS = { apiVersion: "v1", plural: "secrets" };
const WHERE = "The values of an instance's releases are kept in Secrets";

/** Returns why the user may not read the values in an instance's releases, and so cannot restore them. */
export function useValuesRefusal({ kind, namespace }: Subject): string | undefined {
  const refusal = useRefusal({ verb: "get", resource: SECRETS, namespace });
  return refusal && kind === "serviceinstance" ? `${refusal} ${WHERE}.` : undefined;
}

/** Returns why an instance's releases come with only their package and version. */
export function useWhyValuesAreHidden(subject: Subject): string | undefined {
  const { mode } = useSession();
  const refusal = useValuesRefusal(subject);
  const isWithheld = mode === "shared" && subject.kind === "serviceinstance";
  return isWithheld ? `${WHERE}, which a shared console does not show.` : refusal;
}
