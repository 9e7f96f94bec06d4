//! Renders a KubeVela Application to the objects that KubeVela makes of it. `docs/applications.md` has the rules.

mod component;
mod context;
pub mod garbage_collection;
mod hashed_name;
mod metadata;
mod terraform;
#[cfg(test)]
pub(crate) mod tests;

use std::sync::Arc;

use machinery::budget::{Budget, Exhausted};
use machinery::field::{Diagnostic, FieldPath, Place, Reason, Step};
use machinery::kinds::Kinds;
use serde_json::Value;

pub use self::component::ComponentRenderer;
pub use self::context::{ClusterVersion, RunTimeValues, RunningValues, shared_fields};
use super::Reference;
use crate::resolve::{self, Clusters, Component, FULL_BUDGET, Library, Severity};
use crate::templates::NAME_SOURCE;

/// The work that the templates of one Application may take together, which is about two seconds.
pub const EVALUATION_BUDGET: u64 = 2 * FULL_BUDGET;
/// The objects of one Application may have this much JSON.
const MAX_RENDERED_BYTES: usize = 32 << 20;
const MAX_LISTED_UNKNOWN: usize = 3;

/// An object of an Application, which knows what its values came from.
pub struct RenderedObject {
    pub value: Value,
    /// The places whose values arrive at run time, and are left out.
    pub unknown: Vec<Vec<Step>>,
    /// Whether the object is a workload that a trait runs in another way.
    pub is_withheld: bool,
    /// Whether the object is known to go to the Application's own cluster.
    pub is_local: bool,
    /// The object's key in its template's `outputs`.
    pub output_name: Option<String>,
    component: Arc<Component>,
    /// The position among the component's uses of the one that made the object.
    maker: usize,
    inputs: Vec<(Vec<Step>, cue::Input)>,
}

/// Why a component has no objects.
#[derive(Debug)]
pub struct ComponentError {
    pub kind: ErrorKind,
    pub diagnostic: Diagnostic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// KubeVela cannot render the component either.
    Fault,
    /// A definition is not installed.
    Unresolved,
    /// KubeVela may render it, but the evaluator lacks something, or the work is too much.
    NotEvaluated,
    /// What the component makes depends on values that arrive at run time.
    RunTime,
}

impl RenderedObject {
    /// Returns the component, trait or policy that made the object.
    pub fn maker(&self) -> Place {
        self.component.uses().nth(self.maker).map(|maker| maker.place.clone()).unwrap_or_default()
    }

    /// Returns the workload, trait or policy that made the object.
    pub fn made_by(&self) -> &crate::resolve::TemplateUse {
        self.component.uses().nth(self.maker).unwrap_or(&self.component.workload)
    }

    /// Whether the object's kind, namespace and name are known before run time.
    pub fn has_known_name(&self) -> bool {
        let is_identifying =
            |name: &String| ["apiVersion", "kind", "name", "namespace", "metadata"].contains(&name.as_str());
        !self
            .unknown
            .iter()
            .any(|path| path.iter().all(|step| matches!(step, Step::Field(name) if is_identifying(name))))
    }

    /// Returns where the user wrote the value at `path`, if it came from a property or from the component's name.
    pub fn origin_of(&self, path: &[Step]) -> Option<Place> {
        let outer = self.inputs.iter().filter(|(own, _)| path.starts_with(own));
        let (own, input) = outer.max_by_key(|(own, _)| own.len())?;
        place_of_input(&self.component, input, path.get(own.len()..)?)
    }

    /// Returns the place of the component's name, if `object` has that name at `path`. KubeVela's own labels and default
    /// names come from no template.
    pub fn origin_of_name(&self, object: &Value, path: &[Step]) -> Option<Place> {
        let text = crate::field_path::get(object, path)?.as_str()?;
        let is_name = FieldPath::from(path) == "metadata.name".into() && text.starts_with(&self.component.name);
        (is_name || text == self.component.name).then(|| self.component.workload.place.at("name"))
    }
}

fn place_of_input(component: &Component, input: &cue::Input, inside: &[Step]) -> Option<Place> {
    if input.source == NAME_SOURCE {
        return Some(component.workload.place.at("name"));
    }
    let source = component.uses().nth(input.source - NAME_SOURCE - 1)?;
    Some(source.properties.place_of(&[&input.path, inside].concat()))
}

/// The objects of an Application, with every reason why they are not all of it. A reason that is only a warning is no
/// failure.
#[derive(Default)]
pub struct Rendering {
    pub objects: Vec<Value>,
    /// The positions in `objects` of the workloads that a trait manages, and that no controller applies.
    pub withheld: std::collections::BTreeSet<usize>,
    pub diagnostics: Vec<Diagnostic>,
}

/// Renders an Application as `vela dry-run` does, for each destination of each step in turn, and then its policies.
pub fn render(application: &Value, library: &dyn Library, kinds: &dyn Kinds, version: &ClusterVersion) -> Rendering {
    let mut rendering = Rendering::default();
    if rendering.add_all(application, library, kinds, version).is_err() {
        let why = "rendering this takes more work or memory than one Application may; split it";
        rendering.diagnostics.push(Diagnostic::new(Reason::Forbidden, "spec", why));
    }
    let mut seen = std::collections::HashSet::new();
    rendering.diagnostics.retain(|diagnostic| seen.insert(diagnostic.to_string()));
    rendering
}

impl Rendering {
    fn add_all(
        &mut self,
        application: &Value,
        library: &dyn Library,
        kinds: &dyn Kinds,
        version: &ClusterVersion,
    ) -> Result<(), Exhausted> {
        let (resolved, problems) =
            resolve::resolve_application(application, library, kinds, &mut Budget::new(FULL_BUDGET))?;
        let failures = problems.iter().filter(|problem| problem.severity != Severity::Warning);
        self.diagnostics.extend(failures.map(|problem| problem.diagnostic.clone()));

        let mut budget = Budget::new(EVALUATION_BUDGET).with_bytes(MAX_RENDERED_BYTES);
        let renderer = ComponentRenderer::new(application, version, RunTimeValues::Empty);
        for placement in &resolved.placements {
            let clusters = match &placement.destination.clusters {
                Clusters::Named(names) => names.iter().map(|name| Some(name.as_str())).collect(),
                Clusters::Unnamed | Clusters::Selected => vec![None],
            };
            for cluster in clusters {
                for component in &placement.components {
                    let rendered = renderer.component(component, &placement.destination, cluster, &mut budget);
                    self.add(rendered, &mut budget)?;
                }
            }
        }
        resolved.policies.iter().try_for_each(|policy| self.add(renderer.policy(policy, &mut budget), &mut budget))
    }

    fn add(
        &mut self,
        rendered: Result<Vec<RenderedObject>, ComponentError>,
        budget: &mut Budget,
    ) -> Result<(), Exhausted> {
        budget.spend(1)?;
        let objects = match rendered {
            Ok(objects) => objects,
            Err(ComponentError { kind, diagnostic }) => {
                let reason = if kind == ErrorKind::RunTime { Reason::Warning } else { Reason::Invalid };
                self.diagnostics.push(Diagnostic { reason, ..diagnostic });
                return Ok(());
            }
        };
        for object in objects {
            self.diagnostics.extend(unknown_parts(&object));
            if object.value.is_object() {
                budget.allocate(machinery::decode::Extent::of(&object.value).bytes)?;
                if object.is_withheld {
                    self.withheld.insert(self.objects.len());
                }
                self.objects.push(object.value);
            }
        }
        Ok(())
    }
}

fn unknown_parts(object: &RenderedObject) -> Option<Diagnostic> {
    let first = object.unknown.first()?;
    let message = if first.is_empty() && !object.value.is_object() {
        "an object is left out, because it is known only at run time".to_owned()
    } else {
        let describe = |path: &Vec<Step>| {
            if path.is_empty() { "its top level".to_owned() } else { FieldPath::from(path.as_slice()).to_string() }
        };
        let paths = Vec::from_iter(object.unknown.iter().take(MAX_LISTED_UNKNOWN).map(describe)).join(", ");
        let more = if object.unknown.len() > MAX_LISTED_UNKNOWN { ", and more" } else { "" };
        format!("the {} lacks values that arrive at run time, in {paths}{more}", Reference::to(&object.value))
    };
    Some(Diagnostic::at(Reason::Warning, &object.maker(), message))
}
