import { type ReactNode, useState } from "react";
import type { JsonObject } from "../api/resources";
import { listAt, type Path, textAt, type Value, withField } from "./document";
import type { Draft } from "./draft";
import { type Editing, EditingContext, unparsedUnder, useEditing } from "./editing";
import { faultsUnder } from "./faults";
import { FaultsAt, TextField } from "./fields";
import { nameOf } from "./manifest";
import type { Offers } from "./offers";
import { TypedProperties } from "./Properties";
import { NEW_COMPONENTS } from "./review";
import type { Type } from "./types";

const NAME = ["metadata", "name"];
/** The schema of a core workload type is that of a whole ComponentSchematic. */
const SCHEMATIC_FIELDS = ["workloadType", "workloadSettings", "parameters"];

interface Props {
  component: JsonObject;
  index: number;
  all: JsonObject[];
  types: Offers<Type>;
  onEdit: (edit: (draft: Draft) => Draft) => void;
}

function withComponentField(draft: Draft, index: number, path: Path, value: Value): Draft {
  return { ...draft, components: draft.components.with(index, withField(draft.components[index] ?? {}, path, value)) };
}

function renamed(draft: Draft, index: number, name: string): Draft {
  const oldName = nameOf(draft.components[index] ?? {});
  const instances = listAt(draft.manifest, "spec", "components").map((instance) =>
    textAt(instance, "componentName") === oldName ? { ...(instance as JsonObject), componentName: name } : instance,
  );
  const manifest = withField(draft.manifest, ["spec", "components"], instances);
  return { ...withComponentField(draft, index, NAME, name), manifest };
}

/** Edits a Component that is created together with its configuration. */
export function NewComponent({ component, index, all, types, onEdit }: Props): ReactNode {
  const outer = useEditing();
  // Instances find their component by its name, so a name that is in use cannot be given even while typing.
  const [takenName, setTakenName] = useState<string>();
  const usedNames = [
    ...all.map(nameOf),
    ...listAt(outer.manifest, "spec", "components").map((each) => textAt(each, "componentName")),
  ];
  const faults = faultsUnder(outer.faults, [NEW_COMPONENTS, index]);
  const taken = { path: NAME, message: `This name is in use, so the component is still called ${nameOf(component)}.` };
  const editing: Editing = {
    namespace: outer.namespace,
    unparsed: unparsedUnder(outer.unparsed, [NEW_COMPONENTS, index]),
    manifest: takenName === undefined ? component : withField(component, NAME, takenName),
    faults: takenName === undefined ? faults : [taken, ...faults],
    change: (path, value) => onEdit((draft) => withComponentField(draft, index, path, value)),
  };
  const typeName = textAt(component, "spec", "workload", "type");
  const type = types.items.find(({ role, name }) => role === "workload" && name === typeName);

  function rename(name: string): void {
    const isTaken = name !== nameOf(component) && usedNames.includes(name);
    setTakenName(isTaken ? name : undefined);
    if (!isTaken) {
      onEdit((draft) => renamed(draft, index, name));
    }
  }

  return (
    <EditingContext value={editing}>
      <TextField
        path={NAME}
        label="Component name"
        isRequired
        onChange={rename}
        hint={`A new Component of the type ${typeName}, which is saved together with the configuration.`}
      />
      <FaultsAt path={[]} />
      <FaultsAt path={["spec", "workload"]} fields={["type"]} />
      <TypedProperties
        path={["spec", "workload", "spec"]}
        label={`Workload of ${nameOf(component)}`}
        type={type}
        isPending={types.isPending}
        omitted={type?.kind === "WorkloadType" ? SCHEMATIC_FIELDS : []}
      />
    </EditingContext>
  );
}
