//! What the resolver makes of a configuration, and gives to the renderer.

use std::sync::Arc;

use serde_json::{Value, json};

use super::instance_names::InstanceNames;
use super::retention::Retention;
use super::target::Target;
use super::template::Runnable;
use super::values::Parameters;

/// A configuration with its names looked up, and its variables, parameters and defaults filled in. Anything that does
/// not resolve is left out.
#[derive(Debug, Default)]
pub struct ResolvedConfiguration {
    pub instances: Vec<Instance>,
    pub scopes: Vec<Scope>,
    pub names: InstanceNames,
}

/// One entry of `spec.components`.
#[derive(Debug)]
pub struct Instance {
    pub name: String,
    pub component_name: String,
    /// The revision that the instance pins, whether or not that exists.
    pub pin: Option<String>,
    /// The stored Component or ComponentSchematic, or its pinned revision in the same form.
    pub component: Option<Arc<Value>>,
    /// The retention mark on the current component, which holds for its earlier revisions too.
    pub retention: Option<Retention>,
    pub parameters: Parameters,
    pub workload: Option<Workload>,
    pub traits: Vec<Trait>,
    /// Whether every trait resolved. Only then do `traits` have the positions at which they were written.
    pub has_all_traits: bool,
    pub memberships: Vec<Membership>,
    /// The positions of the instances that must be ready first.
    pub dependencies: Vec<usize>,
    pub has_data_inputs: bool,
    /// Whether `refName` asks for an object that the configuration does not make.
    pub has_ref_name: bool,
}

impl Instance {
    /// Returns the templates of the workload and the traits.
    pub fn templates(&self) -> impl Iterator<Item = &Runnable> {
        let of_traits = self.traits.iter().flat_map(|attached| &attached.template);
        self.workload.iter().flat_map(|workload| &workload.template).chain(of_traits)
    }

    pub fn has_templates(&self) -> bool {
        self.templates().next().is_some()
    }
}

/// What a user wrote for a workload or a trait, with its values filled in.
#[derive(Debug)]
pub enum Content {
    /// A Component's workload, or a trait that is embedded with its `apiVersion` and `kind`.
    Object(Value),
    /// A ComponentSchematic's settings, or the properties of a trait that is given by name.
    Properties(Value),
}

impl Content {
    /// Whether the content is a whole object, as opposed to properties.
    pub fn is_object(&self) -> bool {
        matches!(self, Content::Object(_))
    }

    /// Returns the object or the properties.
    pub fn value(&self) -> &Value {
        let (Content::Object(value) | Content::Properties(value)) = self;
        value
    }

    /// Returns the properties, which for an object are its spec.
    pub fn properties(&self) -> Option<&Value> {
        match self {
            Content::Object(object) => object.get("spec"),
            Content::Properties(properties) => Some(properties),
        }
    }

    /// Returns the object, or a new object that has the properties as its spec.
    pub fn to_object(&self) -> Value {
        match self {
            Content::Object(object) => object.clone(),
            Content::Properties(properties) => json!({"spec": properties}),
        }
    }
}

/// The workload of an instance.
#[derive(Debug)]
pub struct Workload {
    pub target: Target,
    pub content: Content,
    /// The template that makes the workload's objects from its properties.
    pub template: Option<Runnable>,
}

impl Workload {
    /// Whether the workload comes from a ComponentSchematic, as opposed to a Component.
    pub fn is_from_schematic(&self) -> bool {
        !self.content.is_object()
    }
}

/// A trait that is attached to an instance.
#[derive(Debug)]
pub struct Trait {
    pub target: Target,
    pub instance_name: Option<String>,
    pub content: Content,
    /// The metadata that is written beside the name of a trait. An embedded object has its own.
    pub metadata: Option<Value>,
    /// The template that makes the trait's objects and patches from its properties.
    pub template: Option<Runnable>,
}

impl Trait {
    /// Returns what the trait is called in the status: its `instanceName`, its embedded kind, or its definition.
    pub fn name(&self) -> &str {
        let kind = self.target.type_name.as_ref().filter(|_| self.content.is_object()).map(|name| name.kind.as_str());
        let defined = self.target.capability.as_ref().and_then(|capability| capability.name.split('.').next());
        self.instance_name.as_deref().or(kind).or(defined).unwrap_or_default()
    }
}

/// A scope that the configuration creates.
#[derive(Debug)]
pub struct Scope {
    pub target: Target,
    pub name: String,
    pub properties: Value,
}

/// A scope that an instance joins.
#[derive(Clone, Debug)]
pub struct Membership {
    pub target: Target,
    pub name: String,
    /// The configuration that creates the scope, or `None` if the scope is an object of its own.
    pub configuration: Option<String>,
}
