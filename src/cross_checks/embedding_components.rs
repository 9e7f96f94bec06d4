//! Warns the writer of a Component of what is wrong with the ServiceInstance that it embeds.

use std::time::Instant;

use apiserver::{Warnings, Write};
use machinery::kinds::Kinds;
use machinery::metadata;
use oam::effects::Change;
use oam::render::{self, EmptyLiveState, Reference};
use oam::resolve::impact::{ChangedLibrary, users};
use oam::resolve::{CONFIGURATION, Library, mentions};
use packages::instance::is_instance;
use serde_json::Value;

use super::Snapshot;
use super::broken_configurations::SEARCH_TIMEOUT;
use super::checks::Checks;
use super::read_access::ReadAccess;
use crate::service_packages::in_component;

const MAX_INSTANCES: usize = 20;
/// All the warnings of a reply have 4 KiB.
const MAX_WARNINGS: usize = 5;

/// The instances that a write changes, each with the name of its configuration.
#[derive(Default)]
struct Changed {
    instances: Vec<(String, Value)>,
    is_partial: bool,
}

/// Returns a configuration's instances, except those that lack values which arrive at run time.
fn instances_of(configuration: &Value, library: &dyn Library, kinds: &dyn Kinds) -> Vec<Value> {
    let rendering = render::render(configuration, library, kinds, &EmptyLiveState);
    let complete = rendering.instances.into_iter().map(|each| each.workload).filter(|part| part.obstacle.is_none());
    complete.flat_map(|part| part.objects).filter(is_instance).collect()
}

/// This renders, so it is not for an async thread.
fn changed_instances(change: Change<'_>, library: &dyn Library, kinds: &dyn Kinds) -> Changed {
    let deadline = Instant::now() + SEARCH_TIMEOUT;
    let after = ChangedLibrary::new(library, (change.old, change.new));
    let mut changed = Changed::default();
    for user in users((change.old, change.new), mentions::possible_configurations, library, kinds) {
        if changed.instances.len() > MAX_INSTANCES || Instant::now() >= deadline {
            changed.is_partial = true;
            break;
        }
        let before = instances_of(&user, library, kinds);
        let new = instances_of(&user, &after, kinds).into_iter().filter(|instance| !before.contains(instance));
        changed.instances.extend(new.map(|instance| (metadata::text(&user, "name").to_owned(), instance)));
    }
    changed.is_partial |= changed.instances.len() > MAX_INSTANCES;
    changed.instances.truncate(MAX_INSTANCES);
    changed
}

impl Checks {
    /// Checks the instance as each configuration would render it, or else as it is written.
    pub(super) async fn embedded_instance_warnings(
        &self,
        write: &Write,
        change: Change<'_>,
        snapshot: &Snapshot,
        read_access: &mut ReadAccess<'_>,
    ) -> Warnings {
        let Some(written) = change.new.and_then(in_component::instance_of) else { return Warnings::new() };
        let Changed { instances, mut is_partial } =
            self.with_cpu_permit(write, |kinds| changed_instances(change, snapshot, kinds)).await;
        let mut warnings = Warnings::new();
        if instances.is_empty() {
            match self.instances.check_as_new(write, &written).await {
                Ok(found) => {
                    warnings.extend(in_component::warnings(change.subject(), found).iter().map(ToString::to_string))
                }
                Err(_) => is_partial = true,
            }
        }
        let mut advice = Warnings::new();
        let mut breaks_hidden = false;
        for (configuration, instance) in &instances {
            let Ok(mut found) = self.instances.check_rendered(write, instance).await else {
                is_partial = true;
                continue;
            };
            let namespace = metadata::text(instance, "namespace");
            if !read_access.may_read(CONFIGURATION, namespace, configuration).await {
                breaks_hidden |= !found.is_empty();
                continue;
            }
            let user = format!("the {CONFIGURATION} {namespace}/{configuration}: in the {}", Reference::to(instance));
            advice.extend(found.drain_warnings().iter().map(|warning| format!("this affects {user} at {warning}")));
            warnings.extend(found.into_vec().first().map(|fault| format!("this breaks {user} at {fault}")));
        }
        warnings.extend(advice);
        warnings.truncate(MAX_WARNINGS);
        if breaks_hidden {
            warnings.push(format!("this breaks the instances of {CONFIGURATION}s that you may not read"));
        }
        if is_partial {
            warnings.push("not all of the instances that are made of this were checked".to_owned());
        }
        warnings
    }
}
