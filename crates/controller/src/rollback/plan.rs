//! Which release a rollback returns to, and the spec that does so. There is no I/O here.

use std::collections::HashMap;

use machinery::json::items;
use machinery::metadata::{self, set_field};
use oam::history::{failure, release_number, was_ready};
use oam::resolve::InstanceNames;
use oam::{component_of, component_of_revision};
use serde_json::{Value, json};

use super::{Error, Outcome};

/// The fields by which an instance says what it runs.
pub const SOURCE_FIELDS: [&str; 3] = ["componentName", "name", "revisionName"];

pub struct Plan {
    pub spec: Value,
    pub outcome: Outcome,
}

/// A configuration with its releases, and what its namespace holds.
pub struct History<'a> {
    configuration: &'a Value,
    /// The releases are ordered from the oldest to the newest.
    releases: &'a [Value],
    /// The component's spec in each revision, by the revision's name.
    revisions: HashMap<&'a str, &'a Value>,
    /// The present spec of each component, by its name.
    components: HashMap<&'a str, &'a Value>,
}

/// An instance as a release ran it.
struct Released<'a> {
    written: &'a Value,
    name: &'a str,
    /// The revision is empty if the instance's component was missing.
    revision: &'a str,
    /// The namespace of its component, if that is not the configuration's.
    platform_namespace: Option<&'a str>,
}

fn text<'a>(owner: &'a Value, field: &str) -> Option<&'a str> {
    owner.get(field)?.as_str()
}

fn component_name(instance: &Value) -> &str {
    component_of(instance).map_or("", |(_, name)| name)
}

fn instances(release: &Value) -> impl Iterator<Item = Released<'_>> {
    items(release, "/spec/content/components").iter().enumerate().map(|(index, written)| {
        let recorded = items(release, "/spec/instances").get(index).unwrap_or(&Value::Null);
        let as_written = || ["instanceName"].iter().chain(&SOURCE_FIELDS).find_map(|field| text(written, field));
        Released {
            written,
            name: text(recorded, "name").or_else(as_written).unwrap_or_default(),
            revision: items(release, "/spec/revisions").get(index).and_then(Value::as_str).unwrap_or_default(),
            platform_namespace: text(recorded, "componentNamespace"),
        }
    })
}

/// Returns the spec with each instance's name and its component's content written out, so that two specs are equal
/// if they run the same thing, whether or not they pin it.
fn comparable<'a>(spec: Option<&Value>, instances: impl Iterator<Item = (&'a str, Value)>) -> Value {
    let mut spec = spec.cloned().unwrap_or_default();
    let entries = spec.get_mut("components").and_then(Value::as_array_mut).into_iter().flatten();
    for (entry, (name, content)) in entries.zip(instances) {
        for field in SOURCE_FIELDS {
            set_field(entry, field, None);
        }
        set_field(entry, "instanceName", Some(name.into()));
        set_field(entry, "content", Some(content));
    }
    spec
}

impl<'a> History<'a> {
    /// Where two of `components` have one name, the first is the one that configurations use.
    pub fn new(
        configuration: &'a Value,
        releases: &'a [Value],
        revisions: &'a [Value],
        components: &'a [Value],
    ) -> Self {
        let by_name =
            |object: &'a Value, pointer: &str| Some((metadata::text(object, "name"), object.pointer(pointer)?));
        History {
            configuration,
            releases,
            revisions: revisions.iter().filter_map(|revision| by_name(revision, "/spec/content")).collect(),
            components: components.iter().rev().filter_map(|component| by_name(component, "/spec")).collect(),
        }
    }

    /// Returns the spec in a revision of this namespace. Any other revision is known only by its name.
    fn content_of_revision(&self, revision: &str) -> Value {
        self.revisions.get(revision).map_or_else(|| revision.into(), |content| Value::clone(content))
    }

    fn content_of(&self, instance: &Released<'_>) -> Value {
        match instance.platform_namespace {
            Some(_) => instance.revision.into(),
            None => self.content_of_revision(instance.revision),
        }
    }

    /// Returns what an instance that follows this component gets now. The controller may not have released that yet.
    fn present_content(&self, component: &str) -> Value {
        if let Some(spec) = self.components.get(component) {
            return Value::clone(spec);
        }
        let follows = |instance: &Released<'_>| {
            instance.written.get("revisionName").is_none() && component_name(instance.written) == component
        };
        let latest = self.releases.last().and_then(|latest| instances(latest).find(follows));
        latest.map(|instance| self.content_of(&instance)).unwrap_or_default()
    }

    fn present_state(&self) -> Value {
        let names = InstanceNames::of(self.configuration);
        let entries = items(self.configuration, "/spec/components").iter().enumerate();
        let instances = entries.map(|(position, entry)| match text(entry, "revisionName") {
            Some(revision) => (names.name(position), self.content_of_revision(revision)),
            None => (names.name(position), self.present_content(component_name(entry))),
        });
        comparable(self.configuration.get("spec"), instances)
    }

    fn state_of(&self, release: &Value) -> Value {
        let instances = instances(release).map(|instance| (instance.name, self.content_of(&instance)));
        comparable(release.pointer("/spec/content"), instances)
    }

    /// Returns the latest release that was Ready and that differs. If no earlier one is known to have been Ready,
    /// it is the latest that differs and that had all its components.
    fn default_target(&self) -> Option<&'a Value> {
        let present = self.present_state();
        let mut differing = self.releases.iter().rev().filter(|release| self.state_of(release) != present);
        if let Some(ready) = differing.clone().find(|release| was_ready(release)) {
            return Some(ready);
        }
        if self.releases.iter().rev().skip(1).any(was_ready) {
            return None;
        }
        differing.find(|release| instances(release).all(|instance| !instance.revision.is_empty()))
    }

    pub fn plan(&self, to: Option<i64>) -> Result<Plan, Error> {
        let kept = self.releases.iter().map(release_number).collect();
        let target = match to {
            Some(wanted) => {
                let found = self.releases.iter().find(|release| release_number(release) == wanted);
                found.ok_or(Error::NoSuchRelease { wanted, kept })?
            }
            None => self.default_target().ok_or(Error::NoEarlierRelease { kept })?,
        };
        let release = release_number(target);
        let mut outcome = Outcome { release, pinned: Vec::new(), warnings: Vec::new() };
        if to.is_none() && !was_ready(target) {
            let choice = format!("release {release} is the latest that differs");
            outcome.warnings.push(format!("no earlier release is known to have been Ready; {choice}"));
        }
        let spec = self.spec_of(target, &mut outcome.pinned)?;
        if self.configuration.get("spec") == Some(&spec) {
            let advice = if failure(target).is_some() { "; `resume --retry` tries a failed release again" } else { "" };
            outcome.warnings.push(format!(
                "the configuration has the spec of release {release} already, so nothing changes{advice}"
            ));
        }
        Ok(Plan { spec, outcome })
    }

    /// Components are shared, so they are left alone, and the old revision of each that has changed is pinned.
    fn spec_of(&self, release: &Value, pinned: &mut Vec<String>) -> Result<Value, Error> {
        let mut spec = release.pointer("/spec/content").cloned().unwrap_or_default();
        let entries = spec.get_mut("components").and_then(Value::as_array_mut).into_iter().flatten();
        for (entry, instance) in entries.zip(instances(release)) {
            let component = component_name(instance.written);
            let is_pinned = entry.get("revisionName").is_some();
            let has_changed =
                !instance.revision.is_empty() && self.content_of(&instance) != self.present_content(component);
            if is_pinned || has_changed {
                self.check_not_hidden(&instance)?;
            }
            if has_changed && !is_pinned {
                for field in SOURCE_FIELDS {
                    set_field(entry, field, None);
                }
                set_field(entry, "revisionName", Some(instance.revision.into()));
                pinned.push(instance.revision.to_owned());
            }
            if has_changed {
                set_field(entry, "instanceName", Some(instance.name.into()));
            }
        }

        // Instances may have been renamed or removed since, and their retained objects go by the old names.
        let names = InstanceNames::of(&json!({"spec": spec, "status": self.configuration.get("status")}));
        if instances(release).enumerate().any(|(position, instance)| names.name(position) != instance.name) {
            let entries = spec.get_mut("components").and_then(Value::as_array_mut).into_iter().flatten();
            for (entry, instance) in entries.zip(instances(release)) {
                set_field(entry, "instanceName", Some(instance.name.into()));
            }
        }
        Ok(spec)
    }

    /// A pin is looked up in the configuration's namespace first, where it would now find other content.
    fn check_not_hidden(&self, instance: &Released<'_>) -> Result<(), Error> {
        let revision = instance.revision;
        let is_hidden =
            self.revisions.contains_key(revision) || self.components.contains_key(component_of_revision(revision));
        match instance.platform_namespace.filter(|_| is_hidden) {
            Some(namespace) => {
                Err(Error::HiddenRevision { revision: revision.to_owned(), namespace: namespace.to_owned() })
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(replicas: u32) -> Value {
        json!({"components": [{"componentName": "web", "parameterValues": [{"name": "replicas", "value": replicas}]}]})
    }

    /// Each release is the image of its revision, its replicas, and whether it was Ready. Gives the default target.
    fn target(releases: &[(&str, u32, bool)], (image, replicas): (&str, u32)) -> Option<(i64, Vec<String>)> {
        let numbered = || releases.iter().zip(1..);
        let revisions = numbered().map(|((image, ..), number)| {
            json!({"metadata": {"name": format!("web-v{number}")}, "spec": {"content": {"image": image}}})
        });
        let releases = numbered().map(|((_, replicas, was_ready), number)| {
            let status = if *was_ready { json!({"readyTime": "2026-01-01T00:00:00Z"}) } else { json!({}) };
            let revisions = [format!("web-v{number}")];
            json!({"spec": {"release": number, "content": spec(*replicas), "revisions": revisions}, "status": status})
        });
        let configuration = json!({"spec": spec(replicas)});
        let component = [json!({"metadata": {"name": "web"}, "spec": {"image": image}})];
        let plan =
            History::new(&configuration, &Vec::from_iter(releases), &Vec::from_iter(revisions), &component).plan(None);
        plan.ok().map(|plan| (plan.outcome.release, plan.outcome.pinned))
    }

    #[test]
    fn an_instance_gets_back_the_name_that_it_had() {
        let releases = [json!({"spec": {"release": 1, "content": spec(1), "revisions": ["web-v1"]}})];
        let revisions = [json!({"metadata": {"name": "web-v1"}, "spec": {"content": {}}})];
        let components = [json!({"metadata": {"name": "web"}, "spec": {}})];
        let status = json!({"workloads": [{"instanceName": "web-v1", "componentName": "web"}]});
        let configuration = json!({"spec": {"components": [{"revisionName": "web-v1"}]}, "status": status});
        let plan = History::new(&configuration, &releases, &revisions, &components).plan(Some(1)).unwrap();
        assert_eq!(plan.spec["components"][0]["instanceName"], "web");
    }

    #[test]
    fn the_default_target_is_the_latest_that_was_ready_and_differs() {
        let first = Some((1, vec!["web-v1".to_owned()]));
        let good = ("good", 1, true);
        assert_eq!(target(&[good, ("bad", 1, false), ("bad", 2, false)], ("bad", 2)), first);
        assert_eq!(target(&[good], ("bad", 2)), first, "the controller has not released the change yet");
        assert_eq!(target(&[good, ("next", 1, true), ("next", 1, true)], ("next", 1)), first);
        assert_eq!(target(&[good, ("good", 2, true)], ("good", 2)), Some((1, Vec::new())), "nothing needs a pin");
        assert_eq!(target(&[good, ("bad", 1, false), good], ("good", 1)), None, "it must not return to the broken one");
        assert_eq!(target(&[("good", 1, false), ("bad", 2, false)], ("bad", 2)), first, "none was Ready");
        assert_eq!(target(&[good], ("good", 1)), None);
    }
}
