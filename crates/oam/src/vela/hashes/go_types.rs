//! The Go types that KubeVela hashes. The names of types and fields, and the order of the fields, are part of a hash,
//! so each type is spelt out as it is in Go, even where two have fields in common.

use super::go_value::GoType::{self, Flag, Int32, Json, List, Pointer, Struct, Text, TextMap};

const INPUT: GoType = Struct("InputItem", &[("ParameterKey", "parameterKey", Text), ("From", "from", Text)]);
const OUTPUT: GoType = Struct("OutputItem", &[("ValueFrom", "valueFrom", Text), ("Name", "name", Text)]);
const TRAIT: GoType = Struct("ApplicationTrait", &[("Type", "type", Text), ("Properties", "properties", Json)]);
pub const COMPONENT: GoType = Struct(
    "ApplicationComponent",
    &[
        ("Name", "name", Text),
        ("Type", "type", Text),
        ("ExternalRevision", "externalRevision", Text),
        ("Properties", "properties", Json),
        ("DependsOn", "dependsOn", List(&Text)),
        ("Inputs", "inputs", List(&INPUT)),
        ("Outputs", "outputs", List(&OUTPUT)),
        ("Traits", "traits", List(&TRAIT)),
        ("Scopes", "scopes", TextMap),
        ("ReplicaKey", "replicaKey", Text),
    ],
);
const POLICY: GoType =
    Struct("AppPolicy", &[("Name", "name", Text), ("Type", "type", Text), ("Properties", "properties", Json)]);
const STEP_META: GoType = Struct("WorkflowStepMeta", &[("Alias", "alias", Text)]);
const SUB_STEP: GoType = Struct(
    "WorkflowStepBase",
    &[
        ("Name", "name", Text),
        ("Type", "type", Text),
        ("Meta", "meta", Pointer(&STEP_META)),
        ("If", "if", Text),
        ("Timeout", "timeout", Text),
        ("DependsOn", "dependsOn", List(&Text)),
        ("Inputs", "inputs", List(&INPUT)),
        ("Outputs", "outputs", List(&OUTPUT)),
        ("Properties", "properties", Json),
    ],
);
pub const STEP: GoType = Struct(
    "WorkflowStep",
    &[("WorkflowStepBase", "", SUB_STEP), ("Mode", "mode", Text), ("SubSteps", "subSteps", List(&SUB_STEP))],
);
const MODES: GoType = Struct("WorkflowExecuteMode", &[("Steps", "steps", Text), ("SubSteps", "subSteps", Text)]);
const WORKFLOW: GoType =
    Struct("Workflow", &[("Ref", "ref", Text), ("Mode", "mode", Pointer(&MODES)), ("Steps", "steps", List(&STEP))]);
pub const APPLICATION_SPEC: GoType = Struct(
    "ApplicationSpec",
    &[
        ("Components", "components", List(&COMPONENT)),
        ("Policies", "policies", List(&POLICY)),
        ("Workflow", "workflow", Pointer(&WORKFLOW)),
    ],
);

const DEFINITION_REFERENCE: GoType =
    Struct("DefinitionReference", &[("Name", "name", Text), ("Version", "version", Text)]);
const WORKLOAD_KIND: GoType = Struct("WorkloadGVK", &[("APIVersion", "apiVersion", Text), ("Kind", "kind", Text)]);
const WORKLOAD: GoType =
    Struct("WorkloadTypeDescriptor", &[("Type", "type", Text), ("Definition", "definition", WORKLOAD_KIND)]);
const CHILD_KIND: GoType = Struct(
    "ChildResourceKind",
    &[("APIVersion", "apiVersion", Text), ("Kind", "kind", Text), ("Selector", "selector", TextMap)],
);
const STATUS: GoType = Struct(
    "Status",
    &[("CustomStatus", "customStatus", Text), ("HealthPolicy", "healthPolicy", Text), ("Details", "details", Text)],
);
const CUE: GoType = Struct("CUE", &[("Template", "template", Text)]);
const REFERENCE: GoType = Struct("Reference", &[("Name", "name", Text), ("Namespace", "namespace", Text)]);
const SECRET_REFERENCE: GoType = Struct("SecretReference", &[("Name", "name", Text), ("Namespace", "namespace", Text)]);
const TERRAFORM: GoType = Struct(
    "Terraform",
    &[
        ("Configuration", "configuration", Text),
        ("Type", "type", Text),
        ("Path", "path", Text),
        ("WriteConnectionSecretToReference", "writeConnectionSecretToRef", Pointer(&SECRET_REFERENCE)),
        ("ProviderReference", "providerRef", Pointer(&REFERENCE)),
        ("DeleteResource", "deleteResource", Flag),
        ("Region", "customRegion", Text),
        ("GitCredentialsSecretReference", "gitCredentialsSecretReference", Pointer(&SECRET_REFERENCE)),
    ],
);
const SCHEMATIC: GoType =
    Struct("Schematic", &[("CUE", "cue", Pointer(&CUE)), ("Terraform", "terraform", Pointer(&TERRAFORM))]);
pub const WORKLOAD_DEFINITION_SPEC: GoType = Struct(
    "WorkloadDefinitionSpec",
    &[
        ("Reference", "definitionRef", DEFINITION_REFERENCE),
        ("ChildResourceKinds", "childResourceKinds", List(&CHILD_KIND)),
        ("RevisionLabel", "revisionLabel", Text),
        ("PodSpecPath", "podSpecPath", Text),
        ("Status", "status", Pointer(&STATUS)),
        ("Schematic", "schematic", Pointer(&SCHEMATIC)),
        ("Extension", "extension", Json),
    ],
);
pub const COMPONENT_DEFINITION_SPEC: GoType = Struct(
    "ComponentDefinitionSpec",
    &[
        ("Version", "version", Text),
        ("Workload", "workload", WORKLOAD),
        ("ChildResourceKinds", "childResourceKinds", List(&CHILD_KIND)),
        ("RevisionLabel", "revisionLabel", Text),
        ("PodSpecPath", "podSpecPath", Text),
        ("Status", "status", Pointer(&STATUS)),
        ("Schematic", "schematic", Pointer(&SCHEMATIC)),
        ("Extension", "extension", Json),
    ],
);
pub const TRAIT_DEFINITION_SPEC: GoType = Struct(
    "TraitDefinitionSpec",
    &[
        ("Reference", "definitionRef", DEFINITION_REFERENCE),
        ("RevisionEnabled", "revisionEnabled", Flag),
        ("WorkloadRefPath", "workloadRefPath", Text),
        ("PodDisruptive", "podDisruptive", Flag),
        ("AppliesToWorkloads", "appliesToWorkloads", List(&Text)),
        ("ConflictsWith", "conflictsWith", List(&Text)),
        ("Schematic", "schematic", Pointer(&SCHEMATIC)),
        ("Status", "status", Pointer(&STATUS)),
        ("Extension", "extension", Json),
        ("ManageWorkload", "manageWorkload", Flag),
        ("ControlPlaneOnly", "controlPlaneOnly", Flag),
        ("Stage", "stage", Text),
        ("Version", "version", Text),
    ],
);
pub const POLICY_DEFINITION_SPEC: GoType = Struct(
    "PolicyDefinitionSpec",
    &[
        ("Reference", "definitionRef", DEFINITION_REFERENCE),
        ("Schematic", "schematic", Pointer(&SCHEMATIC)),
        ("ManageHealthCheck", "manageHealthCheck", Flag),
        ("Version", "version", Text),
        ("Scope", "scope", Text),
        ("Global", "global", Flag),
        ("Priority", "priority", Int32),
    ],
);
pub const STEP_DEFINITION_SPEC: GoType = Struct(
    "WorkflowStepDefinitionSpec",
    &[
        ("Reference", "definitionRef", DEFINITION_REFERENCE),
        ("Schematic", "schematic", Pointer(&SCHEMATIC)),
        ("Version", "version", Text),
    ],
);

pub const REFERRED_OBJECT: GoType = Struct("ReferredObject", &[("RawExtension", "", Json)]);

/// The hashes of the parts of an ApplicationRevision. The struct has no name, and the names in JSON are our own.
pub const REVISION: GoType = Struct(
    "",
    &[
        ("ApplicationSpecHash", "application", Text),
        ("WorkloadDefinitionHash", "WorkloadDefinition", TextMap),
        ("ComponentDefinitionHash", "ComponentDefinition", TextMap),
        ("TraitDefinitionHash", "TraitDefinition", TextMap),
        ("ScopeDefinitionHash", "ScopeDefinition", TextMap),
        ("PolicyDefinitionHash", "PolicyDefinition", TextMap),
        ("WorkflowStepDefinitionHash", "WorkflowStepDefinition", TextMap),
        ("PolicyHash", "policies", TextMap),
        ("WorkflowHash", "workflow", Text),
        ("ReferredObjectsHash", "referredObjects", Text),
    ],
);
