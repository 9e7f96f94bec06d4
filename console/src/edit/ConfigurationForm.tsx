// The form of an ApplicationConfiguration, in either API version.
import { type ReactNode, useState } from "react";
import type { JsonObject } from "../api/resources";
import { Button } from "../ui";
import { ComponentForm } from "./ComponentForm";
import { ComponentFrame } from "./ComponentFrame";
import { COMPONENTS, componentIndexOf } from "./componentDrafts";
import { componentNameOf, instanceNameOf, newComponent } from "./components";
import { listAt, textAt, unusedName, withField } from "./document";
import { type Draft, type EditDraft, entryName } from "./draft";
import { EntryList } from "./EntryList";
import { useEditing } from "./editing";
import { faultsUnder } from "./faults";
import { FaultsAt, Section, TextField } from "./fields";
import { Instance, propertiesField } from "./Instance";
import { HIDDEN_FIELDS, nameOf, namespaceOf, toV1alpha2, V1ALPHA1 } from "./manifest";
import { type Offers, ofRole, useComponents, useTypes } from "./offers";
import { Picker } from "./Picker";
import { TypedProperties } from "./Properties";
import { descriptionOf, firstOfEach, type Type } from "./types";
import { Variables } from "./Variables";

const INSTANCES = ["spec", "components"];

function Scopes({ types }: { types: Offers<Type> }): ReactNode {
  const { manifest } = useEditing();
  const scopeTypes = ofRole(types, "scope");
  const items = firstOfEach(
    scopeTypes.items.map(({ defines = "", description }) => ({ name: defines, description })),
    ({ name }) => name,
  );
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

export function ConfigurationForm({ draft, onEdit }: { draft: Draft; onEdit: EditDraft }): ReactNode {
  const { manifest, namespace, faults } = useEditing();
  const types = useTypes("configuration", namespace);
  const stored = useComponents(namespace);
  const [isPicking, setPicking] = useState(false);
  const edited = draft.components.filter(({ base }) => !base || namespaceOf(base.manifest) === namespace);
  const components = {
    ...stored,
    items: firstOfEach([...edited.map((each) => each.manifest), ...stored.items], nameOf),
  };
  const choices = new Map(components.items.map((each) => [nameOf(each), descriptionOf(each) || textAt(each, "kind")]));
  const instances = listAt(manifest, ...INSTANCES);
  const isV1alpha1 = manifest.apiVersion === V1ALPHA1;

  function newInstance(componentName: string): JsonObject {
    const instanceName = unusedName(componentName, instances.map(instanceNameOf));
    return isV1alpha1 || instanceName !== componentName ? { componentName, instanceName } : { componentName };
  }

  function addComponent(type: string): void {
    const name = unusedName(entryName(type), [...choices.keys(), ...instances.map(componentNameOf)]);
    onEdit((old) => ({
      ...old,
      manifest: withField(old.manifest, INSTANCES, [...instances, newInstance(name)]),
      components: [...old.components, { manifest: newComponent(name, type) }],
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
          otherFaultsOf={(instance) => faultsUnder(faults, [COMPONENTS, componentIndexOf(draft, instance)]).length}
          actions={<Button onClick={() => setPicking(true)}>Add new component</Button>}
        >
          {(instance, path) => {
            const index = componentIndexOf(draft, instance);
            const component = draft.components[index];
            const listed = stored.items.find((each) => nameOf(each) === componentNameOf(instance));
            const isNew = component !== undefined && !component.base;
            return (
              <Instance instance={instance} path={path} types={types} components={components} hasNewComponent={isNew}>
                <ComponentFrame draft={draft} instance={instance} index={index} stored={listed} onEdit={onEdit}>
                  {component && <ComponentForm draft={draft} component={component} types={types} onEdit={onEdit} />}
                </ComponentFrame>
              </Instance>
            );
          }}
        </EntryList>
        {isV1alpha1 && !textAt(manifest, "metadata", "annotations", HIDDEN_FIELDS) && (
          <div className="row">
            <span className="muted">
              This is written in v1alpha1, which has no dependencies, data inputs or scope objects.
            </span>
            <Button variant="quiet" onClick={() => onEdit((old) => ({ ...old, manifest: toV1alpha2(old.manifest) }))}>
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
