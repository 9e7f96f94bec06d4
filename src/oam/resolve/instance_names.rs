//! The name of each instance. Its objects are named after it, so a pin must never change it.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use crate::oam::columns::items;
use crate::oam::configuration::{component_of, component_of_revision};

/// The names of a configuration's instances.
#[derive(Debug, Default)]
pub struct InstanceNames {
    /// In the order of `spec.components`.
    names: Vec<String>,
    /// The position that each name refers to in `dependencies` and `from`.
    positions: BTreeMap<String, usize>,
}

/// An entry of `spec.components` that has no `instanceName`.
struct Unnamed<'a> {
    position: usize,
    pin: Option<&'a str>,
}

/// An instance that the status lists, under a name that it may have got from its component or a revision.
struct Running<'a> {
    name: &'a str,
    pin: Option<&'a str>,
}

fn text<'a>(owner: &'a Value, field: &str) -> Option<&'a str> {
    owner.get(field)?.as_str()
}

/// Whether the status is the only record of this name, which is so if it is that of a revision.
fn is_named_after_revision(instance: &str, component: &str) -> bool {
    instance != component && component_of_revision(instance) == component
}

/// Whether the status says that an instance runs this revision.
pub(super) fn runs_revision(configuration: &Value, revision: &str) -> bool {
    items(configuration, "/status/workloads").iter().any(|each| text(each, "componentRevisionName") == Some(revision))
}

/// The running instances of each component.
fn running_instances(configuration: &Value) -> HashMap<&str, Vec<Running<'_>>> {
    let mut running = HashMap::<&str, Vec<Running<'_>>>::new();
    for workload in items(configuration, "/status/workloads") {
        let Some((name, component)) = text(workload, "instanceName").zip(text(workload, "componentName")) else {
            continue;
        };
        if name == component || is_named_after_revision(name, component) {
            running.entry(component).or_default().push(Running { name, pin: text(workload, "pinnedRevisionName") });
        }
    }
    // While a typo hides an instance, only the objects that are kept for it still show its name.
    let kept = items(configuration, "/status/objects").iter().filter(|object| text(object, "status") == Some("Kept"));
    for name in kept.filter_map(|object| text(object, "instanceName")) {
        running.entry(component_of_revision(name)).or_insert_with(|| vec![Running { name, pin: None }]);
    }
    running
}

impl InstanceNames {
    /// `configuration` is in its storage version.
    pub fn of(configuration: &Value) -> Self {
        let entries = items(configuration, "/spec/components");
        let mut names: Vec<Option<&str>> = entries.iter().map(|entry| text(entry, "instanceName")).collect();
        let mut unnamed = BTreeMap::<&str, Vec<Unnamed<'_>>>::new();
        for (position, entry) in entries.iter().enumerate() {
            if let Some((_, component)) = component_of(entry).filter(|_| text(entry, "instanceName").is_none()) {
                unnamed.entry(component).or_default().push(Unnamed { position, pin: text(entry, "revisionName") });
            }
        }

        let written: HashSet<&str> = names.iter().flatten().copied().collect();
        let mut running = running_instances(configuration);
        for (component, entries) in &unnamed {
            let mut running = running.remove(component).unwrap_or_default();
            // Another component may be called `db-v1`, and then has the first claim to that name.
            running.retain(|each| {
                !written.contains(each.name) && (each.name == *component || !unnamed.contains_key(each.name))
            });
            for (position, name) in choose_names(component, entries, running, written.contains(component)) {
                if let Some(slot) = names.get_mut(position) {
                    *slot = Some(name);
                }
            }
        }

        let mut positions = BTreeMap::new();
        let actual = names.iter().enumerate().filter_map(|(position, name)| Some(((*name)?, position)));
        // A manifest cannot know which name a running instance has kept, so it may use the one that it wrote.
        let as_written = unnamed.iter().flat_map(|(component, entries)| {
            let pins = entries.iter().map(|entry| (entry.pin.unwrap_or(component), entry.position));
            let only = entries.first().filter(|_| entries.len() == 1);
            pins.chain(only.map(|entry| (*component, entry.position)))
        });
        for (name, position) in actual.chain(as_written) {
            positions.entry(name.to_owned()).or_insert(position);
        }
        InstanceNames { names: names.into_iter().map(|name| name.unwrap_or_default().to_owned()).collect(), positions }
    }

    pub fn name(&self, position: usize) -> &str {
        self.names.get(position).map_or("", String::as_str)
    }

    /// The position of the instance that a name in the spec refers to.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub(super) fn positions(&self) -> impl Iterator<Item = (&str, usize)> {
        self.positions.iter().map(|(name, position)| (name.as_str(), *position))
    }
}

/// Names the unnamed entries of one component. Each first gets the name of the running instance that it is.
fn choose_names<'a>(
    component: &'a str,
    entries: &[Unnamed<'a>],
    running: Vec<Running<'a>>,
    is_component_name_taken: bool,
) -> Vec<(usize, &'a str)> {
    // An entry that has not changed is found by its pin, or else by the name that it would get.
    let mut by_pin = HashMap::new();
    for (index, instance) in running.iter().enumerate() {
        by_pin.entry(instance.pin.unwrap_or(instance.name)).or_insert(index);
    }
    let mut unmatched: BTreeMap<usize, &str> = running.iter().map(|instance| instance.name).enumerate().collect();
    let mut chosen = Vec::new();
    let mut changed = Vec::new();
    for entry in entries {
        let index = by_pin.get(entry.pin.unwrap_or(component));
        match index.and_then(|index| unmatched.remove(index)) {
            Some(name) => chosen.push((entry.position, name)),
            None => changed.push(entry),
        }
    }

    // The others were pinned, unpinned or moved. If some instances were removed, those are taken to be the first.
    let removed = unmatched.len().saturating_sub(changed.len());
    let mut inherited = unmatched.into_values().skip(removed);
    let is_alone = entries.len() == 1 && !is_component_name_taken;
    for entry in changed {
        let fresh = entry.pin.filter(|_| !is_alone).unwrap_or(component);
        chosen.push((entry.position, inherited.next().unwrap_or(fresh)));
    }
    chosen
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// An entry is `db` or `db-v1`, or `NAME=db` if it has an instanceName.
    fn configuration(entries: &str) -> Value {
        let entry = |written: &str| {
            let (name, source) = written.split_once('=').map_or((None, written), |(name, source)| (Some(name), source));
            let field = if source.contains("-v") { "revisionName" } else { "componentName" };
            crate::oam::render::compact(json!({"instanceName": name, field: source}))
        };
        json!({"spec": {"components": entries.split_whitespace().map(entry).collect::<Value>()}})
    }

    /// Writes each spec in turn, with the status that the controller would leave, and gives the last one's names.
    fn names_after(specs: &[&str], mut workloads: Value) -> String {
        let mut names = InstanceNames::default();
        for spec in specs.iter().flat_map(|spec| [spec, spec]) {
            let mut configuration = configuration(spec);
            configuration["status"] = json!({"workloads": workloads});
            names = InstanceNames::of(&configuration);
            let entries = items(&configuration, "/spec/components").iter().zip(&names.names);
            workloads = entries
                .map(|(entry, name)| {
                    let component = component_of(entry).unwrap().1;
                    json!({"instanceName": name, "componentName": component, "pinnedRevisionName": entry.get("revisionName")})
                })
                .collect();
        }
        names.names.join(" ")
    }

    #[test]
    fn a_pin_never_renames_an_instance() {
        for (specs, expected) in [
            (&["db-v1"][..], "db"),
            (&["db", "db-v1", "db-v2", "db"], "db"),
            (&["db-v1 db-v2"], "db-v1 db-v2"),
            (&["db db-v1"], "db db-v1"),
            (&["db=web db-v1"], "db db-v1"),
            (&["db-v1", "db-v2 db-v1"], "db-v2 db"),
            (&["db", "db-v1 db"], "db-v1 db"),
            (&["db-v1 db-v2", "db-v2"], "db-v2"),
            (&["db-v1 db-v2", "db-v1 db-v3"], "db-v1 db-v2"),
            (&["db-v1 db-v2", "db"], "db-v2"),
            (&["db-v1 db-v2", "db", "db-v3"], "db-v2"),
            (&["main=db", "db-v1"], "db"),
            // The two names clash, which refuses the write instead of moving the pinned instance's data.
            (&["db-v1", "db-v1 db"], "db db"),
        ] {
            assert_eq!(names_after(specs, json!([])), expected, "{specs:?}");
        }
    }

    #[test]
    fn an_instance_that_runs_under_a_revisions_name_keeps_it() {
        let running = json!([{"instanceName": "db-v1", "componentName": "db", "componentRevisionName": "db-v1"}]);
        for (spec, expected) in [("db-v1", "db-v1"), ("db-v2", "db-v1"), ("db", "db-v1"), ("db=db-v1", "db")] {
            assert_eq!(names_after(&[spec], running.clone()), expected, "{spec}");
        }
        let mut after_a_typo = configuration("db-v2");
        after_a_typo["status"] = json!({"objects": [{"instanceName": "db-v1", "status": "Kept"}]});
        assert_eq!(InstanceNames::of(&after_a_typo).name(0), "db-v1");
    }

    #[test]
    fn a_pinned_instance_is_found_by_its_component_or_its_revision() {
        let names = InstanceNames::of(&configuration("web db-v1 cache-v1 cache-v2"));
        let found = ["db", "db-v1", "cache-v2", "cache"].map(|name| names.position(name));
        assert_eq!(found, [Some(1), Some(1), Some(3), None]);
    }
}
