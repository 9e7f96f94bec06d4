// The form of an ApplicationConfiguration, in either API version.
import { type ReactNode, useState } from "react";
import type { JsonObject } from "../api/resources";
import { Button } from "../ui";
import { componentNameOf, instanceNameOf, newComponent } from "./components";
import { listAt, textAt, unusedName, withField } from "./document";
import { type Draft, entryName } from "./draft";
import { EntryList } from "./EntryList";
import { useEditing } from "./editing";
import { faultsUnder } from "./faults";
import { FaultsAt, Section, TextField } from "./fields";
import { Instance, propertiesField } from "./Instance";
import { HIDDEN_FIELDS, nameOf, toV1alpha2, V1ALPHA1 } from "./manifest";
import { NewComponent } from "./NewComponent";
import { type Offers, ofRole, useComponents, useTypes } from "./offers";
import { Picker } from "./Picker";
import { TypedProperties } from "./Properties";
import { NEW_COMPONENTS } from "./review";
import { descriptionOf, type Type } from "./types";
import { Variables } from "./Variables";

const INSTANCES = ["spec", "components"];

function Scopes({ types }: { types: Offers<Type> }): ReactNode {
  const { manifest } = useEditing();
  const scopeTypes = ofRole(types, "scope");
  const items = scopeTypes.items.map(({ defines = "", description }) => ({ name: defines, description }));
  const names = listAt(manifest, "spec", "scopes").map((scope) => textAt(scope, "name"));
  return (
    <Section
      title="Scopes"
      hint="Groups whose instances share something, such as a network. Each instance chooses which it joins."
    >
      <EntryList
        path={["spec", "scopes"]}
        noun="scope"
        offers={{ ...scopeTypes, items }}
        describe={(scope) => ({ name: textAt(scope, "name"), type: textAt(scope, "type") })}
        create={(type) => ({ name: unusedName(entryName(type.split(".").at(-1) ?? ""), names), type })}
      >
        {(scope, path) => (
          <>
            <TextField path={[...path, "name"]} label="Name" isRequired />
            <FaultsAt path={path} fields={["type"]} />
            <TypedProperties
              path={[...path, propertiesField(scope)]}
              label={`Properties of ${textAt(scope, "name")}`}
              type={scopeTypes.items.find(({ defines }) => defines === scope.type)}
              isPending={types.isPending}
              allowsVariables
            />
          </>
        )}
      </EntryList>
    </Section>
  );
}

interface Props {
  newComponents: JsonObject[];
  onEdit: (edit: (draft: Draft) => Draft) => void;
}

export function ConfigurationForm({ newComponents, onEdit }: Props): ReactNode {
  const { manifest, namespace, faults } = useEditing();
  const types = useTypes("configuration", namespace);
  const stored = useComponents(namespace);
  const [isPicking, setPicking] = useState(false);
  const components = { ...stored, items: [...newComponents, ...stored.items] };
  const choices = new Map(components.items.map((each) => [nameOf(each), descriptionOf(each) || textAt(each, "kind")]));
  const instances = listAt(manifest, ...INSTANCES);
  const isV1alpha1 = manifest.apiVersion === V1ALPHA1;
  const newIndexOf = (instance: JsonObject): number =>
    newComponents.findIndex((component) => nameOf(component) === componentNameOf(instance));

  function newInstance(componentName: string): JsonObject {
    const instanceName = unusedName(componentName, instances.map(instanceNameOf));
    return isV1alpha1 || instanceName !== componentName ? { componentName, instanceName } : { componentName };
  }

  function addComponent(type: string): void {
    const name = unusedName(entryName(type), [...choices.keys(), ...instances.map(componentNameOf)]);
    onEdit((draft) => ({
      ...draft,
      manifest: withField(draft.manifest, INSTANCES, [...instances, newInstance(name)]),
      components: [...draft.components, newComponent(name, type)],
    }));
  }

  return (
    <>
      <Section title="Instances" hint="Each runs a component, with values for its parameters, traits and scopes.">
        <EntryList
          path={INSTANCES}
          noun="instance"
          isRequired
          offers={{ ...stored, items: [...choices].map(([name, description]) => ({ name, description })) }}
          describe={(instance) => ({ name: instanceNameOf(instance), type: componentNameOf(instance) })}
          create={newInstance}
          otherFaultsOf={(instance) => faultsUnder(faults, [NEW_COMPONENTS, newIndexOf(instance)]).length}
          actions={<Button onClick={() => setPicking(true)}>Add new component</Button>}
        >
          {(instance, path) => {
            const index = newIndexOf(instance);
            const component = newComponents[index];
            return (
              <Instance instance={instance} path={path} types={types} components={components}>
                {component && (
                  <NewComponent component={component} index={index} all={newComponents} types={types} onEdit={onEdit} />
                )}
              </Instance>
            );
          }}
        </EntryList>
        {isV1alpha1 && !textAt(manifest, "metadata", "annotations", HIDDEN_FIELDS) && (
          <div className="row">
            <span className="muted">
              This is written in v1alpha1, which has no dependencies, data inputs or scope objects.
            </span>
            <Button
              variant="quiet"
              onClick={() => onEdit((draft) => ({ ...draft, manifest: toV1alpha2(draft.manifest) }))}
            >
              Edit as v1alpha2
            </Button>
          </div>
        )}
      </Section>
      <Variables />
      <Scopes types={types} />
      {isPicking && (
        <Picker
          title="The workload type of the new component"
          offers={ofRole(types, "workload")}
          onPick={addComponent}
          onClose={() => setPicking(false)}
        />
      )}
    </>
  );
}
