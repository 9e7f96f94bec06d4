//! Judges an Application by what it renders to.

use std::collections::{HashMap, HashSet};

use machinery::budget::Budget;
use machinery::field::{Diagnostic, Place, Reason, Step, shorten};
use machinery::metadata;
use serde_json::Value;

use super::output::{ObjectKey, Origin, Output, key_of, plural_for_dry_run};
use super::{Cluster, Findings, objects};
use crate::render::Reference;
use crate::render::application::{
    ComponentError, ComponentRenderer, EVALUATION_BUDGET, ErrorKind, RenderedObject, RunTimeValues,
};
use crate::resolve::{self, Clusters, Component, FULL_BUDGET, Placement, Problem, Problems, Sets, Severity};

/// This many undeclared properties are tested for an effect. Each test renders its component once more.
const MAX_TESTED_PROPERTIES: usize = 32;

type Rendered = Result<Vec<RenderedObject>, ComponentError>;

struct Review<'a> {
    cluster: Cluster<'a>,
    namespace: &'a str,
    sets: Sets,
    renderer: ComponentRenderer<'a>,
    budget: Budget,
    /// The problems that the definitions' declarations show.
    of_declarations: Vec<Problem>,
    /// The problems that only rendering shows.
    of_rendering: Problems,
    uses_existing_objects: bool,
    tested_properties: usize,
    outputs: Vec<Output>,
}

/// Adds the problems that rendering shows to those that the definitions' declarations show.
pub fn review(application: &Value, of_declarations: Problems, cluster: Cluster<'_>) -> Findings {
    let mut review = Review {
        cluster,
        namespace: metadata::text(application, "namespace"),
        sets: Sets::of(application),
        renderer: ComponentRenderer::new(application, cluster.version, RunTimeValues::Unknown),
        budget: Budget::new(EVALUATION_BUDGET),
        of_declarations: of_declarations.iter().cloned().map(allow_ordering_input).collect(),
        of_rendering: Problems::default(),
        uses_existing_objects: false,
        tested_properties: 0,
        outputs: Vec::new(),
    };
    review.all(application);
    // Several steps may deploy a component in the same way.
    let mut seen = HashSet::new();
    let all = review.of_declarations.into_iter().chain(review.of_rendering.iter().cloned());
    let problems = all.filter(|problem| seen.insert(problem.diagnostic.to_string())).collect();
    Findings { problems, outputs: review.outputs, resolved: None }
}

/// An input for a property that no template declares still makes its step wait, which is often all that it is for.
fn allow_ordering_input(problem: Problem) -> Problem {
    let is_of_input = matches!(problem.diagnostic.field().steps(), [.., Step::Field(list), Step::Index(_), Step::Field(key)] if list == "inputs" && key == "parameterKey");
    let is_ordering = problem.severity.is_undeclared() && is_of_input && !problem.diagnostic.place.within.is_empty();
    if is_ordering { Problem { severity: Severity::Warning, ..problem } } else { problem }
}

impl Review<'_> {
    fn all(&mut self, application: &Value) {
        let Cluster { library, kinds, .. } = self.cluster;
        let Ok((resolved, problems)) =
            resolve::resolve_application(application, library, kinds, &mut Budget::new(FULL_BUDGET))
        else {
            return self.warn_of_too_much_work();
        };
        self.of_rendering.extend(problems.iter().cloned());
        self.uses_existing_objects = resolved.uses_existing_objects;
        for placement in &resolved.placements {
            let mut makers = HashMap::new();
            for component in &placement.components {
                if self.budget.spend(1).is_err() {
                    return self.warn_of_too_much_work();
                }
                self.component(component, Some(placement), &mut makers);
            }
        }
        resolved.policies.iter().for_each(|policy| self.component(policy, None, &mut HashMap::new()));
    }

    fn warn_of_too_much_work(&mut self) {
        let why = "not all of its objects are checked, because rendering them takes too much work";
        self.of_rendering.extend([Problem::warning(&Place::of("spec"), why)]);
    }

    /// Renders a component, or a policy if there is no placement. Among several clusters, the name is unknown.
    fn render(&mut self, component: &Component, placement: Option<&Placement>) -> Rendered {
        let Some(Placement { destination, .. }) = placement else {
            return self.renderer.policy(component, &mut self.budget);
        };
        let cluster = match &destination.clusters {
            Clusters::Named(names) if names.len() == 1 => names.first().map(String::as_str),
            _ => None,
        };
        self.renderer.component(component, destination, cluster, &mut self.budget)
    }

    /// Checks one component. `makers` has the objects that its step has made so far.
    fn component(
        &mut self,
        component: &Component,
        placement: Option<&Placement>,
        makers: &mut HashMap<ObjectKey, Place>,
    ) {
        let is_certain = placement.is_none_or(|placement| placement.is_certain);
        let severity = if is_certain { Severity::Unrunnable } else { Severity::Warning };
        let objects = match self.render(component, placement) {
            Ok(objects) => objects,
            Err(error) => return self.report(component, error, severity),
        };
        let mut are_all_checked = true;
        let mut plurals = HashMap::new();
        for (position, object) in objects.iter().enumerate().filter(|(_, object)| is_applied(object)) {
            let verdict = objects::check(object, self.cluster.kinds, &mut self.budget);
            are_all_checked &= verdict.is_checked;
            // The cluster would only repeat a fault of the schema, in less clear words.
            let fits_schema = verdict.problems.iter().all(|problem| problem.severity != Severity::Unrunnable);
            let served = verdict.served.filter(|_| fits_schema && object.is_local);
            plurals
                .insert(position, served.and_then(|served| plural_for_dry_run(&object.value, &served, self.namespace)));
            let soften = |problem: Problem| {
                let may_be_there = self.uses_existing_objects && problem.diagnostic.reason == Reason::Required;
                if is_certain && !may_be_there { problem } else { Problem { severity: Severity::Warning, ..problem } }
            };
            self.of_rendering.extend(verdict.problems.into_iter().map(soften));
        }
        self.check_duplicates(&objects, makers);
        self.test_undeclared(component, placement, &objects, are_all_checked);
        for (position, mut object) in objects.into_iter().enumerate() {
            let Some(plural) = plurals.remove(&position).filter(|_| object.has_known_name()) else { continue };
            let value = object.value.take();
            let is_certain = is_certain && object.is_local && !self.uses_existing_objects;
            self.outputs.push(Output { value, plural, is_certain, origin: Origin::Template(object) });
        }
    }

    fn report(
        &mut self,
        component: &Component,
        ComponentError { kind, diagnostic }: ComponentError,
        severity: Severity,
    ) {
        let is_inside = |problem: &&Problem| {
            component.uses().any(|each| problem.diagnostic.field().steps().starts_with(each.place.field.steps()))
        };
        let mut about_component = self.of_declarations.iter().filter(is_inside);
        let severity = match kind {
            ErrorKind::RunTime => return,
            // A declaration says more clearly what is wrong, and the rest may follow from that.
            _ if about_component.any(|problem| {
                matches!(problem.severity, Severity::Fault | Severity::Mismatch | Severity::UnknownCapability)
            }) =>
            {
                return;
            }
            ErrorKind::NotEvaluated if self.is_said_to_be_unchecked(component) => return,
            ErrorKind::Fault => severity,
            ErrorKind::Unresolved | ErrorKind::NotEvaluated => Severity::Warning,
        };
        // The template that fails may be the one that the set is about to replace.
        let mut definitions = component.uses().filter_map(|each| each.definition.as_ref());
        let is_mendable = definitions.any(|definition| definition.sets.overlaps(&self.sets));
        self.of_rendering.extend([Problem { severity, diagnostic, is_mendable }]);
    }

    /// Whether the check of declarations has warned already that a template cannot be read.
    fn is_said_to_be_unchecked(&self, component: &Component) -> bool {
        let mut unreadable = component
            .uses()
            .filter(|each| each.translated.as_ref().is_none_or(|translated| translated.parameter.is_err()));
        unreadable.any(|each| {
            self.of_declarations.iter().any(|problem| problem.diagnostic.place == each.place.at("properties"))
        })
    }

    /// Reports two outputs of one name, and two objects of one name. KubeVela runs both, and the later one wins.
    fn check_duplicates(&mut self, objects: &[RenderedObject], makers: &mut HashMap<ObjectKey, Place>) {
        let mut output_names = HashSet::new();
        for object in objects {
            let maker = object.maker();
            let key = key_of(&object.value);
            let why = match &object.output_name {
                Some(name) if !output_names.insert(name) => {
                    format!("its output {:?} has the name of an earlier output of this component", shorten(name))
                }
                _ if object.is_withheld || !object.has_known_name() => continue,
                _ => match makers.insert(key, maker.clone()) {
                    Some(earlier) => {
                        format!("it makes the {}, which {} makes too", Reference::to(&object.value), earlier.field)
                    }
                    None => continue,
                },
            };
            self.of_rendering
                .extend([Problem::new(Severity::Tolerated, Diagnostic::at(Reason::Duplicate, &maker, why))]);
        }
    }

    /// Finds the undeclared properties of a component that affect its objects. Those are judged by the objects.
    fn test_undeclared(
        &mut self,
        component: &Component,
        placement: Option<&Placement>,
        objects: &[RenderedObject],
        are_all_checked: bool,
    ) {
        let mut kept = Vec::new();
        for mut problem in std::mem::take(&mut self.of_declarations) {
            let can_test = problem.severity.is_undeclared() && self.tested_properties < MAX_TESTED_PROPERTIES;
            if let Some(changed) = can_test.then(|| component.without_property(&problem.diagnostic.place)).flatten() {
                self.tested_properties += 1;
                let has_effect = match self.render(&changed, placement) {
                    Ok(others) => !others.iter().map(|each| &each.value).eq(objects.iter().map(|each| &each.value)),
                    Err(error) => error.kind == ErrorKind::Fault,
                };
                if has_effect && are_all_checked {
                    continue;
                }
                if has_effect {
                    let why =
                        "the definition does not declare this, and passes it on to an object whose schema is not known";
                    problem = Problem::warning(&problem.diagnostic.place, why);
                }
            }
            kept.push(problem);
        }
        self.of_declarations = kept;
    }
}

fn is_applied(object: &RenderedObject) -> bool {
    !object.is_withheld && object.value.is_object()
}
