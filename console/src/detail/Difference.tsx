import { lazy, type ReactNode, Suspense, useMemo } from "react";
import type { KubeObject } from "../api/resources";
import { Loading } from "../ui";
import { comparableText } from "./manifests";

const YamlDiff = lazy(() => import("../yaml/YamlDiff"));

interface Props {
  before: KubeObject[];
  after: KubeObject[];
  label: string;
}

/** Shows how one set of manifests differs from another. */
export function Difference({ before, after, label }: Props): ReactNode {
  const beforeText = useMemo(() => comparableText(before), [before]);
  const afterText = useMemo(() => comparableText(after), [after]);
  if (beforeText === afterText) {
    return <p className="muted">The manifests are the same.</p>;
  }
  return (
    <Suspense fallback={<Loading what="the difference" />}>
      <YamlDiff before={beforeText} after={afterText} label={label} />
    </Suspense>
  );
}
