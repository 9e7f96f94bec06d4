//! Telling a writer which configurations a change breaks.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde_json::Value;
use tokio::task::block_in_place;
use tokio::time::{Instant, timeout_at};

use super::checks::{Checks, QUICK_BUDGET, USUAL_KINDS_AGE, is_referred_to};
use crate::machinery::json_schema::Budget;
use crate::machinery::kinds::Kinds;
use crate::machinery::metadata;
use crate::machinery::user::User;
use crate::oam::GROUP;
use crate::oam::resolve::{self, APPLICATION, Broken, COMPONENT_KINDS, CONFIGURATION, FULL_BUDGET, kind_of};
use crate::registry::{Warnings, Write};
use crate::server::authz::{Access, ObjectAccess};
use crate::storage::Freshness;

/// Of the configurations that are named, these come with their fault. Warnings have 4 KiB in all.
const MAX_EXPLAINED: usize = 5;
const MAX_NAMED: usize = 20;
/// A warning must not hold up a delete for long.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(3);
const REVIEWS_TIMEOUT: Duration = Duration::from_secs(3);

fn kind(broken: &Broken) -> &'static str {
    if broken.is_application { APPLICATION } else { CONFIGURATION }
}

impl Checks {
    /// `None` if there is nothing to say, or storage cannot tell. This never stops a write.
    pub(super) async fn broken_configurations(
        &self,
        write: &Write,
        old: Option<&Value>,
        new: Option<&Value>,
    ) -> Option<Warnings> {
        let subject = new.or(old).filter(|subject| is_referred_to(kind_of(subject)))?;
        // The check of a new state has just brought the cache up to date.
        let freshness = if new.is_some() { Freshness::Cached } else { Freshness::Latest };
        let snapshot = self.references.snapshot(freshness).await.ok()?;
        let is_taken = || snapshot.find(kind_of(subject), &write.namespace, metadata::text(subject, "name")).is_some();
        if old.is_none() && is_taken() {
            return None;
        }
        let search = |kinds: &dyn Kinds, steps| {
            resolve::impact((old, new), &snapshot, kinds, &mut Budget::new(steps).within(SEARCH_TIMEOUT))
        };
        let kinds = &self.references.kinds;
        // Finding the users of a definition may itself take long.
        let quick = match COMPONENT_KINDS.contains(&kind_of(subject)) {
            true => Some(kinds.with(USUAL_KINDS_AGE, |kinds| search(kinds, QUICK_BUDGET)).await),
            false => None,
        };
        let impact = match quick.filter(|quick| !quick.is_partial) {
            Some(impact) => impact,
            None => {
                write.allowance.take_turn().await;
                kinds.with(USUAL_KINDS_AGE, |kinds| block_in_place(|| search(kinds, FULL_BUDGET))).await
            }
        };
        let (visible, hidden) = self.visible(&write.user, impact.broken).await;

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
        Some(warnings)
    }

    /// Those that the user may read, and the kinds of the others.
    async fn visible(&self, user: &User, broken: Vec<Broken>) -> (Vec<Broken>, BTreeSet<&'static str>) {
        let deadline = Instant::now() + REVIEWS_TIMEOUT;
        let may = async |verb: &str, broken: &Broken, name: &str| {
            let resource = if broken.is_application { "applications" } else { "applicationconfigurations" };
            let access = Access::Objects(ObjectAccess {
                verb,
                group: GROUP,
                namespace: &broken.namespace,
                resource,
                name,
                ..ObjectAccess::default()
            });
            Instant::now() < deadline
                && matches!(timeout_at(deadline, self.authorizer.authorize(user, &access)).await, Ok(Ok(())))
        };
        let (mut visible, mut hidden, mut may_list) = (Vec::new(), BTreeSet::new(), HashMap::new());
        for each in broken {
            let may_list = match may_list.entry((kind(&each), each.namespace.clone())) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(unknown) => *unknown.insert(may("list", &each, "").await),
            };
            if may_list || may("get", &each, &each.name).await {
                visible.push(each);
            } else {
                hidden.insert(kind(&each));
            }
        }
        (visible, hidden)
    }
}
