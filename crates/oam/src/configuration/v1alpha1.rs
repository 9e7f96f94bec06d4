//! ApplicationConfiguration as v1alpha1 shows it.

use machinery::field::{Faults, Node};
use schemars::JsonSchema;

use super::shared::{self, COMPONENT_NAME, InstanceBase, Properties, SpecBase, TraitNames};
use super::status::StatusBase;
use crate::check;

/// An ApplicationConfiguration is an operator's deployment of an application: instances of
/// components, with their parameter values, traits and scopes. The same object can be read and
/// written as v1alpha2. What only that version can show is kept here in the annotation
/// `core.oam.dev/v1alpha2-fields`: leave it in place when editing.
#[derive(JsonSchema)]
pub struct ApplicationConfiguration {
    /// The instances to run, and the variables and scopes that they use.
    spec: Spec,
    /// How far the controller has got.
    status: Option<StatusBase>,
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
    /// The ComponentSchematic or Component to run. Required, unless it is given as `name`.
    component_name: Option<String>,
    /// The name of this instance, unique in the configuration: up to 63 letters, digits, `-`, `_`
    /// and `.`.
    instance_name: String,
    /// The operational features to attach, which are applied in this order.
    traits: Option<Vec<Trait>>,
}

#[derive(JsonSchema)]
struct Trait {
    /// The Trait or TraitDefinition to attach. A trait that was written in v1alpha2 as a whole object
    /// appears as KIND.GROUP in lower case, with its spec as `properties`.
    name: String,
    #[serde(flatten)]
    properties: Properties,
    #[serde(flatten)]
    names: TraitNames,
}

/// Validates a configuration that is written as v1alpha1.
pub fn validate(object: Node<'_>, faults: &mut Faults) {
    let spec = object.field("spec");
    shared::validate_spec(spec, faults);
    for instance in spec.field("components").items() {
        check::at_least_one(instance, &COMPONENT_NAME, faults);
        check::at_most_one(instance, &COMPONENT_NAME, faults);
        for named in instance.field("traits").items() {
            shared::validate_named_trait(named, faults);
        }
    }
}
