// The graph of an ApplicationConfiguration.
import type { Json, KubeObject } from "../../api/resources";
import type { Current } from "../current";
import { healthOf } from "../health";
import { at, itemsAt, textAt, textsAt } from "../json";
import type { ConfigurationStatus, InstanceStatus } from "../status";
import { type Dependency, type GraphNode, type Model, modelOf, objectNode } from "./model";

interface Entry {
  name: string;
  /** The other names by which the spec may refer to the instance. */
  aliases: string[];
  written: Json;
}

const idOf = (instance: string): string => `instance/${instance}`;

/** Names the entries of the spec. One without `instanceName` keeps the name that the status records for it. */
function entriesOf(configuration: KubeObject): Entry[] {
  const components = itemsAt(configuration.spec, "components");
  const taken = new Set(components.map((written) => textAt(written, "instanceName")));
  const running = itemsAt(configuration.status, "workloads");
  return components.map((written) => {
    const given = textAt(written, "instanceName");
    if (given) {
      return { name: given, aliases: [], written };
    }
    const pin = textAt(written, "revisionName");
    const component = textAt(written, "componentName") ?? pin?.replace(/-v\d+$/, "") ?? "";
    const candidates = running.filter(
      (each) => textAt(each, "componentName") === component && !taken.has(textAt(each, "instanceName")),
    );
    const match = candidates.find((each) => textAt(each, "pinnedRevisionName") === pin) ?? candidates[0];
    const name = textAt(match, "instanceName") ?? (taken.has(component) && pin ? pin : component);
    taken.add(name);
    return { name, aliases: pin ? [pin, component] : [component], written };
  });
}

function dependenciesOf(entries: Entry[]): Dependency[] {
  const names = new Map(entries.flatMap(({ name, aliases }) => aliases.map((alias) => [alias, name])));
  const producers = new Map<string | undefined, string>();
  const partsOf = (written: Json): Json[] => [written, ...itemsAt(written, "traits")];
  for (const { name, written } of entries) {
    names.set(name, name);
    for (const output of partsOf(written).flatMap((part) => itemsAt(part, "dataOutputs"))) {
      producers.set(textAt(output, "name"), name);
    }
  }

  const dependencies: Dependency[] = [];
  for (const { name, written } of entries) {
    const add = (awaited: string | undefined, value?: string): void => {
      if (awaited) dependencies.push({ from: idOf(name), to: idOf(awaited), values: value ? [value] : [] });
    };
    for (const awaited of textsAt(written, "dependencies")) {
      add(names.get(awaited));
    }
    for (const part of partsOf(written)) {
      for (const input of itemsAt(part, "dataInputs")) {
        const output = textAt(input, "valueFrom", "dataOutputName");
        add(producers.get(output), output);
      }
      const owner = at(part, "trait") ?? part;
      for (const value of [...itemsAt(owner, "parameterValues"), ...itemsAt(owner, "properties")]) {
        add(names.get(textAt(value, "from", "component") ?? ""), textAt(value, "name"));
      }
    }
  }
  return dependencies;
}

function instanceNode(instance: InstanceStatus, namespace: string): GraphNode {
  const { name, rollout } = instance;
  const traits = (instance.traits ?? []).map((trait) => ({
    id: `trait/${name}/${trait.name}`,
    kind: "Trait",
    name: trait.name,
    health: healthOf(trait.status),
    message: trait.message,
    facts: [],
    children: (trait.objects ?? []).map((object) => objectNode(object, namespace)),
  }));
  return {
    id: idOf(name),
    kind: "Instance",
    name,
    health: healthOf(instance.status),
    message: instance.message,
    facts: [
      ["Revision", instance.revision],
      ["Rollout", rollout && `Batch ${rollout.batch} of ${rollout.batches}`],
    ],
    children: [...(instance.objects ?? []).map((object) => objectNode(object, namespace)), ...traits],
  };
}

export function configurationModel(current: Current, status: ConfigurationStatus): Model {
  const { namespace } = current.subject;
  const entries = entriesOf(current.object);
  const reported = new Set(status.instances.map(({ name }) => name));
  const unreported = entries.filter(({ name }) => !reported.has(name)).map(({ name }) => ({ name, status: "" }));
  const children = [
    ...[...status.instances, ...unreported].map((instance) => instanceNode(instance, namespace)),
    ...status.otherObjects.map((object) => objectNode(object, namespace)),
  ];
  return modelOf(current, children, dependenciesOf(entries));
}
