//! ApplicationConfiguration as v1alpha2 shows and stores it.

use machinery::field::{Faults, Node};
use machinery::schema::declare::{AnyJson, AnyObject};
use schemars::JsonSchema;

use super::data_flow::{self, DataFlow};
use super::shared::{self, InstanceBase, Properties, SpecBase, TraitNames};
use super::status::Status;
use crate::check;
use crate::common::reference::{self, Reference};

/// An ApplicationConfiguration is an operator's deployment of an application: instances of
/// components, with their parameter values, traits and scopes. The same object can be read and
/// written as v1alpha1.
#[derive(JsonSchema)]
pub struct ApplicationConfiguration {
    /// The instances to run, and the variables and scopes that they use.
    spec: Spec,
    /// How far the controller has got.
    status: Option<Status>,
}

#[derive(JsonSchema)]
struct Spec {
    #[serde(flatten)]
    base: SpecBase,
    /// The instances to run. One component may have several.
    components: Option<Vec<Instance>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Instance {
    #[serde(flatten)]
    base: InstanceBase,
    /// The Component or ComponentSchematic to run, in its latest form. Give this or `revisionName`.
    component_name: Option<String>,
    /// One revision of a Component to run, such as `web-v3`. Later changes to the Component do not
    /// reach the instance.
    revision_name: Option<String>,
    /// The name of this instance, unique in the configuration: up to 63 letters, digits, `-`, `_`
    /// and `.`. Left out, the instance goes by the name of its component. Several pins of one component go
    /// by the names of their revisions. A pin never renames an instance that is running.
    instance_name: Option<String>,
    /// The instances of this configuration that must be ready before this one starts.
    dependencies: Option<Vec<String>>,
    /// The operational features to attach, which are applied in this order.
    traits: Option<Vec<TraitUse>>,
    /// The existing scope objects that the instance joins.
    scopes: Option<Vec<ScopeUse>>,
    #[serde(flatten)]
    data_flow: DataFlow,
}

#[derive(JsonSchema)]
struct TraitUse {
    /// The trait: a whole Kubernetes object with `apiVersion` and `kind`, or the short form
    /// `{name, properties}`. It is stored exactly as written.
    r#trait: Trait,
    #[serde(flatten)]
    names: TraitNames,
    #[serde(flatten)]
    data_flow: DataFlow,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
struct Trait {
    /// The API group and version of the trait, such as `core.oam.dev/v1alpha2`.
    api_version: Option<String>,
    /// The kind of the trait, such as `ManualScalerTrait`.
    kind: Option<String>,
    /// The trait's name, labels and annotations. Without a name, the controller picks one.
    metadata: Option<AnyObject>,
    /// With `apiVersion` and `kind`: the trait's own spec. `kubectl explain` on its kind lists the
    /// fields.
    spec: Option<AnyJson>,
    /// In place of `apiVersion` and `kind`: the TraitDefinition or Trait to attach. Its settings then
    /// go in `properties`.
    name: Option<String>,
    #[serde(flatten)]
    properties: Properties,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ScopeUse {
    /// The scope to join, such as a HealthScope.
    scope_ref: Reference,
}

/// Validates a configuration that is written as v1alpha2.
pub fn validate(object: Node<'_>, faults: &mut Faults) {
    const SOURCES: [&str; 3] = ["componentName", "name", "revisionName"];
    let spec = object.field("spec");
    shared::validate_spec(spec, faults);
    for instance in spec.field("components").items() {
        check::at_least_one(instance, &SOURCES, faults);
        check::at_most_one(instance, &SOURCES, faults);
        check::text(instance.field("revisionName"), check::object_name, faults);
        for dependency in instance.field("dependencies").items() {
            check::text(dependency, check::not_empty, faults);
        }
        for scope in instance.field("scopes").items() {
            reference::validate(scope.field("scopeRef"), faults);
        }
        for entry in instance.field("traits").items() {
            validate_trait(entry.field("trait"), faults);
        }
    }
    data_flow::validate(spec.field("components"), faults);
}

fn validate_trait(embedded: Node<'_>, faults: &mut Faults) {
    let mut short_form_fields = ["name", "properties", "parameterValues"].map(|name| embedded.field(name)).into_iter();
    if check::has_type_meta(embedded) || !short_form_fields.clone().any(|field| field.is_set()) {
        check::embedded_object(embedded, "or name an installed trait in name", faults);
        if let Some(field) = short_form_fields.find(Node::is_set) {
            let detail = "belongs to the short form; with apiVersion and kind, use metadata.name and spec";
            faults.forbidden(field.path, detail);
        }
        return;
    }
    if !embedded.field("name").is_set() {
        faults.required(embedded.path.field("name"), "name the trait that these properties are for");
    }
    shared::validate_named_trait(embedded, faults);
    shared::report_unknown_fields(embedded, faults);
}
