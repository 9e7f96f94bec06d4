import { lazy, type ReactNode, Suspense, useMemo } from "react";
import type { JsonObject } from "../api/resources";
import { Loading } from "../ui";
import { toYaml } from "../yaml/text";
import { inOrderOf } from "./document";

const YamlDiff = lazy(() => import("../yaml/YamlDiff"));

export function ManifestDiff({
  before,
  after,
  label,
}: {
  before?: JsonObject;
  after: JsonObject;
  label: string;
}): ReactNode {
  const texts = useMemo(() => ({ before: toYaml(before), after: toYaml(inOrderOf(before, after)) }), [before, after]);
  return (
    <Suspense fallback={<Loading what="the differences" />}>
      <YamlDiff {...texts} label={label} />
    </Suspense>
  );
}
