//! Where a capability is in use.

use std::sync::Arc;

use machinery::budget::Budget;
use machinery::json::kind_of;
use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::Value;

use super::capability::Capability;
use super::library::Library;
use super::mentions::possible_users;
use super::resolved::Content;
use super::resolved::ResolvedConfiguration;
use super::target::Target;
use super::vela::{APPLICATION, Usage};
use super::{FULL_BUDGET, Resolver};

/// One use of a capability, as a workload, trait, scope, policy or step.
#[derive(Debug)]
pub struct Use {
    /// The configuration in its storage version. It may be an Application.
    pub configuration: Arc<Value>,
    /// The instance's name, which is empty for a policy, a step, or a scope that the configuration creates.
    pub instance: String,
    pub component: String,
    /// The name of the scope, policy or step, or the trait's `instanceName`, if there is one.
    pub name: Option<String>,
    properties: Properties,
}

#[derive(Debug)]
enum Properties {
    Own(Value),
    /// The properties are the spec of this object. It is shared, since a component may have a thousand instances.
    SpecOf(Arc<Value>),
}

impl Use {
    /// Returns the use that a ServiceInstance makes of its package.
    pub fn of_service_instance(instance: Value) -> Self {
        let values = instance.pointer("/spec/values").cloned().unwrap_or_default();
        let name = metadata::text(&instance, "name").to_owned();
        let properties = Properties::Own(values);
        Use { configuration: Arc::new(instance), instance: name, component: String::new(), name: None, properties }
    }

    /// Returns what the use sets, with variables and parameters filled in. It fits [`Capability::schema`].
    pub fn properties(&self) -> &Value {
        match &self.properties {
            Properties::Own(properties) => properties,
            Properties::SpecOf(object) => object.get("spec").unwrap_or(&Value::Null),
        }
    }
}

/// Finds the uses of a capability, by decoding and resolving each configuration that may have one. The uses in one
/// configuration come in the order written.
pub fn uses<'a>(
    capability: &'a Capability,
    namespace: Option<&'a str>,
    library: &'a dyn Library,
    kinds: &'a dyn Kinds,
) -> impl Iterator<Item = Use> + 'a {
    possible_users(capability, namespace, library, kinds).flat_map(move |configuration| {
        let configuration = Arc::new(configuration);
        let mut budget = Budget::new(FULL_BUDGET);
        let mut resolver = Resolver::new(metadata::text(&configuration, "namespace"), library, kinds, &mut budget);
        resolver.checks_schemas = false;
        resolver.hint_budget = Budget::new(0);
        if kind_of(&configuration) != APPLICATION {
            return uses_in(resolver.configuration(&configuration).unwrap_or_default(), &configuration, capability);
        }
        let usages = resolver.vela(&configuration).unwrap_or_default().into_iter();
        let of_it = usages.filter(|usage| usage.target.capability.as_ref().is_some_and(|own| own.is(capability)));
        of_it.map(|usage| use_of(usage, &configuration)).collect()
    })
}

fn use_of(Usage { entry, properties, .. }: Usage<'_>, application: &Arc<Value>) -> Use {
    let component = entry.component().unwrap_or_default().to_owned();
    let name = entry.component().is_none().then(|| entry.name().to_owned());
    let configuration = application.clone();
    let properties = Properties::Own(properties);
    Use { configuration, instance: component.clone(), component, name, properties }
}

fn uses_in(resolved: ResolvedConfiguration, configuration: &Arc<Value>, capability: &Capability) -> Vec<Use> {
    let is_it = |target: &Target| target.capability.as_ref().is_some_and(|own| own.is(capability));
    let properties_of = |content: Content| match content {
        Content::Object(object) => Properties::SpecOf(Arc::new(object)),
        Content::Properties(properties) => Properties::Own(properties),
    };
    let mut found = Vec::new();
    let mut add = |instance: &str, component: &str, name: Option<String>, properties: Properties| {
        let instance = instance.to_owned();
        let component = component.to_owned();
        found.push(Use { configuration: configuration.clone(), instance, component, name, properties });
    };
    for scope in resolved.scopes.into_iter().filter(|scope| is_it(&scope.target)) {
        add("", "", Some(scope.name), Properties::Own(scope.properties));
    }
    for instance in resolved.instances {
        let mut add = |name, properties| add(&instance.name, &instance.component_name, name, properties);
        if let Some(workload) = instance.workload
            && let Some(component) = instance.component
            && is_it(&workload.target)
        {
            let properties = match workload.is_from_schematic() && capability.is_core_workload() {
                true => Properties::SpecOf(component),
                false => properties_of(workload.content),
            };
            add(None, properties);
        }
        for attached in instance.traits.into_iter().filter(|attached| is_it(&attached.target)) {
            add(attached.instance_name, properties_of(attached.content));
        }
        let objects = instance.memberships.into_iter().filter(|scope| scope.configuration.is_none());
        for scope in objects.filter(|scope| is_it(&scope.target)) {
            add(Some(scope.name), Properties::Own(Value::Null));
        }
    }
    found
}
