//! Which of a definition's revisions are still named by a type such as `worker@v2`.

use std::collections::HashSet;

use serde_json::Value;

use crate::client::Kind;
use crate::engine::cache::{Key, Reader};

/// The kinds that name types. An ApplicationRevision has its own copies of definitions.
const USERS: [Kind; 4] = [Kind::APPLICATION, Kind::WORKFLOW_RUN, Kind::WORKFLOW, Kind::POLICY];

/// Returns those of `revisions` that are pinned. A definition that `is_shared` is also used from other namespaces.
///
/// This decodes every object that could have a pin, so call it only when there is something to delete.
pub(super) fn pinned<'r>(
    reader: &Reader,
    definition: &Key,
    is_shared: bool,
    revisions: &[&'r str],
) -> HashSet<&'r str> {
    let mut pinned = HashSet::new();
    let users = USERS.into_iter().flat_map(|kind| reader.cache().all_of(&kind));
    for user in users.filter(|user| is_shared || user.key().namespace == definition.namespace) {
        let object = user.decode().unwrap_or_default();
        for revision in pinned_by(&object, &definition.name, revisions) {
            // Reading one user of each revision is enough to be woken when the last pin goes.
            if pinned.insert(revision) {
                reader.entry(user.key().id());
            }
        }
    }
    pinned
}

/// Every field named `type` counts, since components, traits, steps and the patches of policies all have one.
fn pinned_by<'r>(object: &Value, definition: &str, revisions: &[&'r str]) -> Vec<&'r str> {
    let is_written = |(name, _): &(&String, &Value)| !["metadata", "status"].contains(&name.as_str());
    let mut pending =
        Vec::from_iter(object.as_object().into_iter().flatten().filter(is_written).map(|(_, value)| value));
    let mut pinned = Vec::new();
    while let Some(value) = pending.pop() {
        let version = value.get("type").and_then(|name| name.as_str()?.strip_prefix(definition)?.strip_prefix("@v"));
        pinned.extend(version.and_then(|version| resolve(&format!("{definition}-v{version}"), revisions)));
        pending.extend(value.as_array().into_iter().flatten());
        pending.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
    }
    pinned
}

/// Returns the revision of this name, or else the highest version that begins with it.
fn resolve<'r>(name: &str, revisions: &[&'r str]) -> Option<&'r str> {
    let further_numbers = |revision: &str| -> Option<Vec<u64>> {
        revision.strip_prefix(name)?.strip_prefix('.')?.split('.').map(|part| part.parse().ok()).collect()
    };
    let highest = || revisions.iter().filter_map(|each| Some((further_numbers(each)?, *each))).max();
    revisions.iter().copied().find(|each| *each == name).or_else(|| Some(highest()?.1))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_range_pins_only_its_highest_version() {
        let revisions = ["web-v1", "web-v2.9.0", "web-v2.10.0", "web-v3", "web-v4"];
        let application = json!({
            "spec": {"components": [{"type": "web@v1", "traits": [{"type": "web@v2"}, {"type": "webapp@v3"}]}]},
            "status": {"type": "web@v4"},
        });
        assert_eq!(pinned_by(&application, "web", &revisions), ["web-v1", "web-v2.10.0"]);
    }
}
