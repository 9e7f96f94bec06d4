// The graph of a KubeVela Application.
import type { Json, KubeObject } from "../../api/resources";
import type { Current } from "../current";
import { type Health, healthOf, NOT_REPORTED, worstOf } from "../health";
import { groupBy, itemsAt, textAt, textsAt } from "../json";
import type { ApplicationStatus, ClusterStatus, ComponentStatus, Judgement, ObjectStatus } from "../status";
import { type Dependency, type GraphNode, LOCAL_CLUSTER, type Model, modelOf, objectNode } from "./model";

/** The component and the trait that have rendered each object, by `originKey`. */
export type Origins = Record<string, { component?: string; trait?: string }>;

export function originKey({ kind, namespace, name }: Pick<ObjectStatus, "kind" | "namespace" | "name">): string {
  return `${kind}/${namespace ?? ""}/${name}`;
}

/** Returns which component waits for which, by what the components and the steps that apply them declare. */
function componentDependencies(application: KubeObject): Dependency[] {
  const components = itemsAt(application.spec, "components");
  const steps = itemsAt(application.spec, "workflow", "steps").flatMap((step) => [step, ...itemsAt(step, "subSteps")]);
  const parts: { component: string; written: Json; isStep: boolean }[] = [
    ...components.map((written) => ({ component: textAt(written, "name") ?? "", written, isStep: false })),
    ...steps.map((written) => ({ component: textAt(written, "properties", "component") ?? "", written, isStep: true })),
  ];
  const appliedBy = new Map(
    parts.filter(({ isStep }) => isStep).map(({ component, written }) => [textAt(written, "name"), component]),
  );
  const producers = new Map(
    parts.flatMap(({ component, written }) =>
      itemsAt(written, "outputs").map((output) => [textAt(output, "name"), component]),
    ),
  );
  return parts.flatMap(({ component: from, written, isStep }) => {
    const awaited = textsAt(written, "dependsOn").map((name) => (isStep ? (appliedBy.get(name) ?? name) : name));
    const inputs = itemsAt(written, "inputs").map((input) => textAt(input, "from") ?? "");
    return [
      ...awaited.map((to) => ({ from, to, values: [] })),
      // An input may name a field inside an output.
      ...inputs.map((input) => ({
        from,
        to: producers.get(input) ?? producers.get(input.split(".")[0]) ?? "",
        values: [input],
      })),
    ];
  });
}

function judged({ healthy, pending }: Judgement): Health {
  if (pending) {
    return healthOf("Waiting");
  }
  return healthy ? { tone: "good", word: "Healthy" } : healthOf("Unhealthy");
}

const idOf = (cluster: string, component: string): string => `component/${cluster}/${component}`;

function componentNode(cluster: string, component: ComponentStatus, type: string | undefined): GraphNode {
  const { name, message, namespace } = component;
  return {
    id: idOf(cluster, name),
    kind: "Component",
    name,
    health: judged(component),
    message,
    facts: [["Type", type], ["Namespace", namespace], ...Object.entries(component.details ?? {})],
    children: (component.traits ?? []).map((trait) => ({
      id: `trait/${cluster}/${name}/${trait.type}`,
      kind: "Trait",
      name: trait.type,
      health: judged(trait),
      message: trait.message,
      facts: Object.entries(trait.details ?? {}),
      children: [],
    })),
  };
}

type Types = Map<string, string | undefined>;

/** Returns a cluster's components with their objects, and then the objects that belong to none. */
function partsOf(cluster: string, { components, objects }: ClusterStatus, types: Types, origins: Origins): GraphNode[] {
  const placed = components.map((each) => ({ ...each, node: componentNode(cluster, each, types.get(each.name)) }));
  const byName = groupBy(placed, ({ name }) => name);
  const others: GraphNode[] = [];
  // The status lists objects in the order in which they were last applied, which must not move them in the graph.
  for (const object of objects.toSorted((one, other) => originKey(one).localeCompare(originKey(other)))) {
    // Without its labels, an object is taken to be that of the component whose name it has.
    const origin = origins[originKey(object)] ?? { component: object.name };
    const namesakes = byName.get(origin.component ?? "") ?? [];
    const component = (namesakes.find(({ namespace }) => namespace === object.namespace) ?? namesakes[0])?.node;
    const trait = component?.children.find(({ kind, name }) => kind === "Trait" && name === origin.trait);
    const siblings = (trait ?? component)?.children ?? others;
    siblings.push(objectNode(object, object.namespace ?? "", cluster));
  }
  return [...placed.map(({ node }) => node), ...others];
}

function clusterNode(name: string, children: GraphNode[]): GraphNode {
  const tone = worstOf(children.map(({ health }) => health.tone));
  const word = { good: "Healthy", neutral: "Applied", busy: "Progressing", warning: "Not ready", bad: "Unhealthy" }[
    tone
  ];
  return { id: `cluster/${name}`, kind: "Cluster", name, health: { tone, word }, facts: [], children };
}

export function applicationModel(current: Current, status: ApplicationStatus, origins: Origins): Model {
  const written = itemsAt(current.object.spec, "components");
  const types: Types = new Map(written.map((each) => [textAt(each, "name") ?? "", textAt(each, "type")]));
  const clusters = Object.entries(status.clusters);
  const isOnlyLocal = clusters.every(([name]) => name === LOCAL_CLUSTER);
  const reported = new Set(clusters.flatMap(([, { components }]) => components.map(({ name }) => name)));
  const unreported = [...types]
    .filter(([name]) => !reported.has(name))
    .map(([name, type]) => ({ ...componentNode(LOCAL_CLUSTER, { name, healthy: false }, type), health: NOT_REPORTED }));
  const children = clusters.flatMap(([name, cluster]) => {
    const parts = partsOf(name, cluster, types, origins);
    return isOnlyLocal ? parts : [clusterNode(name, parts)];
  });

  const declared = componentDependencies(current.object);
  const dependencies = [LOCAL_CLUSTER, ...Object.keys(status.clusters)].flatMap((cluster) =>
    declared.map(({ from, to, values }) => ({ from: idOf(cluster, from), to: idOf(cluster, to), values })),
  );
  return modelOf(current, [...children, ...unreported], dependencies);
}
