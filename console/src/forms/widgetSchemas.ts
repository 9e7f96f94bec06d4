// The schemas that descriptors stand for. They describe a field where its own schema does not.
import type { Json, JsonObject } from "../api/resources";
import { argumentsOf } from "./descriptors";
import type { Hint } from "./hints";
import type { Shape } from "./shape";

const PULL_POLICIES = ["Always", "IfNotPresent", "Never"];
const TEXT = { type: "string" };
const INTEGER = { type: "integer" };
const BOOLEAN = { type: "boolean" };
const INT_OR_STRING = { "x-kubernetes-int-or-string": true };

function object(properties: JsonObject, required: string[] = []): JsonObject {
  return { type: "object", properties, required };
}

function list(items: JsonObject): JsonObject {
  return { type: "array", items };
}

function expressions(operators: string[]): JsonObject {
  const operator = { enum: ["In", "NotIn", "Exists", "DoesNotExist", ...operators] };
  return list(object({ key: TEXT, operator, values: list(TEXT) }, ["key", "operator"]));
}

function affinity(required: JsonObject, termName: string, term: JsonObject): JsonObject {
  const weighted = object({ weight: { ...INTEGER, minimum: 1, maximum: 100 }, [termName]: term }, ["weight", termName]);
  return object({
    requiredDuringSchedulingIgnoredDuringExecution: required,
    preferredDuringSchedulingIgnoredDuringExecution: list(weighted),
  });
}

const AMOUNTS = object({
  cpu: { title: "CPU", description: "Cores, such as 500m or 2" },
  memory: { title: "Memory", description: "Bytes, such as 256Mi" },
  "ephemeral-storage": { title: "Ephemeral storage", description: "Bytes, such as 1Gi" },
});
const RESOURCES = object({ requests: AMOUNTS, limits: AMOUNTS });
const QUANTITIES = { additionalProperties: INT_OR_STRING };
const SELECTOR = object({
  matchLabels: { type: "object", additionalProperties: TEXT },
  matchExpressions: expressions([]),
});
const NODE_TERM = object({ matchExpressions: expressions(["Gt", "Lt"]), matchFields: expressions(["Gt", "Lt"]) });
const POD_TERM = object(
  { topologyKey: TEXT, labelSelector: SELECTOR, namespaces: list(TEXT), namespaceSelector: SELECTOR },
  ["topologyKey"],
);
const POD_AFFINITY = affinity(list(POD_TERM), "podAffinityTerm", POD_TERM);

const SCHEMAS = new Map<string, JsonObject>(
  Object.entries({
    text: TEXT,
    label: TEXT,
    password: TEXT,
    select: TEXT,
    imagePullPolicy: TEXT,
    "io.kubernetes": TEXT,
    number: { type: "number" },
    podCount: INTEGER,
    booleanSwitch: BOOLEAN,
    checkbox: BOOLEAN,
    resourceRequirements: { allOf: [RESOURCES, object({ requests: QUANTITIES, limits: QUANTITIES })] },
    selector: SELECTOR,
    namespaceSelector: object({ any: BOOLEAN, matchNames: list(TEXT) }),
    nodeAffinity: affinity(object({ nodeSelectorTerms: list(NODE_TERM) }), "preference", NODE_TERM),
    podAffinity: POD_AFFINITY,
    podAntiAffinity: POD_AFFINITY,
    updateStrategy: object({
      type: { type: "string", examples: ["RollingUpdate", "Recreate", "OnDelete"] },
      rollingUpdate: object({ maxUnavailable: INT_OR_STRING, maxSurge: INT_OR_STRING }),
    }),
    endpointList: list(object({ port: TEXT, path: TEXT, scheme: { enum: ["http", "https"] }, interval: TEXT })),
  }),
);

function isUndescribed(shape: Shape): boolean {
  const hasItems = shape.parts.some((part) => part.items !== undefined);
  return shape.fields.length === 0 && !hasItems && shape.others !== "described" && shape.others !== "refused";
}

/** Returns what a hint adds to a field's schema. It never contradicts the schema. */
export function schemaOfHint(hint: Hint, shape: Shape): JsonObject | undefined {
  if (shape.alternatives.length > 0 || shape.choices) {
    return undefined;
  }
  const standard = hint.widgets.map((widget) => SCHEMAS.get(widget.split(":")[0] ?? "")).find(Boolean);
  const type = standard?.type ?? "object";
  const hasType = shape.types.length === 0 || shape.types.some((own) => own === type);
  if (standard && hasType && isUndescribed(shape)) {
    return type === "object" || type === "array" || shape.types.length === 0 ? standard : undefined;
  }
  if (
    hint.widgets.includes("resourceRequirements") &&
    ["requests", "limits"].every((name) => shape.fields.includes(name))
  ) {
    return RESOURCES;
  }
  if (hint.item && shape.types.length === 0) {
    return { type: "array" };
  }
  const isOpen = isUndescribed(shape) || shape.others === "accepted" || shape.others === "described";
  if (hint.fields.size > 0 && isOpen && (shape.types.length === 0 || shape.types.includes("object"))) {
    const properties = Object.fromEntries([...hint.fields.keys()].map((name) => [name, true]));
    return { properties, "x-kubernetes-preserve-unknown-fields": true };
  }
  return undefined;
}

/** Returns the options that a hint offers, as values of the field's type. */
export function choicesOfHint({ widgets }: Hint, { types }: Shape): Json[] | undefined {
  const options = widgets.includes("imagePullPolicy") ? PULL_POLICIES : [...new Set(argumentsOf(widgets, "select"))];
  if (options.length === 0 || types.includes("boolean")) {
    return undefined;
  }
  const isNumber = (option: string): boolean => types.includes("integer") && String(Number(option)) === option;
  return options.map((option) => (isNumber(option) ? Number(option) : option));
}
