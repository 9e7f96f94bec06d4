//! ComponentSchematic.

use std::collections::HashSet;

use machinery::field::{Faults, Node, shorten};
use machinery::resource::{Cell, Column, Resource};
use machinery::schema::SchemaError;
use machinery::schema::declare::{AnyJson, AnyObject, Either};
use schemars::JsonSchema;
use serde_json::Value;

use super::container::{self, Container};
use super::parameter::{self, PARAMETER_TYPE, Parameter};
use crate::columns::{self, text, wide};
use crate::common::container::{ARCH, OS_TYPE};
use crate::common::status::Conditions;
use crate::type_name::{self, CORE_WORKLOAD_KINDS, TypeName};
use crate::{V1ALPHA1, check};

/// A ComponentSchematic is a developer's description of one part of an application: what runs, and
/// which parameters an operator may set. Nothing runs until an ApplicationConfiguration makes an
/// instance of it.
#[derive(JsonSchema)]
struct ComponentSchematic {
    /// What the component runs and what it needs.
    spec: Spec,
    /// What the controller last saw of the component.
    status: Option<Status>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// How the component is run, as GROUP/VERSION.KIND. The core types are `core.oam.dev/v1alpha1.`
    /// followed by Server (stays up and takes requests), Worker (stays up and has no ports) or Task
    /// (runs to its end), or by SingletonServer, SingletonWorker or SingletonTask for one that never
    /// has a second replica. A WorkloadType defines any other.
    workload_type: String,
    /// The operating system that the containers need.
    #[schemars(transform = OS_TYPE.only(), extend("default" = "linux"))]
    os_type: Option<String>,
    /// The processor architecture that the containers need. `x86` means amd64. Left out, they may run
    /// on any.
    #[schemars(transform = ARCH.only())]
    arch: Option<String>,
    /// The values that an ApplicationConfiguration may set. `fromParam` puts one to use. Names are
    /// unique.
    parameters: Option<Vec<Parameter>>,
    /// The containers, which run side by side. A core workload type needs at least one. Names are
    /// unique.
    containers: Option<Vec<Container>>,
    /// Settings for a workload type that is not a core one, as its WorkloadType declares them: a list
    /// of named entries, or a map from name to value.
    workload_settings: Option<Either<Vec<Setting>, AnyObject>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Setting {
    /// The name of the setting, unique in the list.
    name: String,
    /// What the setting is for.
    description: Option<String>,
    /// A hint to the runtime about the type of the value. Unless it is `string`, `value` must fit it.
    #[schemars(transform = PARAMETER_TYPE.only(), extend("default" = "string"))]
    r#type: Option<String>,
    /// Whether the runtime should fail if the setting ends up without a value.
    required: Option<bool>,
    /// The value, of any JSON type.
    value: Option<AnyJson>,
    /// The parameter of this component that supplies the value. It wins over `value`.
    from_param: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Status {
    #[serde(flatten)]
    conditions: Conditions,
    /// The `metadata.generation` that this status is about.
    observed_generation: Option<i64>,
    /// The newest revision made of the component.
    latest_created_component_revision_name: Option<String>,
    /// The newest revision of the component that is ready for use.
    latest_ready_component_revision_name: Option<String>,
}

const COLUMNS: &[Column] = &[
    text("Workload-Type", "How the component is run.", Cell::At("/spec/workloadType")),
    wide(text("Images", "The images of its containers.", Cell::Computed(columns::images))),
    columns::PARAMETERS,
    columns::DESCRIPTION,
];

/// Declares the ComponentSchematic resource.
pub fn resource() -> Result<Resource, SchemaError> {
    let version = crate::version::<ComponentSchematic>(V1ALPHA1, COLUMNS, validate)?;
    Ok(crate::resource("ComponentSchematic", "componentschematics", &["schematic", "schematics"], version))
}

fn validate(object: Node<'_>, faults: &mut Faults) {
    let spec = object.field("spec");
    validate_workload_type(spec, faults);
    parameter::validate_list(spec.field("parameters"), faults);
    container::validate(spec.field("containers"), faults);
    validate_settings(spec.field("workloadSettings"), faults);
    validate_parameter_uses(spec, faults);
}

fn validate_workload_type(spec: Node<'_>, faults: &mut Faults) {
    let workload_type = spec.field("workloadType");
    let containers = spec.field("containers");
    let name = check::text(workload_type, type_name::rule, faults).and_then(TypeName::parse);
    let kind = name.and_then(|name| name.core_kind()).filter(|kind| CORE_WORKLOAD_KINDS.contains(kind));
    let Some(kind) = kind else { return };
    if check::is_empty_list(containers.value) {
        faults.required(containers.path, format_args!("a {kind} needs at least one container"));
    }
    if kind.ends_with("Worker") {
        for container in containers.items().filter(|container| container.field("ports").items().next().is_some()) {
            let detail = format_args!("a {kind} takes no requests; remove the ports or use a Server");
            faults.forbidden(container.path.field("ports"), detail);
        }
    }
}

fn validate_settings(settings: Node<'_>, faults: &mut Faults) {
    check::unique_names(settings, "name", check::not_empty, faults);
    for setting in settings.items() {
        // `string` may be the default, which says nothing of what the writer meant.
        if let Some(declared) = parameter::declared_type(setting).filter(|&declared| declared != "string") {
            parameter::validate_value(setting.field("value"), declared, faults);
        }
    }
}

/// Returns NAME from `[fromParam(NAME)]`, which is how a setting in the map form names its parameter.
pub fn parameter_in(setting: &str) -> Option<&str> {
    setting.strip_prefix("[fromParam(")?.strip_suffix(")]")
}

/// Only this many faults get a hint, because each hint compares a name with every parameter, and there may be
/// thousands.
const MAX_HINTS: usize = 10;

fn validate_parameter_uses(spec: Node<'_>, faults: &mut Faults) {
    let parameters = spec.field("parameters");
    let names = parameters.items().map(|parameter| parameter.value.get("name").and_then(Value::as_str));
    // With declarations that cannot be read, each use would repeat that one mistake.
    let Some(names) = names.collect::<Option<Vec<&str>>>() else { return };
    if parameters.is_set() && !parameters.value.is_array() {
        return;
    }
    let declared: HashSet<&str> = names.iter().copied().collect();
    let mut hints_left = MAX_HINTS;
    let mut hint = |name: &str| {
        if hints_left == 0 {
            return String::new();
        }
        hints_left -= 1;
        format!("; {}", check::hint(name, &names))
    };
    let mut validate_uses = |users: Node<'_>| {
        for user in users.items() {
            let used = user.field("fromParam");
            if let Some(name) = used.as_str().filter(|name| !declared.contains(name)) {
                faults.invalid(used.path, used.value, format_args!("must name one of spec.parameters{}", hint(name)));
            }
        }
    };
    for container in spec.field("containers").items() {
        validate_uses(container.field("env"));
        validate_uses(container.field("config"));
    }
    let settings = spec.field("workloadSettings");
    validate_uses(settings);

    // In the map form the text may be meant literally, so an unknown parameter is only a warning.
    for (_, setting) in settings.entries() {
        let used = setting.as_str().and_then(parameter_in);
        if let Some(name) = used.filter(|name| !declared.contains(name)) {
            let hint = hint(name);
            faults.warn(setting.path, format_args!("{:?} is not one of spec.parameters{hint}", shorten(name)));
        }
    }
}
