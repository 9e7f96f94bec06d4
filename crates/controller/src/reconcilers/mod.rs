//! One reconciler for each kind. A new one implements [`Reconciler`](crate::engine::Reconciler), and is started here.

mod configuration;
mod followers;
mod health_scope;
mod instance;
mod revisions;
mod scope_editor;

use std::sync::Arc;

use machinery::metadata;

use self::configuration::ConfigurationReconciler;
pub use self::configuration::watch_kinds_in_use;
use self::health_scope::HealthScopeReconciler;
pub use self::instance::Sources;
use self::revisions::RevisionReconciler;
use self::scope_editor::ScopeEditor;
use crate::charts::{Helm, HelmOptions};
use crate::engine::Scheduler;
use crate::indexes::JobResults;

/// The condition that is present, and false, while an object has settings that nothing acts on.
const SETTINGS_IN_EFFECT: &str = "SettingsInEffect";
const NO_EFFECT: &str = "NoEffect";

pub fn start(scheduler: &Arc<Scheduler>, platform_namespaces: Vec<String>, history_limit: usize, jobs: JobResults) {
    let scope_editor = Arc::new(ScopeEditor::default());
    scheduler.start(RevisionReconciler { platform_namespaces: platform_namespaces.clone(), history_limit });
    scheduler.start(ConfigurationReconciler::new(platform_namespaces, history_limit, jobs, scope_editor.clone()));
    scheduler.start(HealthScopeReconciler { scope_editor });
}

/// Starts the reconciler of ServiceInstances, once the cache has them and their packages.
pub fn start_instances(
    scheduler: &Arc<Scheduler>,
    platform_namespaces: Vec<String>,
    history_limit: usize,
    job_results: JobResults,
    helm: HelmOptions,
    client: kube::Client,
) {
    scheduler.start(instance::InstanceReconciler {
        platform_namespaces,
        history_limit,
        job_results,
        helm: Helm::new(helm),
        sources: Sources::new(client),
        definitions: Default::default(),
    });
}

fn generation(object: &serde_json::Value) -> Option<i64> {
    metadata::get(object, "generation")?.as_i64()
}

/// Returns the present time as Kubernetes writes it.
fn now() -> String {
    metadata::timestamp(jiff::Timestamp::now()).as_str().unwrap_or_default().to_owned()
}
