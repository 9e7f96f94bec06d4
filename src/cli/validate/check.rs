//! Checks every object against all the others, so that their order does not matter.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use apiserver::FieldValidation;
use machinery::decode::stored_json;
use machinery::field::{Diagnostic, Faults, Reason};
use machinery::metadata;
use oam::render::application::ClusterVersion;
use oam::resolve::{self, FixedLibrary, Strictness, impact, mentions};
use oam::review;
use packages::instance::is_instance;
use serde_json::Value;

use super::InputFlags;
use super::error::Error;
use super::inventory::{Inventory, Item, Provenance};
use super::schemas::GivenKinds;
use crate::manifests::report::{Report, Severity};
use crate::service_packages::{GivenPackages, answer_of, in_component};

/// Adds the diagnostics of every object to `report`, and returns what the objects were checked against.
pub fn check_all(
    inventory: Inventory<'_>,
    packages: GivenPackages,
    flags: &InputFlags,
    report: &mut Report,
) -> Result<Cluster, Error> {
    let Inventory { objects, mut corrected, namespaces, crds, openapi, version, .. } = inventory;
    let ranked_objects = rank(&objects);
    let ranked_namespaces = rank(&namespaces);
    let ranked_crds = rank(&crds);
    report_duplicates(&ranked_objects, Repeats::Refused, report);
    report_duplicates(&ranked_namespaces, Repeats::AllowedIfEqual, report);
    report_duplicates(&ranked_crds, Repeats::AllowedIfEqual, report);

    corrected.sort();
    let built_ins = flags.platform.built_ins()?.into_iter().map(|object| object.to_string().into());
    let stored = ranked_objects.iter().map(|object| object.content_json.clone());
    let applications = ranked_objects.iter().filter(|object| {
        object.provenance == Provenance::Input
            && [resolve::CONFIGURATION, resolve::APPLICATION, packages::instance::KIND]
                .contains(&object.subject.object.kind.as_str())
    });
    let of_openapi = rank(&openapi).into_iter().flat_map(|ranked| ranked.item.payload.clone());
    let of_crds = ranked_crds.into_iter().flat_map(|ranked| ranked.item.payload.clone());
    let cluster = Cluster {
        library: FixedLibrary::of_json(flags.platform.namespaces(), built_ins.chain(corrected).chain(stored).collect()),
        kinds: GivenKinds::new(of_openapi, of_crds),
        labels: ranked_namespaces.iter().map(|item| (item.subject.object.name.clone(), item.payload.clone())).collect(),
        version: flags.kube_version.clone().or(version).unwrap_or_default(),
        strictness: flags.strictness(),
        packages,
        warns_of_undeclared: flags.field_validation() != FieldValidation::Ignore,
        applications: applications.map(|object| object.content_json.clone()).collect(),
    };
    // Objects are checked in the order of the files, because only the source map of the latest document is kept.
    for Item { subject, provenance, payload, .. } in objects {
        let verdict =
            payload.create_offline(&subject, flags)?.validate(|object, faults| cluster.check_relations(object, faults));
        for fault in verdict.faults {
            report.add(Severity::Error, &subject, fault);
        }
        // Installed objects get no warnings, because those were shown when they were applied.
        if provenance == Provenance::Input {
            for warning in verdict.warnings {
                report.add(Severity::Warning, &subject, warning);
            }
        }
    }
    Ok(cluster)
}

/// An item, with its position in the order of the files.
struct Ranked<'a, T> {
    position: usize,
    item: &'a Item<T>,
}

impl<T> std::ops::Deref for Ranked<'_, T> {
    type Target = Item<T>;

    fn deref(&self) -> &Item<T> {
        self.item
    }
}

/// Sorts items so that those with the same name are adjacent, and the one that takes effect is last.
fn rank<T>(items: &[Item<T>]) -> Vec<Ranked<'_, T>> {
    let mut ranked: Vec<_> = items.iter().enumerate().map(|(position, item)| Ranked { position, item }).collect();
    ranked.sort_by_key(|each| {
        let Item { subject, provenance, content_json, .. } = each.item;
        (*provenance, &subject.object.kind, &subject.object.namespace, &subject.object.name, content_json)
    });
    ranked
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Repeats {
    Refused,
    /// Applications often bring their own copy of a Namespace or a CRD.
    AllowedIfEqual,
}

fn report_duplicates<T>(ranked: &[Ranked<'_, T>], repeats: Repeats, report: &mut Report) {
    const NAME: &str = "metadata.name";
    let have_same_name = |a: &Ranked<'_, T>, b: &Ranked<'_, T>| {
        a.provenance == b.provenance && a.subject.object.is_same_object(&b.subject.object)
    };
    // Both maps are ordered by position, so that each document is parsed once to locate its fields.
    let mut repeated = BTreeMap::new();
    let mut cited = BTreeMap::new();
    for group in ranked.chunk_by(have_same_name) {
        let [first, .., last] = group else { continue };
        if repeats == Repeats::AllowedIfEqual && first.content_json == last.content_json {
            continue;
        }
        for item in group {
            let is_like_first = item.position == first.position
                || (first.content_json != last.content_json && item.content_json == first.content_json);
            let other = if is_like_first { last } else { first };
            repeated.insert(item.position, (&item.subject, other.position));
            cited.insert(other.position, &other.subject);
        }
    }

    let locations: HashMap<_, _> =
        cited.into_iter().map(|(position, other)| (position, other.origin.value(NAME))).collect();
    let how = if repeats == Repeats::Refused { "" } else { ", differently," };
    for (subject, other) in repeated.into_values() {
        if let Some(place) = locations.get(&other) {
            let message = format!("this object is also defined{how} at {place}");
            report.add(Severity::Error, subject, Diagnostic::new(Reason::Duplicate, NAME, message));
        }
    }
}

/// What a server would know if it held all the objects.
pub struct Cluster {
    pub library: FixedLibrary,
    applications: Vec<Arc<str>>,
    pub kinds: GivenKinds,
    pub version: ClusterVersion,
    pub packages: GivenPackages,
    warns_of_undeclared: bool,
    /// The label that sets the strictness of each namespace that is among the files.
    labels: HashMap<String, Value>,
    /// The strictness of the other namespaces.
    strictness: Strictness,
}

impl Cluster {
    /// Returns the Applications, configurations and instances among the inputs, ordered by kind, namespace and name. Each is decoded
    /// only when it is needed.
    pub fn applications(&self) -> impl ExactSizeIterator<Item = Result<Value, serde_json::Error>> {
        self.applications.iter().map(|json| stored_json(json.as_bytes()))
    }

    /// Judges a rendered object if it is an instance. Only a cluster could judge the others.
    fn answer(&self, object: &Value) -> review::Answer {
        let mut faults = Faults::default();
        if is_instance(object) {
            self.packages.check(object, self.warns_of_undeclared, &mut faults);
        }
        answer_of(faults)
    }

    /// Checks the instance of a component that no configuration uses. Any other is checked as it is rendered.
    fn check_unused_component(&self, component: &Value, faults: &mut Faults) {
        let Some(instance) = in_component::instance_of(component) else { return };
        let change = (None, Some(component));
        if impact::users(change, mentions::possible_configurations, &self.library, &self.kinds).next().is_none() {
            let mut found = Faults::default();
            self.packages.check(&instance, self.warns_of_undeclared, &mut found);
            in_component::warnings(component, found).into_iter().for_each(|warning| faults.push_warning(warning));
        }
    }

    fn check_relations(&self, object: &Value, faults: &mut Faults) {
        if is_instance(object) {
            if faults.is_empty() {
                self.packages.check(object, self.warns_of_undeclared, faults);
            }
            return;
        }
        let cluster = review::Cluster { library: &self.library, kinds: &self.kinds, version: &self.version };
        let review = review::review(object, None, cluster);
        let answers = Vec::from_iter(review.dry_runs.iter().map(|dry_run| self.answer(dry_run.object())));
        let problems = review.conclude(object, &answers);
        let strictness = match self.labels.get(metadata::text(object, "namespace")) {
            Some(label) if problems.depend_on_strictness() => Strictness::of_label(label.as_str(), faults),
            _ => self.strictness,
        };
        problems.into_faults(strictness, faults);
        if faults.is_empty() {
            self.check_unused_component(object, faults);
        }
    }
}
