//! Warns a writer of what the controller will delete, detach, switch or fail to make.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use apiserver::{Warnings, Write};
use machinery::budget::Budget;
use machinery::kinds::Kinds;
use oam::effects::Change;
use oam::effects::forecast::{self, ConfigurationEffect, Forecast, Removal};
use oam::render::Reference;
use oam::resolve::{CONFIGURATION, FULL_BUDGET};
use serde_json::Value;

use super::Snapshot;
use super::broken_configurations::SEARCH_TIMEOUT;
use super::checks::{Checks, USUAL_KINDS_AGE};
use super::read_access::ReadAccess;

/// All the warnings of a reply have 4 KiB, and those of broken configurations need room too.
const MAX_BYTES: usize = 2560;
/// A warning is cut after 1,024 characters, so a longer list of objects continues in the next.
const MAX_LIST_BYTES: usize = 400;

impl Checks {
    /// Predicts what the controller will do after a change. For a configuration that is created or updated,
    /// `conflict_candidates` names the other configurations that may render one of its objects.
    pub(super) async fn forecast(
        &self,
        write: &Write,
        change: Change<'_>,
        conflict_candidates: &BTreeSet<String>,
        snapshot: &Snapshot,
    ) -> Forecast {
        if let Some(new) = change.new
            && change.kind() == CONFIGURATION
        {
            if conflict_candidates.is_empty() && !change.old.is_some_and(forecast::is_running) {
                return Forecast::default();
            }
            let compare = |kinds: &dyn Kinds| {
                let deadline = Instant::now() + SEARCH_TIMEOUT;
                forecast::of_configuration((change.old, new), conflict_candidates, snapshot, kinds, deadline)
            };
            return self.with_cpu_permit(write, compare).await.into();
        }
        let may_affect_users = |kinds: &dyn Kinds| forecast::may_affect_users(change, snapshot, kinds);
        // Only a component gets this quick test, because finding the users of a definition may itself take long.
        if change.is_of_component() && !self.inputs.kinds.with(USUAL_KINDS_AGE, may_affect_users).await {
            return Forecast::default();
        }
        let search = |kinds: &dyn Kinds| {
            let deadline = Instant::now() + SEARCH_TIMEOUT;
            forecast::of_dependency(change, (snapshot, snapshot), kinds, &mut Budget::new(FULL_BUDGET), deadline)
        };
        self.with_cpu_permit(write, search).await
    }

    pub(super) async fn forecast_deletion(
        &self,
        write: &Write,
        old: &Value,
        orphans: bool,
        snapshot: &Snapshot,
    ) -> Forecast {
        self.with_cpu_permit(write, |kinds| forecast::of_deleted_configuration(old, orphans, snapshot, kinds))
            .await
            .into()
    }
}

/// Returns the warnings for a forecast. They name only the configurations that the writer may read.
pub async fn warnings(change: Change<'_>, forecast: Forecast, read_access: &mut ReadAccess<'_>) -> Warnings {
    let mut lines = Vec::new();
    let mut hides_some = false;
    for effect in &forecast.effects {
        let is_subject = change.kind() == CONFIGURATION;
        if !is_subject && !read_access.may_read(CONFIGURATION, &effect.namespace, &effect.name).await {
            hides_some = true;
            continue;
        }
        let mut readable_owners = BTreeSet::new();
        for owner in effect.conflicts.iter().map(|conflict| conflict.owner.as_str()).collect::<BTreeSet<_>>() {
            if read_access.may_read(CONFIGURATION, &effect.namespace, owner).await {
                readable_owners.insert(owner);
            }
        }
        lines.extend(lines_of(effect, is_subject, &readable_owners));
    }
    let mut warnings = fit_into_reply(lines);
    if hides_some {
        warnings.push(format!("this changes the workloads or objects of {CONFIGURATION}s that you may not read"));
    }
    if let Some((old, new)) = change.old.zip(change.new).filter(|_| change.kind() == CONFIGURATION)
        && oam::annotations::is_suspended(new)
        && old.get("spec") != new.get("spec")
    {
        warnings.push(format!(
            "the configuration is suspended, so this change waits for: kubectl oam resume {} -n {}",
            change.name(),
            change.namespace()
        ));
    }
    if forecast.is_partial {
        let warning = match change.kind() {
            CONFIGURATION => "not all of the applications that may have objects of the same names were checked",
            _ => "not all of the applications that use this were checked",
        };
        warnings.push(warning.to_owned());
    }
    warnings
}

/// What a warning is about. The most serious topic comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Deleted,
    Detached,
    Broken,
    Switched,
    Conflicting,
    /// The objects go only after a later write.
    AtRisk,
}

struct Line {
    topic: Topic,
    /// The number of objects, or of configurations that break or switch, which the line names.
    count: usize,
    text: String,
}

/// Returns the lines about one configuration. With `is_subject`, it is the object that is written, and so need not be
/// named.
fn lines_of(effect: &ConfigurationEffect, is_subject: bool, readable_owners: &BTreeSet<&str>) -> Vec<Line> {
    let configuration = format!("the {CONFIGURATION} {}/{}", effect.namespace, effect.name);
    let place = if is_subject { String::new() } else { format!("in {configuration}, ") };
    let mut lines = Vec::new();

    let time = if effect.is_deferred { "once every instance resolves, " } else { "" };
    lines.extend(removal_lines(&effect.removals, &format!("{place}{time}this")));
    let moving = format!("{place}moving a pinned instance to this version");
    let after_moving = removal_lines(&effect.removals_after_moving_pins, &moving);
    lines.extend(after_moving.into_iter().map(|line| Line { topic: Topic::AtRisk, ..line }));
    for (count, list) in lists_of(&Vec::from_iter(&effect.undecided)) {
        let text = format!("{place}until every instance resolves, it is not known whether this will delete {list}");
        lines.push(Line { topic: Topic::AtRisk, count, text });
    }

    if let Some(fault) = &effect.new_fault {
        lines.push(Line { topic: Topic::Broken, count: 1, text: format!("this breaks {configuration}: {fault}") });
    }
    if let Some(switch) = &effect.switch {
        let text = format!("this switches {configuration} from the {} to the {}", switch.from, switch.to);
        lines.push(Line { topic: Topic::Switched, count: 1, text });
    }

    let mut conflicts = BTreeMap::<_, Vec<&Reference>>::new();
    for conflict in &effect.conflicts {
        conflicts.entry(readable_owners.get(conflict.owner.as_str())).or_default().push(&conflict.object);
    }
    for (owner, objects) in conflicts {
        let owner = match owner {
            Some(name) => format!("the {CONFIGURATION} {}/{name}", effect.namespace),
            None => format!("another {CONFIGURATION}"),
        };
        for (count, list) in lists_of(&objects) {
            let text = format!(
                "{place}the controller cannot make {list}, which {owner} has already; choose another instanceName or metadata.name"
            );
            lines.push(Line { topic: Topic::Conflicting, count, text });
        }
    }
    lines
}

/// Returns the lines that say what `cause` will delete or detach.
fn removal_lines(removals: &[Removal], cause: &str) -> Vec<Line> {
    let mut groups = BTreeMap::<_, Vec<&Reference>>::new();
    for Removal { object, is_retained, exists } in removals {
        let topic = if *is_retained { Topic::Detached } else { Topic::Deleted };
        groups.entry((topic, !exists)).or_default().push(object);
    }
    let mut lines = Vec::new();
    for ((topic, may_not_exist), objects) in groups {
        let verb = if topic == Topic::Deleted { "delete" } else { "detach and keep" };
        let caveat = if may_not_exist { " (where the controller has made them)" } else { "" };
        for (count, list) in lists_of(&objects) {
            lines.push(Line { topic, count, text: format!("{cause} will {verb} {list}{caveat}") });
        }
    }
    lines
}

/// Returns lists such as `the Deployment web, the Service web`, each with its number of objects.
fn lists_of(objects: &[&Reference]) -> Vec<(usize, String)> {
    let mut lists: Vec<(usize, String)> = Vec::new();
    for object in objects {
        match lists.last_mut() {
            Some((count, list)) if list.len() < MAX_LIST_BYTES => {
                *count += 1;
                list.push_str(&format!(", the {object}"));
            }
            _ => lists.push((1, format!("the {object}"))),
        }
    }
    lists
}

/// Keeps the most serious lines that fit, and sums up the others in one more line.
fn fit_into_reply(mut lines: Vec<Line>) -> Warnings {
    lines.sort_by_key(|line| line.topic);
    let mut warnings = Warnings::new();
    let mut bytes = 0;
    let mut left_out = BTreeMap::<Topic, usize>::new();
    for line in lines {
        bytes += line.text.len();
        if bytes <= MAX_BYTES {
            warnings.push(line.text);
        } else {
            *left_out.entry(line.topic).or_default() += line.count;
        }
    }
    let sums: Vec<String> = left_out
        .into_iter()
        .map(|(topic, count)| {
            let plural = if count == 1 { "" } else { "s" };
            match topic {
                Topic::Deleted => format!("delete {count} object{plural}"),
                Topic::Detached => format!("detach and keep {count} object{plural}"),
                Topic::Broken => format!("break {count} {CONFIGURATION}{plural}"),
                Topic::Switched => format!("switch {count} {CONFIGURATION}{plural}"),
                Topic::Conflicting => format!("fail to make {count} object{plural}"),
                Topic::AtRisk => format!("let a later write remove {count} object{plural}"),
            }
        })
        .collect();
    if !sums.is_empty() {
        warnings.push(format!("beyond those, this will {}", sums.join(", ")));
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_does_not_fit_is_summed_up() {
        let removal = |index: usize| Removal {
            object: Reference { api_version: "v1".into(), kind: "Thing".into(), name: format!("number-{index}") },
            is_retained: index >= 900,
            exists: true,
        };
        let effect =
            ConfigurationEffect { removals: (0..1000).map(removal).collect(), ..ConfigurationEffect::default() };
        let warnings = fit_into_reply(lines_of(&effect, true, &BTreeSet::new()));
        let named = warnings.concat().matches("the Thing number-").count();
        assert!(named > 50 && warnings.concat().len() < 3000 && warnings.iter().all(|each| each.len() < 1024));
        let summary = format!("beyond those, this will delete {} objects, detach and keep 100 objects", 900 - named);
        assert_eq!(warnings.last(), Some(&summary));
    }
}
