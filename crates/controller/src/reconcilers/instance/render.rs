//! Turning a package and an instance's values into a [`Rendering`].

use std::time::Duration;

use machinery::metadata::annotation;
use machinery::uid::random_uuid;
use machinery::user::User;
use oam::render::{Reference, mark, object};
use packages::Dependency;
use packages::instance::{self, RELEASE_ANNOTATIONS, Spec, dependency_name};
use packages::resource::API_VERSION;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Reconcile;
use super::earlier::Past;
use super::inputs::{InputError, Published};
use crate::charts::{HelmError, HelmOptions};
use crate::client::{Kind, RequestError};
use crate::instance_releases::Rendering;
use crate::package_objects::{Output, PackageError, output, private};

/// Inputs that could not be rendered are tried again after this time, since the cluster's kinds may have changed.
const FAILURE_LIFETIME: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    #[error(transparent)]
    Input(#[from] InputError),
    /// The package and the values cannot be rendered. The text has no value from a Secret.
    #[error("{0}")]
    Failed(String),
}

impl RenderError {
    pub fn needs_change(&self) -> bool {
        match self {
            RenderError::Input(error) => error.needs_change(),
            RenderError::Failed(_) => true,
        }
    }
}

impl From<RequestError> for RenderError {
    fn from(error: RequestError) -> Self {
        RenderError::Input(error.into())
    }
}

/// The last inputs that could not be rendered, so that a template which loops is not run again and again.
pub struct Failure {
    inputs: String,
    message: String,
    time: Instant,
}

/// One rendering to make.
pub struct Order {
    pub spec: Spec,
    pub package: Published,
    pub writers: Vec<User>,
    pub secret_values: Vec<String>,
    pub inputs: String,
}

impl Reconcile<'_> {
    pub(super) async fn render(
        &mut self,
        order: &Order,
        previous: Option<&Rendering>,
    ) -> Result<Rendering, RenderError> {
        let is_known = |failure: &&Failure| failure.inputs == order.inputs && failure.time.elapsed() < FAILURE_LIFETIME;
        if let Some(failure) = self.last_failure.as_ref().filter(is_known) {
            return Err(RenderError::Failed(failure.message.clone()));
        }
        let mut output = match self.run_package(order).await? {
            Ok(output) => output,
            Err(error @ PackageError::Helm(HelmError::NotInstalled(_))) => {
                return Err(self.remember_failure(order, &format!("the controller cannot run charts: {error}")));
            }
            Err(error) => return Err(self.remember_failure(order, &error.safe_message(&order.secret_values))),
        };
        let Past { objects: earlier, applied } = match self.past(&output.objects, &order.writers).await {
            Err(refusal @ InputError::SecretRefused { .. }) => return Err(self.remember_failure(order, &refusal)),
            past => past?,
        };
        let has_new_values = applied.is_some_and(|it| it.spec.get("values") != self.instance.pointer("/spec/values"));
        let dependencies = self.dependency_instances(std::mem::take(&mut output.dependencies), previous)?;
        let is_operator = output.is_operator;
        let secret_values = order.secret_values.clone();
        let finish = move |_: &HelmOptions| output.finish(&earlier, &secret_values, has_new_values);
        let finished = match self.shared.helm.turn(self.namespace()).await.run(finish).await {
            Ok(Ok(finished)) => finished,
            Ok(Err(error)) => return Err(self.remember_failure(order, &error.safe_message(&order.secret_values))),
            Err(error) => return Err(self.remember_failure(order, &error)),
        };
        let is_public = self.is_public(&order.package);
        let mut rendering = Rendering {
            salt: random_uuid(),
            inputs: order.inputs.clone(),
            spec: json!(self.instance.get("spec")),
            regenerate: self.regenerate().map(str::to_owned),
            writers: order.writers.clone(),
            dependencies,
            is_public,
            is_operator,
            is_public_entity: is_operator && is_public,
            install_command: format!(
                "oam-apiserver package install {} --version {} -n {}",
                order.spec.package, order.spec.version, order.package.namespace
            ),
            ..finished
        };
        private::mark_objects(&mut rendering, previous);
        Ok(rendering)
    }

    /// Records why some inputs cannot be rendered. The status shows the reason, so it must not quote the chart's values.
    pub(super) fn remember_failure(&mut self, order: &Order, error: &dyn std::fmt::Display) -> RenderError {
        let message = error.to_string();
        *self.last_failure =
            Some(Failure { inputs: order.inputs.clone(), message: message.clone(), time: Instant::now() });
        RenderError::Failed(message)
    }

    /// The outer error is worth a retry, and the inner one is not.
    async fn run_package(&self, order: &Order) -> Result<Result<Output, PackageError>, RenderError> {
        let Published { namespace, name, summary } = &order.package;
        let turn = self.shared.helm.turn(self.namespace()).await;
        let archive = self.shared.sources.archive(namespace, name, &summary.digest).await?;
        let archive = archive.ok_or(InputError::PackageGone)?;
        let target = self.shared.sources.target(self.namespace(), self.name()).await?;
        let (spec, secret_values) = (order.spec.clone(), order.secret_values.clone());
        let output = turn.run(move |helm| output(helm, &archive, &target, &spec, &secret_values)).await;
        Ok(output.unwrap_or_else(|error| Err(error.into())))
    }

    /// Returns the instances to create. Each keeps the version that it was first given, and gets the annotations that
    /// ask this instance for a release.
    fn dependency_instances(
        &self,
        needed: Vec<Dependency>,
        previous: Option<&Rendering>,
    ) -> Result<Vec<Value>, InputError> {
        let mut instances = Vec::new();
        for Dependency { package, values, .. } in needed {
            let name = dependency_name(self.name(), &package);
            let reference = Kind::SERVICE_INSTANCE.reference(&name);
            let released =
                previous.and_then(|all| all.dependencies.iter().find(|each| Reference::to(each) == reference));
            let live = self.applier.cached(&reference).filter(|live| self.owner.owns_or_retains(live));
            let version = match live.as_deref().or(released) {
                Some(earlier) => Spec::of(earlier).version,
                None => self.latest_public_version(&package)?,
            };
            let spec = json!({"package": package, "version": version, "values": values, "dependencyOf": self.name()});
            let mut dependency = object(API_VERSION, instance::KIND, &name, spec);
            for key in RELEASE_ANNOTATIONS {
                if let Some(value) = annotation(&self.instance, key) {
                    mark(&mut dependency, "annotations", key, value);
                }
            }
            instances.push(dependency);
        }
        Ok(instances)
    }
}
