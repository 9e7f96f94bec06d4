//! A rendered object of an Application or a configuration, and the way back from its fields to what the user wrote.

use std::fmt;

use machinery::field::{Diagnostic, FieldPath, Place, Reason, Step};
use machinery::kinds::ServedKind;
use machinery::metadata;
use serde_json::Value;

use super::configuration::PartOrigin;
use crate::render::Reference;
use crate::render::application::RenderedObject;
use crate::resolve::{Problem, Severity};

/// The group, kind and name of an object, and its namespace.
pub type ObjectKey = ([String; 3], String);

pub struct Output {
    pub value: Value,
    /// The object's resource, if the cluster could judge the object.
    pub plural: Option<String>,
    /// Whether the object is known to be applied as it is. Otherwise its faults are only warnings.
    pub is_certain: bool,
    pub origin: Origin,
}

pub enum Origin {
    /// A template of an Application made the object. Its value has been moved out.
    Template(RenderedObject),
    /// A workload, trait or scope of a configuration made the object.
    Part(PartOrigin),
}

pub fn key_of(object: &Value) -> ObjectKey {
    (Reference::to(object).identity(), metadata::text(object, "namespace").to_owned())
}

/// Returns the resource of an object that may be sent as a dry run for an application in `namespace`.
///
/// Secrets and RBAC objects are never sent, whatever the server is allowed. Nor are our own kinds, whose review would
/// start further dry runs.
pub fn plural_for_dry_run(object: &Value, served: &ServedKind, namespace: &str) -> Option<String> {
    let is_excluded = [crate::GROUP, "rbac.authorization.k8s.io"].contains(&served.group())
        || (served.group().is_empty() && served.kind == "Secret");
    let is_in_namespace = served.is_namespaced && metadata::text(object, "namespace") == namespace;
    (is_in_namespace && !is_excluded).then(|| served.plural.clone())
}

impl Output {
    pub fn key(&self) -> ObjectKey {
        key_of(&self.value)
    }

    /// Returns the places whose values arrive at run time, and are left out.
    pub fn unknown(&self) -> &[Vec<Step>] {
        match &self.origin {
            Origin::Template(rendered) => &rendered.unknown,
            Origin::Part(_) => &[],
        }
    }

    /// Returns where the value at `at` was written, if the user wrote it. `subject` is the Application, or the
    /// configuration in its storage version.
    pub fn place_of(&self, at: &[Step], subject: &Value) -> Option<Place> {
        match &self.origin {
            Origin::Template(rendered) => rendered.origin_of(at).or_else(|| rendered.origin_of_name(&self.value, at)),
            Origin::Part(part) => part.place_of(&self.value, at, subject),
        }
    }

    /// Returns the component, trait, policy or scope that made the object.
    pub fn maker(&self) -> Place {
        match &self.origin {
            Origin::Template(rendered) => rendered.maker(),
            Origin::Part(part) => part.maker(),
        }
    }

    /// Returns the problem of an object that cannot be applied because of its field at `at`.
    pub fn fault(&self, reason: Reason, at: &[Step], message: impl fmt::Display, subject: &Value) -> Problem {
        let written = self.place_of(at, subject);
        let is_own_value = written.as_ref().is_some_and(|place| !place.is_in_another_object());
        let is_mendable = matches!(&self.origin, Origin::Part(part) if part.is_component_in_set && !is_own_value);
        let object = Reference::to(&self.value);
        let message = match at {
            [] => format!("{message} (in the {object})"),
            _ => format!("{message} (in the {object} at {})", FieldPath::from(at)),
        };
        let diagnostic = Diagnostic::at(reason, &written.unwrap_or_else(|| self.maker()), message);
        let problem = Problem { severity: Severity::Unrunnable, diagnostic, is_mendable };
        if self.is_certain { problem } else { problem.excused() }
    }
}
