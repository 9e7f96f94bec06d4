//! Compares a set of manifests with a cluster. It reads and makes dry runs with its caller's rights, and changes nothing.

mod applications;
mod change;
pub mod diff;
mod inputs;
mod instances;
mod kubevela;
mod live;
mod manifests;
mod output;
mod removal;
mod states;

use std::path::PathBuf;
use std::time::Duration;

use apiserver::offline::{BadDeclaration, Rules};
use cluster::ClusterKinds;
use machinery::schema::SchemaError;
use oam::render::application::ClusterVersion;
use packages::resource::own_kinds;
use serde_json::Value;

pub use self::change::{Action, Change, Verdict};
pub use self::removal::Removal;
use self::states::States;
use crate::cross_checks::cluster_version;
use crate::installed::{self, Api};
use crate::manifests::report::Report;
use crate::service_packages::GivenPackages;

/// The cluster's kinds are read once for a plan.
const KINDS_AGE: Duration = Duration::from_secs(3600);
const CONCURRENT_REQUESTS: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Resources(#[from] &'static SchemaError),
    #[error(transparent)]
    Declaration(#[from] BadDeclaration),
    #[error(transparent)]
    Files(#[from] crate::manifests::Error),
    #[error("{location}: {message}")]
    Definitions { location: String, message: String },
    #[error(transparent)]
    Cluster(#[from] installed::Error),
}

pub struct Settings<'a> {
    pub paths: &'a [PathBuf],
    /// The manifests that are in no file.
    pub objects: &'a [Value],
    /// These files stand in for the platform namespaces that the caller may not read.
    pub definitions: &'a [PathBuf],
    /// The namespace of objects that name none.
    pub namespace: String,
    pub platform_namespaces: Vec<String>,
    pub built_ins: Vec<Value>,
    /// Without Helm, the objects of instances are not planned.
    pub helm: Option<controller::HelmOptions>,
    /// The console replaces objects where kubectl would apply them. Its plans tell nothing of a live Secret's content, or
    /// of an object that is not yet the application's.
    pub is_for_console: bool,
}

#[derive(Default)]
pub struct Plan {
    /// The manifests in the order of their files, and then the objects of each application.
    pub changes: Vec<Change>,
    pub report: Report,
    /// Whether a stored application changes in ways that are not known yet.
    pub is_partial: bool,
    /// The instances that would be written, and whose objects are still to be planned.
    instances: Vec<Value>,
}

/// What the steps of a plan share.
struct Planner {
    api: Api,
    kinds: ClusterKinds,
    version: ClusterVersion,
    states: States,
    sources: controller::Sources,
    helm: Option<controller::HelmOptions>,
    is_for_console: bool,
    packages: GivenPackages,
    platform_namespaces: Vec<String>,
}

impl Plan {
    /// Whether nothing is wrong with the manifests, and the cluster refuses no object.
    pub fn is_valid(&self) -> bool {
        self.report.summary.errors == 0 && !self.changes.iter().any(Change::is_refused)
    }
}

pub fn served_kinds() -> Result<Vec<Rules>, Error> {
    let mut served = Vec::new();
    for resource in oam::resources()? {
        served.extend(Rules::of(resource)?);
    }
    Ok(served)
}

impl Planner {
    /// Reads what the cluster has that matters to `manifests`, which are OAM objects as they would be stored.
    async fn new(
        client: kube::Client,
        settings: Settings<'_>,
        served: &[Rules],
        manifests: Vec<Value>,
        report: &mut Report,
    ) -> Result<Self, Error> {
        let api = Api::new(client.clone());
        let states = States::read(&api, &settings, served, manifests, report).await?;
        let mut packages = GivenPackages::default();
        for source in crate::manifests::sources(settings.definitions)? {
            packages.add(&source, report)?;
        }
        let sources = controller::Sources::new(client.clone());
        let kinds = ClusterKinds::new(Some(client), own_kinds());
        let Settings { helm, is_for_console, platform_namespaces, .. } = settings;
        let version = cluster_version(&kinds).await;
        Ok(Planner { api, version, kinds, states, sources, helm, is_for_console, packages, platform_namespaces })
    }
}

pub async fn make(client: kube::Client, settings: Settings<'_>) -> Result<Plan, Error> {
    let served = served_kinds()?;
    let mut plan = Plan::default();
    let inputs = inputs::read(&settings, &served, &mut plan.report)?;
    let manifests = inputs.iter().filter_map(|input| Some(input.create_offline()?.stored())).collect();
    let planner = Planner::new(client, settings, &served, manifests, &mut plan.report).await?;
    planner.add_manifests(&inputs, &mut plan).await?;
    planner.add_applications(&inputs, &mut plan).await?;
    planner.add_instances(&mut plan).await?;
    Ok(plan)
}

/// Forecasts the deletion of a stored Application, ApplicationConfiguration or ServiceInstance.
pub async fn removal(client: kube::Client, settings: Settings<'_>, subject: &Value) -> Result<Removal, Error> {
    let rendered = Vec::from_iter(states::is_application(machinery::json::kind_of(subject)).then(|| subject.clone()));
    let planner = Planner::new(client, settings, &served_kinds()?, rendered, &mut Report::default()).await?;
    planner.removal(subject).await
}
