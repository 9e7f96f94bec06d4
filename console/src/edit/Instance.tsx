// One instance of a configuration.
import { type ReactNode, useState } from "react";
import type { JsonObject } from "../api/resources";
import { Loading } from "../ui";
import { componentNameOf, instanceNameOf, parameterSchema, workloadOf } from "./components";
import { listAt, objectAt, type Path, textAt } from "./document";
import { useEditing } from "./editing";
import { FaultsAt, NameChoices, TextField } from "./fields";
import { nameOf, V1ALPHA1 } from "./manifest";
import { toMap } from "./namedValues";
import { type Offers, ofRole } from "./offers";
import { ANY_OBJECT, FoldedFields, Properties, TypedProperties } from "./Properties";
import { INSTANCE_DATA, SCOPE_OBJECTS } from "./schemas";
import { Traits } from "./Traits";
import { definitionOfType, type Type } from "./types";

/** The controller fills these fields of a trait's kind in. */
const FILLED_IN = ["workloadRef"];

/** Returns the field that holds the properties of a trait or a scope, in the dialect in which it is written. */
export function propertiesField(holder: JsonObject): string {
  if (holder.kind !== undefined) {
    return "spec";
  }
  return holder.parameterValues === undefined ? "properties" : "parameterValues";
}

/** v1alpha2 nests a trait in its entry. */
function traitIn(entry: JsonObject): JsonObject {
  return entry.trait === undefined ? entry : objectAt(entry, "trait");
}

function traitName(entry: JsonObject): string {
  return textAt(traitIn(entry), "name") || textAt(traitIn(entry), "kind");
}

function traitType(entry: JsonObject, types: Offers<Type>): Type | undefined {
  const trait = traitIn(entry);
  const traits = ofRole(types, "trait").items;
  if (trait.kind !== undefined) {
    return definitionOfType(`${textAt(trait, "apiVersion")}.${textAt(trait, "kind")}`, traits);
  }
  return traits.find(({ name }) => name === trait.name);
}

function Trait({ entry, path, types }: { entry: JsonObject; path: Path; types: Offers<Type> }): ReactNode {
  const isNested = entry.trait !== undefined;
  const traitPath = isNested ? [...path, "trait"] : path;
  const type = traitType(entry, types);
  return (
    <>
      {isNested && <FaultsAt path={path} />}
      <FaultsAt path={traitPath} fields={["name", "apiVersion", "kind", "metadata"]} />
      <TypedProperties
        path={[...traitPath, propertiesField(traitIn(entry))]}
        label={`Properties of ${traitName(entry)}`}
        type={type}
        isPending={types.isPending}
        omitted={
          type?.resource && objectAt(traitIn(entry), propertiesField(traitIn(entry))).workloadRef === undefined
            ? FILLED_IN
            : []
        }
        allowsVariables
      />
      {isNested && <FoldedFields path={path} label="Data inputs and outputs of the trait" schema={INSTANCE_DATA} />}
    </>
  );
}

function Parameters({ component, path }: { component: JsonObject | undefined; path: Path }): ReactNode {
  const given = listAt(useEditing().manifest, ...path);
  // A field keeps its type while it is edited.
  const [schema] = useState(() => (component ? parameterSchema(component, toMap(given)) : ANY_OBJECT));
  if (component && listAt(component, "spec", "parameters").length === 0 && given.length === 0) {
    return <p className="muted">The component has no parameters.</p>;
  }
  return (
    <div className="edit-list">
      <h3>Parameters</h3>
      {!component && <p className="muted">The component's parameters are not known here.</p>}
      <Properties path={path} label="Parameters" schema={schema} isList allowsVariables />
    </div>
  );
}

interface Props {
  instance: JsonObject;
  path: Path;
  types: Offers<Type>;
  components: Offers<JsonObject>;
  /** Whether the instance's component is new, and so gets its name in its own form. */
  hasNewComponent: boolean;
  /** The form of the instance's component, or the button that opens it. */
  children: ReactNode;
}

export function Instance({ instance, path, types, components, hasNewComponent, children }: Props): ReactNode {
  const { manifest } = useEditing();
  const isV1alpha1 = manifest.apiVersion === V1ALPHA1;
  const component = components.items.find((each) => nameOf(each) === componentNameOf(instance));
  const reference = ["revisionName", "name"].find((field) => instance[field] !== undefined) ?? "componentName";
  const isPinned = reference === "revisionName";
  const others = listAt(manifest, "spec", "components").filter((other) => other !== instance);
  const scopes = listAt(manifest, "spec", "scopes").map((scope) => textAt(scope, "name"));
  const traits = listAt(instance, "traits").map((entry) => objectAt(entry));
  const parameters = components.isPending ? (
    <Loading what="the component" />
  ) : (
    <Parameters
      key={JSON.stringify([isPinned, component?.kind, listAt(component, "spec", "parameters")])}
      component={isPinned ? undefined : component}
      path={[...path, "parameterValues"]}
    />
  );
  return (
    <>
      <div className="edit-columns">
        <TextField
          path={[...path, "instanceName"]}
          label="Instance name"
          isRequired={isV1alpha1}
          placeholder={componentNameOf(instance)}
        />
        {!hasNewComponent && (
          <TextField
            path={[...path, reference]}
            label={isPinned ? "Pinned revision" : "Component"}
            isRequired
            suggestions={isPinned ? undefined : components.items.map(nameOf)}
          />
        )}
      </div>
      <FaultsAt path={path} fields={hasNewComponent ? [reference] : []} />
      {children}
      {parameters}
      <Traits
        path={[...path, "traits"]}
        types={types}
        workload={workloadOf(component, ofRole(types, "workload").items)}
        attached={traits.map((entry) => traitType(entry, types) ?? { name: traitName(entry) })}
        nameOf={traitName}
        create={(name) => (isV1alpha1 ? { name } : { trait: { name } })}
      >
        {(entry, at) => <Trait entry={entry} path={at} types={types} />}
      </Traits>
      <NameChoices path={[...path, "applicationScopes"]} label="Joins the scopes" choices={scopes} />
      {!isV1alpha1 && (
        <>
          <NameChoices path={[...path, "dependencies"]} label="Depends on" choices={others.map(instanceNameOf)} />
          <FoldedFields path={path} label="Data inputs and outputs" schema={INSTANCE_DATA} />
          <FoldedFields path={path} label="Scope objects" schema={SCOPE_OBJECTS} />
        </>
      )}
    </>
  );
}
