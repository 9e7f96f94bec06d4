//! The renderer, a pure function from a configuration to the Kubernetes objects that run it. `docs/controller.md` has
//! the mapping.

pub mod application;
#[cfg(test)]
mod built_in_tests;
mod error;
mod flow;
pub mod health;
mod health_rules;
mod inherited_labels;
mod instance;
pub mod names;
mod network;
mod object;
pub mod pod_faults;
mod pods;
mod quota;
mod retention;
mod rollout;
mod schedule;
mod scopes;
mod service;
mod template_output;
#[cfg(test)]
mod template_tests;
mod templates;
#[cfg(test)]
mod tests;
mod traits;
mod workload;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use machinery::budget::{Budget, Exhausted};
use machinery::decode::Extent;
use machinery::field::{Diagnostic, FieldPath, Place, Reason, Step};
use machinery::json::items;
use machinery::kinds::Kinds;
use machinery::metadata;
use serde_json::Value;

pub use self::error::{Obstacle, RenderError, TemplateError, TemplateFault, Test, Wait};
use self::flow::Flow;
pub use self::health_rules::{HEALTH_BUDGET, HealthRules, Judgement, judged_by};
pub use self::object::{Reference, compact, digest, label, mark, object};
pub use self::quota::is_quota_label;
pub use self::retention::{
    REQUESTED_STORAGE, RETAINED_LABEL, is_claim, is_exclusive_claim, is_retained, must_retain, requested_storage,
};
pub use self::rollout::{RolloutError, RolloutPlan};
pub use self::scopes::{HEALTH_MEMBERS, HEALTH_RULE, Join};
pub use super::pod_template::pod_spec;
use super::resolve::{
    self, Capability, FULL_BUDGET, InstanceNames, Library, Problems, ResolvedConfiguration, Severity,
};

/// The work that rendering one configuration may take.
pub(crate) const RENDERING_BUDGET: u64 = 4 * FULL_BUDGET;
/// Rendering takes at most this many passes, and one more for each instance with templates. A value that one pass finds
/// may name the object that the next reads, and a template may have no object without it.
const MAX_PASSES: usize = 8;

/// The live objects and the permissions that rendering depends on.
pub trait LiveState {
    /// Finds an object only if this configuration owns it.
    fn owned(&self, object: &Reference) -> Option<Arc<Value>>;
    /// Whether the configuration's writer, and the writers of the components of the instances `authors`, may read the
    /// object.
    fn may_read(&self, object: &Reference, authors: &BTreeSet<usize>) -> bool;
    /// Returns the workloads of any configuration in the namespace that have a quota scope's label.
    fn labelled(&self, label: &str) -> Vec<Arc<Value>>;
}

/// A live state without any object, so that no live value reaches the result.
pub struct EmptyLiveState;

impl LiveState for EmptyLiveState {
    fn owned(&self, _: &Reference) -> Option<Arc<Value>> {
        None
    }

    fn may_read(&self, _: &Reference, _: &BTreeSet<usize>) -> bool {
        false
    }

    fn labelled(&self, _: &str) -> Vec<Arc<Value>> {
        Vec::new()
    }
}

/// The objects of one configuration, grouped by scope and instance.
#[derive(Debug, Default)]
pub struct Rendering {
    /// The faults outside any instance or scope. If there is one, nothing is rendered.
    pub faults: Vec<RenderError>,
    /// The scopes that the configuration creates, and then its copies of the networks that it joins.
    pub scopes: Vec<Part>,
    pub instances: Vec<Instance>,
    /// The settings that nothing acts on, each with its field and the reason.
    pub without_effect: Vec<Diagnostic>,
    /// Whether the configuration gives a name that a member of its set does not declare. That member's next version may.
    pub may_precede_member: bool,
    names: InstanceNames,
}

/// One rendered entry of `spec.components`.
#[derive(Debug, Default)]
pub struct Instance {
    pub name: String,
    pub component_name: String,
    /// The revision that the instance pins, whether or not that exists.
    pub pin: Option<String>,
    /// A Component, a ComponentSchematic, or one of their revisions in the same form.
    pub component: Option<Arc<Value>>,
    /// The definitions outside the platform namespaces that affect the instance's objects.
    pub own_definitions: Vec<Arc<Capability>>,
    /// The positions of the instances that must be ready first.
    pub dependencies: Vec<usize>,
    pub workload: Part,
    pub traits: Vec<Part>,
    /// The scopes that the workload joins.
    pub joins: Vec<Join>,
}

/// Identifies an instance's workload, or one of its traits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartId {
    /// The position of the instance in `spec.components`.
    pub instance: usize,
    /// The position of the trait, or `None` for the workload.
    pub attached: Option<usize>,
}

/// A rendered workload, trait or scope.
#[derive(Debug, Default)]
pub struct Part {
    pub name: String,
    /// The part's objects. The status refers to the part by the first. A trait that only edits its workload has none.
    pub objects: Vec<Value>,
    /// Whether a platform namespace defines the part, so that whoever may write a configuration may use it.
    pub is_granted: bool,
    /// The objects for which their kind decides instead of `is_granted`, because a template has a say in them.
    pub grants: BTreeMap<Reference, bool>,
    /// The objects that templates can see, each with its key in `outputs`, or `None` for the workload itself.
    pub outputs: Vec<(Option<String>, Reference)>,
    /// The objects that the templates of traits may have changed.
    pub patched: BTreeSet<Reference>,
    pub health_rules: Option<HealthRules>,
    /// Why the part cannot be applied. While this is set, none of its objects is changed or removed.
    pub obstacle: Option<Obstacle>,
    /// Why the part cannot work, although it can be applied.
    pub flaw: Option<String>,
    /// What the part's template or properties give that nothing acts on.
    pub ignored: Vec<String>,
    /// The parts from which this one takes values.
    pub sources: Vec<PartId>,
    /// The instances whose components affect the part.
    pub authors: BTreeSet<usize>,
    /// The claims and ConfigMaps that the part's pods mount, some of which may belong to its traits.
    pub mounts: Vec<Reference>,
    /// Whether an autoscaler sets the workload's replicas.
    pub is_autoscaled: bool,
    /// Whether the part is a workload of which two pods must never run at once.
    pub is_singleton: bool,
    /// The batches in which the workload moves to a new pod template.
    pub rollout: Option<RolloutPlan>,
    /// Whether the part's first object is of a kind that a user chose, and that has a status.
    pub declares_status: bool,
}

impl Part {
    fn failed(name: &str, why: RenderError) -> Self {
        Part { name: name.to_owned(), obstacle: Some(Obstacle::Failed(why)), ..Part::default() }
    }

    /// Returns what is wrong with the part, which the message calls `subject`. A wait for a value is only a warning.
    fn diagnostic(&self, subject: fmt::Arguments<'_>) -> Option<Diagnostic> {
        let Some(obstacle) = &self.obstacle else {
            let flaw = self.flaw.as_ref()?;
            return Some(Diagnostic::warning(FieldPath::ROOT, format_args!("{subject}: {flaw}")));
        };
        let reason = match obstacle {
            Obstacle::Failed(_) => Reason::Invalid,
            Obstacle::Waiting(_) if self.objects.is_empty() && self.sources.is_empty() => Reason::NotFound,
            Obstacle::Waiting(_) => Reason::Warning,
        };
        let place = obstacle.diagnostic().map(|cause| cause.place.clone()).unwrap_or_default();
        Some(Diagnostic { reason, message: format!("{subject}: {obstacle}"), place })
    }

    /// Whether whoever may write a configuration may have this object of the part.
    pub fn grants(&self, object: &Reference) -> bool {
        self.grants.get(object).copied().unwrap_or(self.is_granted)
    }

    /// Whether that is so for the part's first object, from which other parts take values.
    pub fn grants_first_object(&self) -> bool {
        self.reference().map_or(self.is_granted, |object| self.grants(&object))
    }

    /// Returns a reference to the part's first object.
    pub fn reference(&self) -> Option<Reference> {
        self.objects.first().map(Reference::to)
    }
}

impl Instance {
    /// Returns the workload, and then the traits in the order written.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        std::iter::once(&self.workload).chain(&self.traits)
    }
}

impl Rendering {
    /// Returns the workload or trait that `id` identifies.
    pub fn part(&self, id: PartId) -> Option<&Part> {
        let instance = self.instances.get(id.instance)?;
        id.attached.map_or(Some(&instance.workload), |index| instance.traits.get(index))
    }

    /// Whether the objects of some instance are not known. Nothing is pruned until they are, because a
    /// misspelt name looks like the removal of the instance that was meant.
    pub fn is_unresolved(&self) -> bool {
        !self.faults.is_empty() || self.instances.iter().any(|instance| instance.workload.objects.is_empty())
    }

    /// Returns all objects in the order written: scopes, then each workload with its traits.
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.scopes.iter().chain(self.instances.iter().flat_map(Instance::parts)).flat_map(|part| &part.objects)
    }

    /// Returns the faults and the ignored settings that only rendering finds. Each message names its own subject.
    pub fn remarks_beyond_resolving(&self) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        for instance in &self.instances {
            for (position, part) in instance.parts().enumerate() {
                let subject = match position {
                    0 => format!("instance {}", instance.name),
                    _ => format!("trait {} of {}", part.name, instance.name),
                };
                found.extend(part.ignored.iter().map(|what| format!("{subject}: {what}")));
                if let Some(Obstacle::Failed(error)) = &part.obstacle
                    && part.sources.is_empty()
                    && !error.is_from_resolver()
                {
                    found.insert(format!("{subject}: {error}"));
                }
            }
        }
        found
    }

    /// Returns every reason why the objects are not the whole application. Each message names its own subject.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let mut found = Vec::new();
        for fault in &self.faults {
            let place = if let RenderError::Fault(cause) = fault { cause.place.clone() } else { Place::default() };
            found.push(Diagnostic { reason: Reason::Invalid, message: fault.to_string(), place });
        }
        for scope in &self.scopes {
            found.extend(scope.diagnostic(format_args!("scope {}", scope.name)));
        }
        for instance in &self.instances {
            found.extend(instance.workload.diagnostic(format_args!("instance {}", instance.name)));
            for attached in &instance.traits {
                found.extend(attached.diagnostic(format_args!("trait {} of {}", attached.name, instance.name)));
            }
        }
        for setting in &self.without_effect {
            found.push(Diagnostic { message: setting.to_string(), ..setting.clone() });
        }
        found
    }
}

fn ignored_by_parts(instances: &[Instance]) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for (index, instance) in instances.iter().enumerate() {
        let entry = || FieldPath::from("spec.components").index(index);
        found.extend(instance.workload.ignored.iter().map(|what| Diagnostic::warning(entry(), what)));
        for (position, attached) in instance.traits.iter().enumerate() {
            found.extend(
                attached.ignored.iter().map(|what| Diagnostic::warning(entry().field("traits").index(position), what)),
            );
        }
    }
    found
}

fn or_failed(name: &str, rendered: Result<Part, RenderError>) -> Result<Part, Exhausted> {
    match rendered {
        Ok(part) => Ok(Part { name: name.to_owned(), ..part }),
        Err(RenderError::Exhausted) => Err(Exhausted),
        Err(why) => Ok(Part::failed(name, why)),
    }
}

/// An entry of `spec.scopes` or `spec.components`. A fault inside one does not stop the others.
#[derive(PartialEq, Eq, Hash)]
enum SpecEntry {
    Scope(usize),
    Instance(usize),
}

impl SpecEntry {
    fn holding(field: &FieldPath) -> Option<Self> {
        let [Step::Field(top), Step::Field(list), Step::Index(index), ..] = field.steps() else { return None };
        match (top.as_str(), list.as_str()) {
            ("spec", "scopes") => Some(SpecEntry::Scope(*index)),
            ("spec", "components") => Some(SpecEntry::Instance(*index)),
            _ => None,
        }
    }
}

struct Renderer<'a> {
    configuration: &'a Value,
    library: &'a dyn Library,
    kinds: &'a dyn Kinds,
    live_state: &'a dyn LiveState,
    budget: &'a mut Budget,
}

/// Renders a configuration, which is in its storage version.
pub fn render(
    configuration: &Value,
    library: &dyn Library,
    kinds: &dyn Kinds,
    live_state: &dyn LiveState,
) -> Rendering {
    let budget = &mut Budget::new(RENDERING_BUDGET);
    let rendering = resolve::resolve(configuration, library, kinds, budget).and_then(|(resolved, problems)| {
        Renderer { configuration, library, kinds, live_state, budget }.render_until_stable(&resolved, &problems)
    });
    rendering.unwrap_or_else(|Exhausted| Rendering { faults: vec![RenderError::Exhausted], ..Rendering::default() })
}

/// Renders a configuration that has been resolved already, without any live value.
pub(crate) fn render_resolved(
    configuration: &Value,
    (resolved, problems): (&ResolvedConfiguration, &Problems),
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<Rendering, Exhausted> {
    Renderer { configuration, library, kinds, live_state: &EmptyLiveState, budget }
        .render_until_stable(resolved, problems)
}

/// Renders the workload and then the traits of one instance, without its scopes and without any live value. Unlike
/// [`render`], it does so whatever faults the resolver has found.
pub(crate) fn parts_of(
    configuration: &Value,
    (instance, index): (&resolve::Instance, usize),
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<Vec<Part>, RenderError> {
    let mut renderer = Renderer { configuration, library, kinds, live_state: &EmptyLiveState, budget };
    let context = instance::InstanceContext { index, flow: &Flow::default(), obstacle: None };
    let mut parts = Vec::new();
    let workload = renderer.parts(instance, &context, &mut parts)?;
    parts.insert(0, workload.part);
    Ok(parts)
}

impl Renderer<'_> {
    fn name(&self) -> &str {
        metadata::text(self.configuration, "name")
    }

    fn namespace(&self) -> &str {
        metadata::text(self.configuration, "namespace")
    }

    fn charge_for(&mut self, value: &Value) -> Result<(), Exhausted> {
        self.budget.spend(Extent::of(value).bytes as u64)
    }

    /// Renders repeatedly until the input values stop changing. Only an earlier pass can tell which objects hold them.
    fn render_until_stable(
        &mut self,
        resolved: &ResolvedConfiguration,
        problems: &Problems,
    ) -> Result<Rendering, Exhausted> {
        let mut flow = Flow::default();
        let with_templates = resolved.instances.iter().filter(|instance| instance.has_templates()).count();
        for _ in 0..MAX_PASSES + with_templates {
            let rendering = match flow.fill(self.configuration) {
                Cow::Borrowed(_) => self.pass(&flow, resolved, problems)?,
                Cow::Owned(filled) => {
                    let (resolved, problems) = resolve::resolve(&filled, self.library, self.kinds, self.budget)?;
                    self.pass(&flow, &resolved, &problems)?
                }
            };
            let next = self.read_inputs(&rendering)?;
            if next == flow {
                return Ok(rendering);
            }
            flow = next;
        }
        Err(Exhausted)
    }

    fn pass(
        &mut self,
        flow: &Flow,
        resolved: &ResolvedConfiguration,
        problems: &Problems,
    ) -> Result<Rendering, Exhausted> {
        let mut rendering = Rendering::default();
        let mut obstacles = HashMap::new();
        for problem in problems.blocking() {
            self.budget.spend(1)?;
            let diagnostic = Box::new(problem.diagnostic.clone());
            match SpecEntry::holding(problem.diagnostic.field()) {
                Some(entry) if !problems.are_truncated() => {
                    obstacles.entry(entry).or_insert(match problem.severity {
                        Severity::MissingReference => Obstacle::Waiting(Wait::MissingReference(diagnostic)),
                        _ => Obstacle::Failed(RenderError::Fault(diagnostic)),
                    });
                }
                _ => rendering.faults.push(RenderError::Fault(diagnostic)),
            }
        }
        if !rendering.faults.is_empty() {
            return Ok(rendering);
        }

        for (index, written) in items(self.configuration, "/spec/scopes").iter().enumerate() {
            let name = written.get("name").and_then(Value::as_str).unwrap_or_default();
            let scope = resolved.scopes.iter().find(|scope| scope.name == name);
            rendering.scopes.push(match (obstacles.remove(&SpecEntry::Scope(index)), scope) {
                (None, Some(scope)) => or_failed(name, self.scope(scope, &resolved.names))?,
                (Some(obstacle), _) => Part { name: name.to_owned(), obstacle: Some(obstacle), ..Part::default() },
                (None, None) => Part::failed(name, RenderError::UnresolvedScope),
            });
        }
        rendering.scopes.extend(self.joined_networks(&resolved.instances)?);
        rendering.without_effect = problems.settings_without_effect().to_vec();
        rendering.may_precede_member = problems.iter().any(|each| each.is_mendable && each.severity.is_undeclared());
        let mut quota_usage = quota::QuotaUsage::default();
        for (index, instance) in resolved.instances.iter().enumerate() {
            let obstacle = obstacles.remove(&SpecEntry::Instance(index));
            let context = instance::InstanceContext { index, flow, obstacle };
            rendering.instances.push(self.instance(instance, context, &mut quota_usage)?);
        }
        rendering.without_effect.extend(ignored_by_parts(&rendering.instances));
        object::refuse_duplicate_objects(&mut rendering);
        network::retain_policies_of_retained_members(&mut rendering);
        rendering.names = resolved.names.clone();
        Ok(rendering)
    }
}
