//! Turning a package and an instance's values into a [`Rendering`].

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use machinery::json::items;
use machinery::kinds::join_api_version;
use machinery::uid::random_uuid;
use machinery::user::User;
use oam::render::{Reference, object};
use packages::instance::{self, Spec, dependency_name};
use packages::resource::API_VERSION;
use packages::{Capability, Dependency, Package, Role};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Reconcile;
use super::earlier::Past;
use super::inputs::{InputError, Published};
use super::rights::RBAC_GROUP;
use crate::charts::generated;
use crate::charts::manifest::{self, ManifestError};
use crate::charts::{HelmError, HelmOptions, Target};
use crate::client::{Kind, RequestError};
use crate::instance_releases::Rendering;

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

impl From<RequestError> for RenderError {
    fn from(error: RequestError) -> Self {
        RenderError::Input(error.into())
    }
}

/// Why a package cannot be rendered with some values. The message may quote them.
#[derive(Debug, thiserror::Error)]
enum PackageError {
    #[error(transparent)]
    Helm(#[from] HelmError),
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    #[error("the package is not valid for this release of the controller, or has no serviceEntity")]
    Unusable,
    #[error("spec.valuesFrom[{0}].path leads into a value that is not a map, or to a list item that is not there")]
    BadPath(usize),
    #[error(
        "its roles or role bindings depend on a value from a Secret, which would let the Secret's editors choose them"
    )]
    RolesFromSecret,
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

/// What a package gives for some values.
#[derive(Default)]
struct Output {
    objects: Vec<Value>,
    /// The objects of a second run with the same values. An operator's package generates nothing, and has none.
    again: Vec<Value>,
    is_operator: bool,
    dependencies: Vec<Dependency>,
    operations: Vec<String>,
    own_kinds: Vec<Reference>,
    notes: Vec<String>,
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
            Err(error) => return Err(self.remember_failure(order, &error)),
        };
        let Past { objects: earlier, applied } = match self.past(&output.objects, &order.writers).await {
            Err(refusal @ InputError::SecretRefused { .. }) => return Err(self.remember_failure(order, &refusal)),
            past => past?,
        };
        let again = std::mem::take(&mut output.again);
        let keep =
            move |_: &HelmOptions| generated::keep(&mut output.objects, &again, &earlier).map(|kept| (output, kept));
        let (output, mut kept) = match self.shared.helm.turn(self.namespace()).await.run(keep).await {
            Ok(Ok(result)) => result,
            Ok(Err(error)) => return Err(self.remember_failure(order, &error)),
            Err(error) => return Err(self.remember_failure(order, &error)),
        };
        let has_other_values =
            |applied: &Rendering| applied.spec.get("values") != self.instance.pointer("/spec/values");
        if applied.as_ref().is_some_and(has_other_values) || !order.secret_values.is_empty() {
            let note = |hash| format!("{hash} keeps its hash, even if the password behind that has changed");
            kept.notes.extend(kept.hashes.iter().map(note));
        }
        let holds_secret_value = |object: &&Value| {
            let text = object.to_string();
            order.secret_values.iter().any(|value| text.contains(json!(value).to_string().trim_matches('"')))
        };
        Ok(Rendering {
            salt: random_uuid(),
            inputs: order.inputs.clone(),
            spec: json!(self.instance.get("spec")),
            regenerate: self.regenerate().map(str::to_owned),
            writers: order.writers.clone(),
            dependencies: self.dependency_instances(output.dependencies, previous)?,
            is_public_entity: output.is_operator && self.is_public(&order.package),
            generated_secrets: kept.secrets,
            private_objects: output.objects.iter().filter(holds_secret_value).map(Reference::to).collect(),
            objects: output.objects,
            operations: output.operations,
            own_kinds: output.own_kinds,
            install_command: format!(
                "oam-apiserver package install {} --version {} -n {}",
                order.spec.package, order.spec.version, order.package.namespace
            ),
            notes: [output.notes, kept.notes].concat(),
        })
    }

    /// Records why some inputs cannot be rendered, without the values from Secrets that the reason may quote.
    pub(super) fn remember_failure(&mut self, order: &Order, error: &dyn std::fmt::Display) -> RenderError {
        let secrets = order.secret_values.iter().filter(|value| !value.trim().is_empty());
        let forms = secrets.flat_map(|value| [value.trim().to_owned(), STANDARD.encode(value)]);
        let message = forms.fold(error.to_string(), |message, form| message.replace(&form, "[from a Secret]"));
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

    /// Returns the instances to create. Each keeps the version that it was first given.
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
            instances.push(object(API_VERSION, instance::KIND, &name, spec));
        }
        Ok(instances)
    }
}

fn output(
    helm: &HelmOptions,
    archive: &[u8],
    target: &Target,
    spec: &Spec,
    secret_values: &[String],
) -> Result<Output, PackageError> {
    let package = Package::read(archive).0.ok_or(PackageError::Unusable)?;
    let (entity, values) = package.entity().zip(package.values.as_ref()).ok_or(PackageError::Unusable)?;
    let with_secrets = |mut values: Value, texts: Vec<String>| {
        spec.set_supplied(&mut values, texts).map_err(PackageError::BadPath)?;
        Ok::<_, PackageError>(values)
    };
    let operations = package.services.iter().filter(|each| each.role == Some(Role::Operation) && !each.is_internal);
    let mut output = Output {
        dependencies: entity.dependencies.clone(),
        operations: operations.map(|operation| operation.crd.name.clone()).collect(),
        notes: entity.capabilities.iter().map(unmet_capability).collect(),
        ..Output::default()
    };
    let Some(chart) = package.chart() else {
        let entity_spec = with_secrets(values.merge(spec.values()), secret_values.to_vec())?;
        output.objects = vec![object(&entity.api_version(), &entity.crd.kind, &target.release, entity_spec)];
        output.own_kinds = output.objects.iter().map(Reference::to).collect();
        output.is_operator = true;
        return Ok(output);
    };
    let render = |texts: Vec<String>| {
        let overrides = with_secrets(values.overrides(spec.values()), texts)?;
        Ok::<_, PackageError>(manifest::objects(&helm.template(&chart.files, target, &overrides)?, &target.namespace)?)
    };
    output.objects = render(secret_values.to_vec())?;
    output.own_kinds = chart.crds().0.iter().filter_map(kind_of_crd).collect();
    output.again = render(secret_values.to_vec())?;
    // The objects are applied with the writer's rights, and a value can add any YAML to a template that does not quote it.
    if !secret_values.is_empty() && output.objects.iter().any(is_rbac) {
        let with_fillers = render(secret_values.iter().map(|value| "x".repeat(value.len())).collect())?;
        let roles =
            |objects: &[Value]| objects.iter().filter(|object| is_rbac(object)).map(rights_of).collect::<Vec<_>>();
        if roles(&with_fillers) != roles(&output.objects) {
            return Err(PackageError::RolesFromSecret);
        }
    }
    Ok(output)
}

/// Returns the first version that a CRD serves, as a reference without a name.
fn kind_of_crd(crd: &Value) -> Option<Reference> {
    let version = items(crd, "/spec/versions").iter().find(|version| version["served"] == true)?;
    let api_version = join_api_version(crd.pointer("/spec/group")?.as_str()?, version.get("name")?.as_str()?);
    Some(Reference { api_version, kind: crd.pointer("/spec/names/kind")?.as_str()?.to_owned(), name: String::new() })
}

fn is_rbac(object: &Value) -> bool {
    let [group, ..] = Reference::to(object).identity();
    group == RBAC_GROUP
}

/// Returns what a role or a binding allows, and to whom.
fn rights_of(object: &Value) -> Value {
    json!(
        ["/kind", "/metadata/name", "/rules", "/aggregationRule", "/roleRef", "/subjects"]
            .map(|field| object.pointer(field))
    )
}

fn unmet_capability(capability: &Capability) -> String {
    let (kind, what) = match capability {
        Capability::Monitor(_) => ("MonitorConfig", "scrape its metrics"),
        Capability::Log(_) => ("LogConfig", "collect its log files"),
    };
    format!("the package has a {kind}, but the controller sets up nothing to {what}")
}
