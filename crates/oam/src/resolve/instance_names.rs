//! The name of each instance. Its objects are named after it, so a pin must never change it.

use std::collections::{BTreeMap, HashMap, HashSet};

use machinery::json::items;
use serde_json::Value;

use crate::configuration::{component_of, component_of_revision};

/// The names of a configuration's instances.
#[derive(Clone, Debug, Default)]
pub struct InstanceNames {
    /// The names are in the order of `spec.components`.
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
    /// The revision that the instance pins, or its component if it pins none. If the status does not say, this is the
    /// instance's name.
    source: &'a str,
    /// Whether the spec no longer has the instance, and only its objects are left.
    is_left_over: bool,
}

fn text<'a>(owner: &'a Value, field: &str) -> Option<&'a str> {
    owner.get(field)?.as_str()
}

/// Whether an instance has the name of a revision of its component. The status is the only record of such a name.
pub fn is_named_after_revision(instance: &str, component: &str) -> bool {
    instance != component && component_of_revision(instance) == component
}

/// Whether the status says that an instance runs this revision.
pub(super) fn runs_revision(configuration: &Value, revision: &str) -> bool {
    items(configuration, "/status/workloads").iter().any(|each| text(each, "componentRevisionName") == Some(revision))
}

/// Returns the running instances of each component.
fn running_instances(configuration: &Value) -> HashMap<&str, Vec<Running<'_>>> {
    let mut running = HashMap::<&str, Vec<Running<'_>>>::new();
    for workload in items(configuration, "/status/workloads") {
        let Some((name, component)) = text(workload, "instanceName").zip(text(workload, "componentName")) else {
            continue;
        };
        if name == component || is_named_after_revision(name, component) {
            let source = match text(workload, "pinnedRevisionName") {
                Some("") => component,
                pin => pin.unwrap_or(name),
            };
            running.entry(component).or_default().push(Running { name, source, is_left_over: false });
        }
    }
    // While a typo hides an instance, only the objects that are kept for it still show its name.
    let mut seen: HashSet<&str> = running.values().flatten().map(|instance| instance.name).collect();
    for object in items(configuration, "/status/objects").iter().filter(|each| text(each, "status") == Some("Kept")) {
        let Some(name) = text(object, "instanceName") else { continue };
        let component = component_of_revision(name);
        let mut successors = items(object, "/replacedBy").iter().filter_map(Value::as_str);
        let is_replaced = successors.any(|successor| component_of_revision(successor) == component);
        if !is_replaced && seen.insert(name) {
            running.entry(component).or_default().push(Running { name, source: name, is_left_over: true });
        }
    }
    running
}

impl InstanceNames {
    /// Names the instances of a configuration, which is in its storage version.
    pub fn of(configuration: &Value) -> Self {
        let entries = items(configuration, "/spec/components");
        let mut names: Vec<Option<&str>> = entries.iter().map(|entry| text(entry, "instanceName")).collect();
        let mut unnamed = BTreeMap::<&str, Vec<Unnamed<'_>>>::new();
        for (position, entry) in entries.iter().enumerate() {
            if text(entry, "instanceName").is_none()
                && let Some((_, component)) = component_of(entry)
            {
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

    /// Returns the name of the instance at a position in `spec.components`.
    pub fn name(&self, position: usize) -> &str {
        self.names.get(position).map_or("", String::as_str)
    }

    /// Returns the position of the instance that a name in the spec refers to.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// Returns every name by which the spec may refer to an instance, with that instance's position.
    pub(super) fn positions(&self) -> impl Iterator<Item = (&str, usize)> {
        self.positions.iter().map(|(name, position)| (name.as_str(), *position))
    }
}

/// Names the unnamed entries of one component. An entry that is running already keeps the name that it runs under.
fn choose_names<'a>(
    component: &'a str,
    entries: &[Unnamed<'a>],
    running: Vec<Running<'a>>,
    is_component_name_taken: bool,
) -> Vec<(usize, &'a str)> {
    // An entry that still pins the same revision, or still follows the component, is matched by that source.
    let mut by_source = HashMap::new();
    for (index, instance) in running.iter().enumerate() {
        by_source.entry(instance.source).or_insert(index);
    }
    let mut unmatched: BTreeMap<usize, Running<'a>> = running.into_iter().enumerate().collect();
    let mut chosen = Vec::new();
    let mut changed = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let found = by_source.get(entry.pin.unwrap_or(component));
        match found.and_then(|found| unmatched.remove(found)) {
            Some(instance) => chosen.push((entry.position, instance.name)),
            None => changed.push((index, entry)),
        }
    }

    // Any other entry is the instance that stood in its place in the list, with another pin. Giving it the name
    // of an instance from elsewhere in the list would run it on that one's data.
    let (left_over, mut listed): (BTreeMap<_, _>, BTreeMap<_, _>) =
        unmatched.into_iter().partition(|(_, instance)| instance.is_left_over);
    let mut left_over = left_over.into_values();
    let is_alone = entries.len() == 1 && !is_component_name_taken;
    // When a canary ends, the one entry that is left is the original instance, wherever that stood in the list.
    if let [(_, entry)] = changed.as_slice()
        && is_alone
        && listed.values().any(|instance| instance.name == component)
    {
        return vec![(entry.position, component)];
    }
    for (index, entry) in changed {
        let fresh = if is_alone { component } else { entry.pin.unwrap_or(component) };
        let earlier = listed.remove(&index).or_else(|| left_over.next());
        chosen.push((entry.position, earlier.map_or(fresh, |instance| instance.name)));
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
            crate::render::compact(json!({"instanceName": name, field: source}))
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
                    json!({"instanceName": name, "componentName": component, "pinnedRevisionName": entry.get("revisionName").unwrap_or(&json!(""))})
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
            (&["db-v1 db-v2", "db-v3 db-v4"], "db-v1 db-v2"),
            (&["db-v1 db-v2", "db-v2 db-v3"], "db-v2 db-v3"),
            (&["db db-v1", "db-v3"], "db"),
            (&["db-v2", "db-v2 db-v3", "db"], "db"),
            (&["db-v2", "db-v3 db-v2", "db"], "db"),
            (&["db-v2", "db-v3 db-v2", "db-v4"], "db"),
            (&["db-v2", "db-v2 db-v3", "db-v3"], "db-v3"),
            (&["db-v1 db-v2", "db", "db-v3"], "db-v1"),
            (&["main=db", "db-v1"], "db"),
            // The two names clash, which refuses the write instead of moving the pinned instance's data.
            (&["db-v1", "db-v1 db"], "db db"),
            (&["db-v1 db-v2", "db", "db db-v1"], "db-v1 db-v1"),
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

        let mut one_of_two = configuration("db-v5 db-v3");
        one_of_two["status"] = json!({
            "workloads": [{"instanceName": "db-v2", "componentName": "db", "pinnedRevisionName": "db-v3"}],
            "objects": [{"instanceName": "db-v1", "status": "Kept", "replacedBy": ["dbb"]}],
        });
        assert_eq!(InstanceNames::of(&one_of_two).names, ["db-v1", "db-v2"]);
    }

    #[test]
    fn a_pinned_instance_is_found_by_its_component_or_its_revision() {
        let names = InstanceNames::of(&configuration("web db-v1 cache-v1 cache-v2"));
        let found = ["db", "db-v1", "cache-v2", "cache"].map(|name| names.position(name));
        assert_eq!(found, [Some(1), Some(1), Some(3), None]);
    }
}
