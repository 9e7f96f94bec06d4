// The form of a Component or a ComponentSchematic that is saved together with its configuration.
import { type ReactNode, useState } from "react";
import { COMPONENTS, withComponent } from "./componentDrafts";
import { workloadTypeOf } from "./components";
import { listAt, objectAt, type Path, textAt, type Value, withField } from "./document";
import type { Draft, EditDraft, ObjectDraft } from "./draft";
import { type Editing, EditingContext, unparsedUnder, useEditing } from "./editing";
import { faultsUnder } from "./faults";
import { FaultsAt, TextField } from "./fields";
import { nameOf } from "./manifest";
import { type Offers, ofRole } from "./offers";
import { FoldedFields, TypedProperties } from "./Properties";
import { COMPONENT_PARAMETERS, METADATA, SCHEMATIC_PARAMETERS } from "./schemas";
import type { Type } from "./types";

const NAME = ["metadata", "name"];
/** The schema of a core workload type is that of a whole ComponentSchematic, which has these fields too. */
const SCHEMATIC_FIELDS = ["workloadType", "workloadSettings", "parameters"];

interface Props {
  draft: Draft;
  component: ObjectDraft;
  types: Offers<Type>;
  onEdit: EditDraft;
}

function withComponentField(draft: Draft, index: number, path: Path, value: Value): Draft {
  return withComponent(draft, index, ({ base, manifest }) => ({ base, manifest: withField(manifest, path, value) }));
}

function renamed(draft: Draft, index: number, name: string): Draft {
  const oldName = nameOf(draft.components[index]?.manifest ?? {});
  const instances = listAt(draft.manifest, "spec", "components").map((instance) =>
    textAt(instance, "componentName") === oldName ? { ...objectAt(instance), componentName: name } : instance,
  );
  const manifest = withField(draft.manifest, ["spec", "components"], instances);
  return { ...withComponentField(draft, index, NAME, name), manifest };
}

function Spec({ types }: { types: Offers<Type> }): ReactNode {
  const { manifest } = useEditing();
  const type = workloadTypeOf(manifest, ofRole(types, "workload").items);
  const workload = { label: `Workload of ${nameOf(manifest)}`, type, isPending: types.isPending };
  const isCore = type?.kind === "WorkloadType" && type.defines?.startsWith("core.oam.dev/");
  if (manifest.kind === "Component") {
    return (
      <>
        <FaultsAt path={["spec", "workload"]} fields={["type", "apiVersion", "kind", "metadata"]} />
        <TypedProperties {...workload} path={["spec", "workload", "spec"]} omitted={isCore ? SCHEMATIC_FIELDS : []} />
        <FoldedFields path={["spec"]} label="Declared parameters" schema={COMPONENT_PARAMETERS} />
      </>
    );
  }
  if (isCore || !type) {
    return <TypedProperties {...workload} path={["spec"]} />;
  }
  return (
    <>
      <FaultsAt path={["spec"]} fields={["workloadType", "containers"]} />
      <TypedProperties {...workload} path={["spec", "workloadSettings"]} isList />
      <FoldedFields path={["spec"]} label="Declared parameters" schema={SCHEMATIC_PARAMETERS} />
    </>
  );
}

export function ComponentForm({ draft, component, types, onEdit }: Props): ReactNode {
  const outer = useEditing();
  const { base, manifest } = component;
  const index = draft.components.indexOf(component);
  // Instances find their component by its name, so a name that is in use cannot be given even while typing.
  const [takenName, setTakenName] = useState<string>();
  const usedNames = [
    ...draft.components.map((each) => nameOf(each.manifest)),
    ...listAt(draft.manifest, "spec", "components").map((each) => textAt(each, "componentName")),
  ];
  const faults = faultsUnder(outer.faults, [COMPONENTS, index]);
  const taken = { path: NAME, message: `This name is in use, so the component is still called ${nameOf(manifest)}.` };
  const editing: Editing = {
    namespace: outer.namespace,
    unparsed: unparsedUnder(outer.unparsed, [COMPONENTS, index]),
    manifest: takenName === undefined ? manifest : withField(manifest, NAME, takenName),
    faults: takenName === undefined ? faults : [taken, ...faults],
    change: (path, value) => onEdit((old) => withComponentField(old, index, path, value)),
  };

  function rename(name: string): void {
    const isTaken = name !== nameOf(manifest) && usedNames.includes(name);
    setTakenName(isTaken ? name : undefined);
    if (!isTaken) {
      onEdit((old) => renamed(old, index, name));
    }
  }

  return (
    <EditingContext value={editing}>
      {!base && <TextField path={NAME} label="Component name" isRequired onChange={rename} />}
      <FaultsAt path={[]} />
      <Spec types={types} />
      <FoldedFields path={["metadata"]} label="Labels and annotations of the component" schema={METADATA} />
    </EditingContext>
  );
}
