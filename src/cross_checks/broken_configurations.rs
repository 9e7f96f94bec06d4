//! Warns a writer of the configurations that a change breaks.

use std::collections::BTreeSet;
use std::time::Duration;

use apiserver::{Warnings, Write};
use machinery::budget::Budget;
use machinery::kinds::Kinds;
use oam::effects::Change;
use oam::resolve::{self, APPLICATION, Broken, CONFIGURATION, FULL_BUDGET};

use super::Snapshot;
use super::checks::{Checks, QUICK_BUDGET, USUAL_KINDS_AGE};
use super::read_access::ReadAccess;

/// This many broken configurations are listed with their fault, because the warnings of a reply have 4 KiB in all.
const MAX_EXPLAINED: usize = 5;
const MAX_NAMED: usize = 20;
/// A warning must not hold up a delete for long.
pub(super) const SEARCH_TIMEOUT: Duration = Duration::from_secs(3);

fn kind(broken: &Broken) -> &'static str {
    if broken.is_application { APPLICATION } else { CONFIGURATION }
}

impl Checks {
    /// Returns the warnings for a change of a component or a definition. A broken configuration never refuses the
    /// write.
    pub(super) async fn broken_configurations(
        &self,
        write: &Write,
        change: Change<'_>,
        snapshot: &Snapshot,
        read_access: &mut ReadAccess<'_>,
    ) -> Warnings {
        let search = |kinds: &dyn Kinds, steps| {
            resolve::impact((change.old, change.new), snapshot, kinds, &mut Budget::new(steps).within(SEARCH_TIMEOUT))
        };
        // Only a component gets a quick search, because finding the users of a definition may itself take long.
        let quick = if change.is_of_component() {
            Some(self.inputs.kinds.with(USUAL_KINDS_AGE, |kinds| search(kinds, QUICK_BUDGET)).await)
        } else {
            None
        };
        let impact = match quick {
            Some(impact) if !impact.is_partial => impact,
            _ => self.with_cpu_permit(write, |kinds| search(kinds, FULL_BUDGET)).await,
        };
        let mut visible = Vec::new();
        let mut hidden = BTreeSet::new();
        for each in impact.broken {
            if read_access.may_read(kind(&each), &each.namespace, &each.name).await {
                visible.push(each);
            } else {
                hidden.insert(kind(&each));
            }
        }

        let named = |broken: &Broken| format!("{}/{}", broken.namespace, broken.name);
        let explain = |broken: &Broken| format!("this breaks the {} {}: {}", kind(broken), named(broken), broken.fault);
        let mut warnings: Warnings = visible.iter().take(MAX_EXPLAINED).map(explain).collect();
        let others: Vec<String> = visible.iter().take(MAX_NAMED).skip(MAX_EXPLAINED).map(named).collect();
        if !others.is_empty() {
            let rest = match visible.len().saturating_sub(MAX_NAMED) {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            warnings.push(format!("it also breaks {}{rest}", others.join(", ")));
        }
        warnings.extend(hidden.iter().map(|kind| format!("this breaks {kind}s that you may not read")));
        if impact.is_partial {
            warnings.push("not all of the applications that use this were checked".to_owned());
        }
        warnings
    }
}
