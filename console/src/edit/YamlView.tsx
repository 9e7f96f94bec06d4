import { lazy, type ReactNode, Suspense, useMemo } from "react";
import { Button, Loading, Notice } from "../ui";
import { toYaml, type YamlError } from "../yaml/text";
import type { Draft } from "./draft";
import type { Fault } from "./faults";
import { nameOf } from "./manifest";
import { NEW_COMPONENTS } from "./review";
import { linesOf } from "./yamlText";

const YamlEditor = lazy(() => import("../yaml/YamlEditor"));

interface Props {
  draft: Draft;
  error: YamlError | undefined;
  faults: Fault[];
  onChange: (text: string) => void;
}

export function YamlView({ draft, error, faults, onChange }: Props): ReactNode {
  const text = useMemo(() => draft.text ?? toYaml(draft.manifest), [draft]);
  const marks = useMemo(() => {
    if (error) {
      return [{ line: error.line, message: error.reason }];
    }
    const placed = faults.filter(({ path }) => path.length > 0 && path[0] !== NEW_COMPONENTS);
    const lines = linesOf(
      text,
      placed.map(({ path }) => path),
    );
    return placed.map(({ message }, index) => ({ line: lines[index] ?? 1, message }));
  }, [text, error, faults]);
  return (
    <div className="stack edit-yaml">
      <Suspense fallback={<Loading what="the editor" />}>
        <YamlEditor text={text} onChange={onChange} label="Manifest" marks={marks} />
      </Suspense>
      {error && (
        <Notice tone="warning" title="This YAML cannot be read">
          <p>{error.message}</p>
          <Button onClick={() => onChange(toYaml(draft.manifest))}>Go back to the last valid YAML</Button>
        </Notice>
      )}
      <p className="muted">
        Kubernetes does not store comments.
        {draft.components.length > 0 && ` The form has the new components: ${draft.components.map(nameOf).join(", ")}.`}
      </p>
    </div>
  );
}
