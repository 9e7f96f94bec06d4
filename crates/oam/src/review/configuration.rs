//! Judges a configuration by what it renders to.

use std::sync::Arc;

use machinery::budget::{Budget, Exhausted};
use machinery::field::{Diagnostic, FieldPath, Place, Reason, Step};
use machinery::json::kind_of;
use machinery::metadata;
use serde_json::Value;

use super::output::{Origin, Output, plural_for_dry_run};
use super::{Cluster, Findings, MAX_LOCATED, list_keys, template_objects};
use crate::render::{self, Obstacle, Part, RENDERING_BUDGET, Reference, RenderError, Rendering, TemplateError};
use crate::resolve::{self, Container, Problem, Problems, SLOW_WORK_STEPS, Sets, Severity};
use crate::{check, configuration, field_path};

/// Where a workload, trait or scope was written.
#[derive(Clone)]
pub struct PartOrigin {
    /// The part's entry, in the storage version.
    entry: FieldPath,
    is_workload: bool,
    /// Whether the configuration is written in v1alpha1, whose paths the faults must have.
    is_older_version: bool,
    component: Option<Arc<Value>>,
    /// Whether the component is in a set with the configuration, so that its next version may follow.
    pub is_component_in_set: bool,
}

/// Resolves and renders a configuration of either version.
pub fn review(written: &Value, cluster: Cluster<'_>, budget: &mut Budget) -> Result<Findings, Exhausted> {
    let is_quick = budget.left() < SLOW_WORK_STEPS;
    let (resolved, problems) = resolve::resolve(written, cluster.library, cluster.kinds, budget)?;
    let mut findings = Findings { problems, ..Findings::default() };
    if !metadata::is_deleting(written) {
        let converted = configuration::from_older_version(written);
        let stored = converted.as_ref().unwrap_or(written);
        let budget = if is_quick { budget } else { &mut Budget::new(RENDERING_BUDGET) };
        let rendering =
            render::render_resolved(stored, (&resolved, &findings.problems), cluster.library, cluster.kinds, budget);
        match rendering {
            Ok(rendering) => findings.add_parts(rendering, stored, converted.is_some(), cluster),
            Err(exhausted) if is_quick => return Err(exhausted),
            Err(Exhausted) => {
                let diagnostic = Diagnostic::new(Reason::Forbidden, "spec", RenderError::Exhausted);
                findings.problems.extend([Problem::new(Severity::Unrunnable, diagnostic)]);
            }
        }
    }
    Ok(Findings { resolved: Some(resolved), ..findings })
}

impl Findings {
    fn add_parts(&mut self, rendering: Rendering, subject: &Value, is_older_version: bool, cluster: Cluster<'_>) {
        let written_scopes = machinery::json::items(subject, "/spec/scopes").len();
        for (index, scope) in rendering.scopes.into_iter().take(written_scopes).enumerate() {
            let entry = FieldPath::from("spec.scopes").index(index);
            let origin =
                PartOrigin { entry, is_workload: false, is_older_version, component: None, is_component_in_set: false };
            self.add_part(scope, &origin, subject, cluster);
        }
        let sets = Sets::of(subject);
        for (index, instance) in rendering.instances.into_iter().enumerate() {
            let entry = FieldPath::from("spec.components").index(index);
            let current = instance.component.as_deref().filter(|_| instance.pin.is_none());
            let is_component_in_set = current.is_some_and(|component| Sets::of(component).overlaps(&sets));
            let origin = PartOrigin {
                entry,
                is_workload: true,
                is_older_version,
                component: instance.component,
                is_component_in_set,
            };
            // A trait can take a value from its instance's parameters, and so lack one that the workload waits for.
            let has_all_values = instance.workload.sources.is_empty();
            self.add_part(instance.workload, &origin, subject, cluster);
            for (position, attached) in instance.traits.into_iter().enumerate().filter(|_| has_all_values) {
                let entry = origin.entry.clone().field("traits").index(position);
                self.add_part(attached, &PartOrigin { entry, is_workload: false, ..origin.clone() }, subject, cluster);
            }
        }
    }

    fn add_part(&mut self, part: Part, origin: &PartOrigin, subject: &Value, cluster: Cluster<'_>) {
        let may_locate = |problems: &Problems| problems.count(Severity::Unrunnable) < MAX_LOCATED;
        match &part.obstacle {
            Some(Obstacle::Failed(error)) if part.sources.is_empty() && may_locate(&self.problems) => {
                return self.problems.extend(origin.problem_of(error, subject));
            }
            // A part that takes values from others lacks them here.
            Some(_) => return,
            None => {}
        }
        self.problems.extend(part.flaw.iter().chain(&part.ignored).map(|what| Problem::warning(&origin.maker(), what)));
        for value in part.objects {
            let api_version = value.get("apiVersion").and_then(Value::as_str).unwrap_or_default();
            let served = cluster.kinds.kinds(api_version).unwrap_or_default();
            let served = served.iter().find(|served| served.kind == kind_of(&value));
            let namespace = metadata::text(subject, "namespace");
            let plural = served.and_then(|served| plural_for_dry_run(&value, served, namespace));
            let reference = Reference::to(&value);
            let output = Output { value, plural, is_certain: true, origin: Origin::Part(origin.clone()) };
            // The resolver has checked the objects that no template has a say in.
            let is_from_template = part.grants.contains_key(&reference) || part.patched.contains(&reference);
            if is_from_template && may_locate(&self.problems) {
                let is_granted = part.grants.get(&reference) != Some(&false);
                self.problems.extend(template_objects::check(&output, is_granted, subject, cluster.kinds));
            }
            // The controller uses server-side apply, which refuses what a create lets pass.
            let schema = served.map(|served| &served.schema).filter(|_| may_locate(&self.problems));
            for repeated in schema.into_iter().flat_map(|schema| list_keys::repeated(&output.value, schema)) {
                self.problems.extend([output.fault(Reason::Duplicate, &repeated.at, &repeated, subject)]);
            }
            self.outputs.push(output);
        }
    }
}

impl PartOrigin {
    pub fn maker(&self) -> Place {
        Place::of(self.entry.clone())
    }

    /// Returns the problem that a write gets for a part that does not render, if the resolver has not reported it.
    fn problem_of(&self, error: &RenderError, subject: &Value) -> Option<Problem> {
        use RenderError as E;
        let (severity, property) = match error {
            // The resolver has reported these, or they follow from another part's error.
            E::Exhausted
            | E::Fault(_)
            | E::Unresolved
            | E::UnresolvedPin
            | E::UnresolvedScope
            | E::UnknownKind(_)
            | E::ForeignMount(_)
            | E::UnreadableSource(_) => return None,
            E::Template(error) if error.is_certain() => return Some(self.problem_of_template(error, subject)),
            // These are valid OAM, which another controller may run. The status says so if ours runs it.
            E::RefName
            | E::HelmRelease
            | E::WorkloadTemplate
            | E::TraitTemplate
            | E::TraitWithoutKind
            | E::UnimplementedScope
            | E::DataStore => return None,
            // These are limits of our controller, or depend on what else runs.
            E::OverQuota { .. }
            | E::Template(_)
            | E::OtherNamespace(_)
            | E::ClusterScopedKind(_)
            | E::KindWithWriter(_)
            | E::DataInputsOnCoreType
            | E::Unscalable(_)
            | E::UnknownService(_)
            | E::NoSelector(_)
            | E::NoService => (Severity::Warning, None),
            E::Rollout(error) => (Severity::Unrunnable, error.property()),
            E::NoSuchVolume { .. } => (Severity::Unrunnable, Some("volumeName")),
            E::MaximumBelowMinimum { .. } => (Severity::Unrunnable, Some("maximum")),
            E::NotACount(property) | E::QuotaWithoutAmount(property) => (Severity::Unrunnable, Some(*property)),
            E::DuplicateObject(_)
            | E::PatchRenames(_)
            | E::ContestedReplicas
            | E::Unschedulable
            | E::InvalidAnnotation(_)
            | E::InputFromOwnTemplates
            | E::InvalidName(_)
            | E::DataInputPath { .. }
            | E::WorkloadRefPath { .. }
            | E::NotAnAmount { .. }
            | E::InvalidExtendedResource(_) => (Severity::Unrunnable, None),
        };
        let place = property.and_then(|name| self.place_in_properties(&[Step::Field(name.to_owned())], subject));
        let place = place.unwrap_or_else(|| self.maker());
        if severity == Severity::Warning {
            return Some(Problem::warning(&place, format_args!("the controller will not apply this: {error}")));
        }
        let is_of_own_values = matches!(error, E::MaximumBelowMinimum { .. } | E::NotACount(_))
            || matches!(error, E::Rollout(error) if error.property().is_some());
        let diagnostic = Diagnostic::at(Reason::Invalid, &place, error);
        Some(Problem { severity, diagnostic, is_mendable: self.is_component_in_set && !is_of_own_values })
    }

    /// Points a template's failure at the property that caused it, or else at the workload or trait.
    fn problem_of_template(&self, error: &TemplateError, subject: &Value) -> Problem {
        let mut user = self.clone();
        if let Some(position) = error.attached {
            user.entry = user.entry.field("traits").index(position);
        }
        let property = error.property.as_deref().filter(|path| !path.is_empty());
        let place = property.and_then(|path| match error.attached {
            Some(_) => user.place_in_properties(path, subject),
            None => user.place_in_component(path, subject),
        });
        let place = place.unwrap_or_else(|| user.place_in_entry(&[]));
        let diagnostic = Diagnostic::at(Reason::Invalid, &place, error);
        let is_mendable = self.is_component_in_set && error.attached.is_none();
        Problem { severity: Severity::Unrunnable, diagnostic, is_mendable }
    }

    /// Returns the place of a path in a trait's properties.
    fn place_in_properties(&self, path: &[Step], subject: &Value) -> Option<Place> {
        let in_map = FieldPath::from("trait.properties").join(path);
        if field_path::get(field_path::get(subject, self.entry.steps())?, in_map.steps()).is_some() {
            return Some(self.place_in_entry(in_map.steps()));
        }
        let Some(Step::Field(name)) = path.first() else { return None };
        self.place_of_property(name, subject)
    }

    /// Returns the place of a path in a workload's properties, if the component has it and no parameter can replace it.
    fn place_in_component(&self, path: &[Step], subject: &Value) -> Option<Place> {
        let component = self.component.as_deref()?;
        let entry = field_path::get(subject, self.entry.steps())?;
        if entry.get("parameterValues").is_some() {
            return None;
        }
        let inside = FieldPath::from("spec.workload.spec").join(path);
        field_path::get(component, inside.steps())?;
        let (field, _) = configuration::component_of(entry)?;
        let reference = Place::of(self.entry.clone().field(field));
        Some(reference.within(Container::Component(metadata::text(component, "name"))).at(inside))
    }

    /// Returns where a property of the part was written, in a map or in a list of named values.
    fn place_of_property(&self, name: &str, subject: &Value) -> Option<Place> {
        let entry = field_path::get(subject, self.entry.steps())?;
        let is_for_property = |path: &&Vec<Step>| match path.as_slice() {
            [.., Step::Index(_), Step::Field(last)] if last == "value" || last == "fromParam" => {
                let item = path.split_last().and_then(|(_, item)| field_path::get(entry, item));
                item.is_some_and(|item| item["name"] == name)
            }
            [.., Step::Field(last)] => last == name,
            _ => false,
        };
        let all = field_path::find_scalars(entry, &|_| true);
        Some(self.place_in_entry(all.iter().find(is_for_property)?))
    }

    fn place_in_entry(&self, path: &[Step]) -> Place {
        let mut field = self.entry.clone().join(path);
        if self.is_older_version {
            configuration::to_v1alpha1_path(&mut field);
        }
        Place::of(field)
    }

    /// Returns where the value at `at` of a rendered object was written.
    ///
    /// The renderer does not record where it copies a value from. So this looks for an equal value, and among several
    /// prefers the one whose path ends most like `at`.
    pub fn place_of(&self, object: &Value, at: &[Step], subject: &Value) -> Option<Place> {
        let entry = field_path::get(subject, self.entry.steps())?;
        let wanted = field_path::get(object, at).filter(|value| !value.is_object() && !value.is_array());
        let is_equal = |value: &Value| {
            let value = variable_value(value, subject).unwrap_or(value);
            wanted.is_some_and(|wanted| as_text(wanted) == as_text(value))
        };
        let likeness = |path: &Vec<Step>| path.iter().rev().zip(at.iter().rev()).take_while(|(a, b)| a == b).count();
        let best_in = |value: &Value| field_path::find_scalars(value, &is_equal).into_iter().rev().max_by_key(likeness);

        let embedded = entry.get("trait").filter(|written| check::has_type_meta(machinery::field::Node::root(written)));
        let in_entry = match embedded {
            Some(written) if kind_of(written) == kind_of(object) && !at.is_empty() => {
                Some([&[Step::Field("trait".to_owned())], at].concat())
            }
            _ => best_in(entry),
        };
        let component = self.component.as_deref().filter(|_| self.is_workload);
        let in_component = component.and_then(|component| Some((component, best_in(component.get("spec")?)?)));
        match (in_entry, in_component) {
            (Some(path), None) => Some(self.place_in_entry(&path)),
            (Some(path), Some((_, other))) if likeness(&other) <= likeness(&path) => Some(self.place_in_entry(&path)),
            (_, Some((component, path))) => {
                let (field, _) = configuration::component_of(entry)?;
                let reference = Place::of(self.entry.clone().field(field));
                let inside = reference.within(Container::Component(metadata::text(component, "name")));
                Some(inside.at(FieldPath::from("spec").join(path.as_slice())))
            }
            (None, None) => None,
        }
    }
}

/// Returns the value of the variable that `written` refers to, if it is such a reference.
fn variable_value<'a>(written: &Value, configuration: &'a Value) -> Option<&'a Value> {
    let name = resolve::variable_in(written.as_str()?)?;
    let mut variables = machinery::json::items(configuration, "/spec/variables").iter();
    variables.find(|variable| variable["name"] == name)?.get("value")
}

/// A number may have been written as a string.
fn as_text(value: &Value) -> std::borrow::Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Into::into)
}
