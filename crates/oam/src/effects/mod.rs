//! What a write does to running applications, found by comparing configurations before and after it.
//!
//! [`rights`] finds what the write newly gives to pods, for which its writer needs a right. [`forecast`] finds the
//! objects that the controller will delete, detach or fail to make, of which its writer is warned.

pub mod forecast;
mod listed;
pub mod name_conflicts;
mod retention;
pub mod rights;
#[cfg(test)]
mod tests;

use machinery::json::kind_of;
use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::Value;

use super::configuration::in_storage_version;
use super::resolve::impact::{self, ChangedLibrary};
use super::resolve::{COMPONENT_KINDS, Library, mentions};

/// One write. A create has no `old`, and a delete has no `new`.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub old: Option<&'a Value>,
    pub new: Option<&'a Value>,
}

impl<'a> Change<'a> {
    /// Returns the object that is written or deleted.
    pub fn subject(&self) -> &'a Value {
        self.new.or(self.old).unwrap_or(&Value::Null)
    }

    /// Returns the kind of the object.
    pub fn kind(&self) -> &'a str {
        kind_of(self.subject())
    }

    /// Returns the namespace of the object.
    pub fn namespace(&self) -> &'a str {
        metadata::text(self.subject(), "namespace")
    }

    /// Returns the name of the object.
    pub fn name(&self) -> &'a str {
        metadata::text(self.subject(), "name")
    }

    /// Whether the object is a Component or a ComponentSchematic.
    pub fn is_of_component(&self) -> bool {
        COMPONENT_KINDS.contains(&self.kind())
    }

    /// Returns the library as it will be after this write.
    fn applied_to(&self, library: &'a dyn Library) -> ChangedLibrary<'a> {
        ChangedLibrary::new(library, (self.old, self.new))
    }

    /// Returns the configurations that may use the component or definition that is written.
    fn users(&self, library: &'a dyn Library, kinds: &dyn Kinds) -> impl Iterator<Item = Value> + use<'a> {
        impact::users((self.old, self.new), mentions::possible_configurations, library, kinds)
    }
}

/// Returns the namespaces in which a configuration looks up a name, in order.
fn lookup_order<'a>(namespace: &'a str, library: &'a dyn Library) -> impl Iterator<Item = &'a str> {
    let platforms = library.platform_namespaces().iter().map(String::as_str);
    std::iter::once(namespace).chain(platforms.filter(move |platform| *platform != namespace))
}

/// Returns the component that a name refers to in a namespace.
fn component_named(name: &str, namespace: &str, library: &dyn Library) -> Option<Value> {
    let in_namespace = |component_namespace: &str| {
        COMPONENT_KINDS.into_iter().find_map(|kind| library.get(kind, component_namespace, name))
    };
    lookup_order(namespace, library).find_map(in_namespace)
}

/// Whether the component's name would refer to another component if this one were deleted.
fn hides_another_component(component: &Value, library: &dyn Library) -> bool {
    let deletion = Change { old: Some(component), new: None };
    component_named(deletion.name(), deletion.namespace(), &deletion.applied_to(library)).is_some()
}

fn text<'a>(owner: &'a Value, field: &str) -> Option<&'a str> {
    owner.get(field)?.as_str()
}
