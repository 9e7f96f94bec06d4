// The form of a KubeVela Application.
import type { ReactNode } from "react";
import type { Json, JsonObject } from "../api/resources";
import { listAt, type Path, textAt, unusedName } from "./document";
import { entryName } from "./draft";
import { EntryList } from "./EntryList";
import { useEditing } from "./editing";
import { FaultsAt, NameChoices, Section, TextField } from "./fields";
import { type Offers, ofRole, useTypes } from "./offers";
import { FoldedFields, TypedProperties } from "./Properties";
import { COMPONENT_DATA, STEP_SETTINGS, WORKFLOW_SETTINGS } from "./schemas";
import { componentNameFor } from "./suggestedName";
import { Traits } from "./Traits";
import type { Role, Type } from "./types";

interface EntryProps {
  entry: JsonObject;
  path: Path;
  types: Offers<Type>;
}

const STEPS = ["spec", "workflow", "steps"];

function namesOf(entries: Json[]): string[] {
  return entries.map((entry) => textAt(entry, "name"));
}

function describe(entry: JsonObject): { name: string; type: string } {
  return { name: textAt(entry, "name"), type: textAt(entry, "type") };
}

function newEntry(type: string, siblings: Json[]): JsonObject {
  return { name: unusedName(entryName(type), namesOf(siblings)), type };
}

function typeOf(entry: Json, types: Offers<Type>, role: Role): Type | undefined {
  return types.items.find((type) => type.role === role && type.name === textAt(entry, "type"));
}

function NameAndType({ path, types, typeRole }: Omit<EntryProps, "entry"> & { typeRole: Role }): ReactNode {
  const suggestions = ofRole(types, typeRole).items.map(({ name }) => name);
  return (
    <div className="edit-columns">
      <TextField path={[...path, "name"]} label="Name" isRequired={typeRole === "workload"} />
      <TextField path={[...path, "type"]} label="Type" isRequired suggestions={suggestions} />
    </div>
  );
}

function EntryProperties({ entry, path, types, typeRole }: EntryProps & { typeRole: Role }): ReactNode {
  const components = namesOf(listAt(useEditing().manifest, "spec", "components"));
  const appliesComponent = typeRole === "step" && entry.type === "apply-component";
  return (
    <>
      <FaultsAt path={path} fields={typeRole === "trait" ? ["type"] : []} />
      <TypedProperties
        path={[...path, "properties"]}
        label={`Properties of ${textAt(entry, "name") || textAt(entry, "type")}`}
        type={typeOf(entry, types, typeRole)}
        isPending={types.isPending}
        suggestions={appliesComponent ? { component: components } : undefined}
      />
    </>
  );
}

function Component({ entry, path, types }: EntryProps): ReactNode {
  const others = listAt(useEditing().manifest, "spec", "components").filter((other) => other !== entry);
  const attached = listAt(entry, "traits").map(
    (trait) => typeOf(trait, types, "trait") ?? { name: textAt(trait, "type") },
  );
  return (
    <>
      <NameAndType path={path} types={types} typeRole="workload" />
      <EntryProperties entry={entry} path={path} types={types} typeRole="workload" />
      <Traits
        path={[...path, "traits"]}
        types={types}
        workload={typeOf(entry, types, "workload") ?? { name: textAt(entry, "type") }}
        attached={attached}
        nameOf={(trait) => textAt(trait, "type")}
        create={(type) => ({ type })}
      >
        {(trait, at) => <EntryProperties entry={trait} path={at} types={types} typeRole="trait" />}
      </Traits>
      <NameChoices path={[...path, "dependsOn"]} label="Depends on" choices={namesOf(others)} />
      <FoldedFields path={path} label="Inputs and outputs" schema={COMPONENT_DATA} />
    </>
  );
}

function Steps({ path, types }: Omit<EntryProps, "entry">): ReactNode {
  const { manifest } = useEditing();
  const isTop = path.length === STEPS.length;
  const all = listAt(manifest, ...STEPS).flatMap((step) => [step, ...listAt(step, "subSteps")]);
  const siblings = listAt(manifest, ...path);
  return (
    <EntryList
      path={path}
      noun={isTop ? "step" : "sub-step"}
      isOrdered
      offers={ofRole(types, "step")}
      describe={describe}
      create={(type) => newEntry(type, all)}
    >
      {(step, at) => (
        <>
          <NameAndType path={at} types={types} typeRole="step" />
          {isTop && step.type === "step-group" ? (
            <>
              <FaultsAt path={at} fields={["properties"]} />
              <Steps path={[...at, "subSteps"]} types={types} />
            </>
          ) : (
            <EntryProperties entry={step} path={at} types={types} typeRole="step" />
          )}
          <NameChoices
            path={[...at, "dependsOn"]}
            label="Depends on"
            choices={namesOf(siblings.filter((other) => other !== step))}
          />
          <FoldedFields path={at} label="Condition, timeout, inputs and outputs" schema={STEP_SETTINGS} />
        </>
      )}
    </EntryList>
  );
}

export function ApplicationForm(): ReactNode {
  const { manifest, namespace } = useEditing();
  const types = useTypes("application", namespace);
  const componentCount = listAt(manifest, "spec", "components").length;
  return (
    <>
      <Section title="Components" hint="What runs. Each component has a type, and may have traits.">
        <EntryList
          path={["spec", "components"]}
          noun="component"
          isRequired
          offers={ofRole(types, "workload")}
          describe={describe}
          create={(type) => ({ name: componentNameFor(manifest, type, componentCount), type })}
        >
          {(entry, path) => <Component entry={entry} path={path} types={types} />}
        </EntryList>
      </Section>
      <Section title="Policies" hint="Rules for the whole application, such as where it runs and what is kept.">
        <EntryList
          path={["spec", "policies"]}
          noun="policy"
          offers={ofRole(types, "policy")}
          describe={describe}
          create={(type) => newEntry(type, listAt(manifest, "spec", "policies"))}
        >
          {(entry, path) => (
            <>
              <NameAndType path={path} types={types} typeRole="policy" />
              <EntryProperties entry={entry} path={path} types={types} typeRole="policy" />
            </>
          )}
        </EntryList>
      </Section>
      <Section title="Workflow" hint="The steps that deploy it. Without any, all components are applied.">
        <FaultsAt path={["spec", "workflow"]} />
        <Steps path={STEPS} types={types} />
        <FoldedFields path={["spec", "workflow"]} label="Workflow settings" schema={WORKFLOW_SETTINGS} />
      </Section>
    </>
  );
}
