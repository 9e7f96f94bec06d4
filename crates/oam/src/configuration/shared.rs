//! The parts of a configuration's spec that are the same in both versions.

use machinery::field::{Faults, Node};
use machinery::names;
use machinery::schema::declare::{AnyJson, AnyObject, Either};
use schemars::JsonSchema;

use crate::{check, type_name};

/// The spellings of the field that names a component.
pub const COMPONENT_NAME: [&str; 2] = ["componentName", "name"];
/// The spellings of the field that holds a trait's or scope's properties.
const PROPERTIES: [&str; 2] = ["properties", "parameterValues"];

#[derive(JsonSchema)]
pub struct SpecBase {
    /// Values that are written once and used in several places. `[fromVariable(NAME)]`, as the whole
    /// of a parameter value or a property, stands for one. Names are unique.
    variables: Option<Vec<Variable>>,
    /// The scopes that this configuration creates. Components join them through `applicationScopes`.
    /// Names are unique.
    scopes: Option<Vec<Scope>>,
}

#[derive(JsonSchema)]
struct Variable {
    /// The NAME in `[fromVariable(NAME)]`: up to 63 letters, digits, `-`, `_` and `.`.
    name: String,
    /// The value, of any JSON type.
    value: AnyJson,
}

#[derive(JsonSchema)]
struct Scope {
    /// The name of this scope.
    name: String,
    /// The type of the scope, as GROUP/VERSION.KIND, such as `core.oam.dev/v1alpha1.Network`. An
    /// ApplicationScope defines it.
    r#type: String,
    #[serde(flatten)]
    properties: Properties,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Properties {
    /// Values for the properties that the definition declares: a map from name to value, or a list of
    /// `{name, value}`.
    properties: Option<Either<AnyObject, Vec<ParameterValue>>>,
    /// Another spelling of `properties`. Give only one of them.
    parameter_values: Option<Either<AnyObject, Vec<ParameterValue>>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstanceBase {
    /// Another spelling of `componentName`. Give only one of them.
    name: Option<String>,
    /// Values for the parameters that the component declares. Names are unique.
    parameter_values: Option<Vec<ParameterValue>>,
    /// The scopes that the instance joins. Each is the name of a scope that a configuration creates,
    /// or of that configuration.
    application_scopes: Option<Vec<String>>,
    /// The name of an existing object that the instance stands for, in runtimes built on the OAM Go
    /// SDK.
    ref_name: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TraitNames {
    /// Tells this use of a trait from the component's others. It is unique among them.
    instance_name: Option<String>,
    /// The name of an existing object that the trait stands for, in runtimes built on the OAM Go SDK.
    ref_name: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ParameterValue {
    /// The parameter or property to set.
    name: String,
    /// The value, of any JSON type, or `[fromVariable(NAME)]`. Give this, `from` or `fromParam`.
    value: Option<AnyJson>,
    /// Takes the value from a field of another instance, once that is running.
    from: Option<ValueSource>,
    /// Takes the value from the parameter of this name.
    from_param: Option<String>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ValueSource {
    /// The `instanceName` of the instance to read.
    component: String,
    /// The field of its workload to read, such as `.status.address`.
    field_path: String,
}

/// Validates the fields of a spec that both versions have.
pub fn validate_spec(spec: Node<'_>, faults: &mut Faults) {
    check::unique_names(spec.field("variables"), "name", names::plain_name, faults);
    check::unique_names(spec.field("scopes"), "name", check::object_name, faults);
    for scope in spec.field("scopes").items() {
        check::text(scope.field("type"), type_name::rule, faults);
        validate_properties(scope, faults);
    }
    check::unique_names(spec.field("components"), "instanceName", names::plain_name, faults);
    for instance in spec.field("components").items() {
        for spelling in COMPONENT_NAME {
            check::text(instance.field(spelling), check::object_name, faults);
        }
        validate_values(instance.field("parameterValues"), faults);
        check::unique_names(instance.field("traits"), "instanceName", names::plain_name, faults);
        for scope in instance.field("applicationScopes").items() {
            check::text(scope, check::object_name, faults);
        }
    }
}

/// Validates a trait that is given by name and properties.
pub fn validate_named_trait(named: Node<'_>, faults: &mut Faults) {
    check::text(named.field("name"), check::object_name, faults);
    validate_properties(named, faults);
}

fn validate_properties(owner: Node<'_>, faults: &mut Faults) {
    check::at_most_one(owner, &PROPERTIES, faults);
    for spelling in PROPERTIES {
        validate_values(owner.field(spelling), faults);
    }
}

fn validate_values(values: Node<'_>, faults: &mut Faults) {
    let source_path = |path: &str| check::field_path(path.strip_prefix('.').unwrap_or(path));
    check::unique_names(values, "name", check::not_empty, faults);
    for value in values.items() {
        check::at_least_one(value, &["value", "from", "fromParam"], faults);
        check::text(value.field("from").field("fieldPath"), source_path, faults);
    }
}

/// Reports the unknown fields of a trait that is given by name. In v1alpha2 it is inside free-form JSON, which is not
/// pruned.
pub fn report_unknown_fields(named: Node<'_>, faults: &mut Faults) {
    let mut allow_only = |object: Node<'_>, known: &[&str]| {
        for (name, field) in object.entries().filter(|(name, _)| !known.contains(name)) {
            let hint = check::hint(name, known);
            faults.undeclared(field.path, format_args!("not a field of a trait that is given by name; {hint}"));
        }
    };
    allow_only(named, &["name", "properties", "parameterValues", "metadata"]);
    for spelling in PROPERTIES {
        for value in named.field(spelling).items() {
            allow_only(value, &["name", "value", "from", "fromParam"]);
            allow_only(value.field("from"), &["component", "fieldPath"]);
        }
    }
}
