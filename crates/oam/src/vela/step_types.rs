//! The component types and traits that only a step spells out, such as those of an inline override. As in KubeVela, no
//! revision holds their definitions, which are looked up whenever the workflow runs.

use std::collections::BTreeSet;

use super::Snapshot;
use crate::resolve::Role;

/// A step whose template has one of these can apply types that the Application does not name.
const APPLIES_OWN_TYPES: [&str; 3] = ["inlinePolicies", "#ApplyComponent", "#RenderComponent"];
const MAX_TYPES: usize = 256;

/// Returns the string that follows each label `type` in some CUE or JSON.
fn literal_types(source: &str) -> impl Iterator<Item = String> {
    source.split("type").skip(1).filter_map(|rest| {
        let value = rest.trim_start_matches('"').strip_prefix(':')?.trim_start().trim_start_matches('*');
        Some(value.strip_prefix('"')?.split_once('"')?.0.to_owned())
    })
}

impl Snapshot {
    /// Returns the names in the steps' templates and properties that may be those of component types or traits.
    pub fn types_in_steps(&self) -> Vec<String> {
        let mut names = BTreeSet::new();
        for step in self.steps().all_steps() {
            let template = self.definition(Role::Step, &step.r#type).map_or("", |definition| definition.text());
            if APPLIES_OWN_TYPES.iter().any(|word| template.contains(word)) {
                names.extend(literal_types(template));
                names.extend(literal_types(&step.properties.to_string()));
            }
        }
        names.into_iter().take(MAX_TYPES).collect()
    }
}
