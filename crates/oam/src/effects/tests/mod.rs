//! Writes against a small library, in the notation of the resolver's tests.

mod forecast;
mod pod_fields;
mod rights;
mod templates;

use machinery::budget::Budget;
use machinery::metadata;
use serde_json::{Value, json};

use super::Change;
use super::name_conflicts::Index;
use crate::built_in;
use crate::resolve::tests::kinds;
use crate::resolve::{FULL_BUDGET, FixedLibrary, Library, mentions};
use crate::tests::{write, yaml};

/// `place` is `NAME`, which is in the namespace `team`, or `NAMESPACE/NAME`.
fn object(versioned_kind: &str, place: &str, spec: &str) -> Value {
    let (version, kind) = versioned_kind.split_once('.').unwrap();
    let (namespace, name) = place.split_once('/').unwrap_or(("team", place));
    let written = write(json!({
        "apiVersion": format!("core.oam.dev/{version}"),
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": yaml(&format!("{{{spec}}}")),
    }));
    assert_eq!(written.faults, [""; 0], "{spec}");
    written.object
}

fn configuration(place: &str, instances: &str) -> Value {
    object("v1alpha2.ApplicationConfiguration", place, &format!("components: [{instances}]"))
}

/// Returns a Component whose workload is a Job. `pod` holds the fields of its pod spec.
fn job(place: &str, pod: &str, parameters: &str) -> Value {
    let workload = format!("{{apiVersion: batch/v1, kind: Job, spec: {{template: {{spec: {{{pod}}}}}}}}}");
    object("v1alpha2.Component", place, &format!("workload: {workload}, parameters: [{parameters}]"))
}

fn library(objects: &[&Value]) -> FixedLibrary {
    let built_ins = built_in::definitions("oam-system").unwrap();
    FixedLibrary::new(vec!["oam-system".to_owned()], built_ins.into_iter().chain(objects.iter().copied().cloned()))
}

fn budget() -> Budget {
    Budget::new(FULL_BUDGET)
}

fn create(new: &Value) -> Change<'_> {
    Change { old: None, new: Some(new) }
}

fn update<'a>(old: &'a Value, new: &'a Value) -> Change<'a> {
    Change { old: Some(old), new: Some(new) }
}

fn delete(old: &Value) -> Change<'_> {
    Change { old: Some(old), new: None }
}

impl Index for FixedLibrary {
    fn names_with(&self, kind: &str, namespace: &str, entry: &str, limit: usize) -> Vec<String> {
        let objects =
            self.names(kind, namespace, usize::MAX).into_iter().filter_map(|name| self.get(kind, namespace, &name));
        let has_entry =
            |object: &Value| mentions(object).contains(entry) || mentions::object_names(object).contains(entry);
        objects.filter(has_entry).take(limit).map(|object| metadata::text(&object, "name").to_owned()).collect()
    }
}
