import { lazy, type ReactNode, Suspense, useMemo } from "react";
import { Button, Loading, Notice } from "../ui";
import { toYaml, type YamlError } from "../yaml/text";
import { ComponentFrame } from "./ComponentFrame";
import { COMPONENTS, componentIndexOf, componentLabel, withComponent } from "./componentDrafts";
import { componentNameOf } from "./components";
import { isObject, listAt, textAt } from "./document";
import type { Draft, EditDraft, ObjectDraft } from "./draft";
import { type Fault, faultsUnder } from "./faults";
import { nameOf, namespaceOf } from "./manifest";
import { useComponents } from "./offers";
import { firstOfEach } from "./types";
import { componentTextError, linesOf, withComponentText, withText } from "./yamlText";

const YamlEditor = lazy(() => import("../yaml/YamlEditor"));

interface ManifestProps {
  draft: ObjectDraft;
  label: string;
  error: YamlError | undefined;
  faults: Fault[];
  onChange: (text: string) => void;
}

function ManifestYaml({ draft, label, error, faults, onChange }: ManifestProps): ReactNode {
  const text = useMemo(() => draft.text ?? toYaml(draft.manifest), [draft]);
  const marks = useMemo(() => {
    if (error) {
      return [{ line: error.line, message: error.reason }];
    }
    const placed = faults.filter(({ path }) => path.length > 0 && path[0] !== COMPONENTS);
    const lines = linesOf(
      text,
      placed.map(({ path }) => path),
    );
    return placed.map(({ message }, index) => ({ line: lines[index] ?? 1, message }));
  }, [text, error, faults]);
  return (
    <>
      <Suspense fallback={<Loading what="the editor" />}>
        <YamlEditor text={text} onChange={onChange} label={label} marks={marks} />
      </Suspense>
      {error && (
        <Notice tone="warning" title="This YAML cannot be read">
          <p>{error.message}</p>
          <Button onClick={() => onChange(toYaml(draft.manifest))}>Go back to the last valid YAML</Button>
        </Notice>
      )}
    </>
  );
}

interface Props {
  draft: Draft;
  faults: Fault[];
  onEdit: EditDraft;
}

function ComponentYaml({ draft, component, faults, onEdit }: Props & { component: ObjectDraft }): ReactNode {
  const index = draft.components.indexOf(component);
  const error = useMemo(() => componentTextError(component), [component]);
  const own = useMemo(() => faultsUnder(faults, [COMPONENTS, index]), [faults, index]);
  return (
    <ManifestYaml
      draft={component}
      label={`Manifest of the ${componentLabel(component.manifest)}`}
      error={error}
      faults={own}
      onChange={(text) => onEdit((old) => withComponent(old, index, (each) => withComponentText(each, text)))}
    />
  );
}

function ComponentsYaml({ draft, faults, onEdit }: Props): ReactNode {
  const stored = useComponents(namespaceOf(draft.manifest));
  const instances = listAt(draft.manifest, "spec", "components").filter(isObject);
  const unpinned = instances.filter((instance) => !textAt(instance, "revisionName"));
  return firstOfEach([...unpinned, ...instances], componentNameOf).map((instance) => {
    const name = componentNameOf(instance);
    const index = componentIndexOf(draft, instance);
    const component = draft.components[index];
    const listed = stored.items.find((each) => nameOf(each) === name);
    return (
      <ComponentFrame key={name} draft={draft} instance={instance} index={index} stored={listed} onEdit={onEdit}>
        {component && <ComponentYaml draft={draft} component={component} faults={faults} onEdit={onEdit} />}
      </ComponentFrame>
    );
  });
}

export function YamlView({ error, ...props }: Props & { error: YamlError | undefined }): ReactNode {
  const { draft, faults, onEdit } = props;
  return (
    <div className="stack edit-yaml">
      <ManifestYaml
        draft={draft}
        label="Manifest"
        error={error}
        faults={faults}
        onChange={(text) => onEdit((old) => withText(old, text))}
      />
      <p className="muted">Kubernetes does not store comments.</p>
      {draft.manifest.kind === "ApplicationConfiguration" && <ComponentsYaml {...props} />}
    </div>
  );
}
