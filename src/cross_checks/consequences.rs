//! Telling a writer which configurations a change breaks.

use std::collections::BTreeSet;
use std::time::Duration;

use apiserver::registry::{Warnings, Write};
use machinery::budget::Budget;
use machinery::kinds::Kinds;
use oam::effects::Change;
use oam::resolve::{self, APPLICATION, Broken, CONFIGURATION, FULL_BUDGET};

use super::Snapshot;
use super::checks::{Checks, QUICK_BUDGET, USUAL_KINDS_AGE};
use super::readers::Readers;

/// This many of the configurations that are named come with their fault. Warnings have 4 KiB in all.
const MAX_EXPLAINED: usize = 5;
const MAX_NAMED: usize = 20;
/// A warning must not hold up a delete for long.
pub(super) const SEARCH_TIMEOUT: Duration = Duration::from_secs(3);

fn kind(broken: &Broken) -> &'static str {
    if broken.is_application { APPLICATION } else { CONFIGURATION }
}

impl Checks {
    /// `change` is of a component or a definition. This never stops a write.
    pub(super) async fn broken_configurations(
        &self,
        write: &Write,
        change: Change<'_>,
        snapshot: &Snapshot,
        readers: &mut Readers<'_>,
    ) -> Warnings {
        let search = |kinds: &dyn Kinds, steps| {
            resolve::impact((change.old, change.new), snapshot, kinds, &mut Budget::new(steps).within(SEARCH_TIMEOUT))
        };
        // Finding the users of a definition may itself take long.
        let quick = match change.is_of_component() {
            true => Some(self.references.kinds.with(USUAL_KINDS_AGE, |kinds| search(kinds, QUICK_BUDGET)).await),
            false => None,
        };
        let impact = match quick.filter(|quick| !quick.is_partial) {
            Some(impact) => impact,
            None => self.in_turn(write, |kinds| search(kinds, FULL_BUDGET)).await,
        };
        let mut visible = Vec::new();
        let mut hidden = BTreeSet::new();
        for each in impact.broken {
            if readers.may_read(kind(&each), &each.namespace, &each.name).await {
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
            let rest = visible.len().checked_sub(MAX_NAMED + 1).map(|rest| format!(" and {} more", rest + 1));
            warnings.push(format!("it also breaks {}{}", others.join(", "), rest.unwrap_or_default()));
        }
        warnings.extend(hidden.iter().map(|kind| format!("this breaks {kind}s that you may not read")));
        warnings.extend(impact.is_partial.then(|| "not all of the applications that use this were checked".to_owned()));
        warnings
    }
}
