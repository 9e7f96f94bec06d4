// The schemas of the fields that the three kinds have themselves, whatever the types of their entries.
import type { JsonObject } from "../api/resources";

function text(title: string, description?: string): JsonObject {
  return description ? { type: "string", title, description } : { type: "string", title };
}

function object(properties: JsonObject, required: string[] = []): JsonObject {
  return { type: "object", properties, required };
}

function list(title: string, description: string, items: JsonObject): JsonObject {
  return { type: "array", title, description, items };
}

function map(title: string): JsonObject {
  return { type: "object", title, additionalProperties: { type: "string" } };
}

export const METADATA = object({ labels: map("Labels"), annotations: map("Annotations") });

const INPUTS_AND_OUTPUTS = {
  inputs: list(
    "Inputs",
    "Properties that are set from the outputs of other components and steps.",
    object({ from: text("From output"), parameterKey: text("Into property", "A path, such as env[0].value.") }, [
      "from",
    ]),
  ),
  outputs: list(
    "Outputs",
    "Values that other components and steps can take.",
    object(
      { name: text("Output name"), valueFrom: text("Value from", "A CUE expression, such as output.status.podIP.") },
      ["name", "valueFrom"],
    ),
  ),
};

export const COMPONENT_DATA = object(INPUTS_AND_OUTPUTS);

export const STEP_SETTINGS = object({
  if: text("Condition", "A CUE expression, or the word always."),
  timeout: text("Timeout", "A duration, such as 5m."),
  ...INPUTS_AND_OUTPUTS,
});

function mode(title: string, preset: string): JsonObject {
  return { type: "string", title, enum: ["StepByStep", "DAG"], default: preset };
}

export const WORKFLOW_SETTINGS = object({
  ref: text("Shared workflow", "The name of a Workflow whose steps run in place of steps of its own."),
  mode: { ...object({ steps: mode("Steps", "StepByStep"), subSteps: mode("Sub-steps", "DAG") }), title: "Order" },
});

export const INSTANCE_DATA = object({
  dataInputs: list(
    "Data inputs",
    "Fields that are set from the data outputs of other instances and traits.",
    object({
      valueFrom: { ...object({ dataOutputName: text("Data output") }, ["dataOutputName"]), title: "Value from" },
      toFieldPaths: list("Into fields", "Paths, such as spec.containers[0].env[0].value.", { type: "string" }),
    }),
  ),
  dataOutputs: list(
    "Data outputs",
    "Values that other instances and traits can take.",
    object({ name: text("Output name"), fieldPath: text("Field", "A path, such as status.connection.address.") }),
  ),
});

function parameters(fields: JsonObject, required: string[]): JsonObject {
  const shared = {
    name: text("Parameter name"),
    description: text("Description"),
    required: { type: "boolean", title: "Required" },
  };
  const parameter = object({ ...shared, ...fields }, ["name", ...required]);
  return object({ parameters: list("Parameters", "What each instance of the component may set.", parameter) });
}

export const COMPONENT_PARAMETERS = parameters(
  { fieldPaths: list("Fields", "Paths in the workload, such as spec.containers[0].image.", { type: "string" }) },
  ["fieldPaths"],
);

export const SCHEMATIC_PARAMETERS = parameters(
  { type: text("Type", "Such as string, number or boolean."), default: { title: "Default" } },
  ["type"],
);

const SCOPE_REFERENCE = object(
  {
    apiVersion: text("API version", "Such as core.oam.dev/v1alpha2."),
    kind: text("Kind", "Such as HealthScope."),
    name: text("Scope name"),
  },
  ["apiVersion", "kind", "name"],
);

export const SCOPE_OBJECTS = object({
  scopes: list(
    "Scope objects",
    "Scopes that exist as objects of their own.",
    object({ scopeRef: { ...SCOPE_REFERENCE, title: "Scope" } }, ["scopeRef"]),
  ),
});
