//! The manifests of one release or revision, for comparing it with another.

use cluster::json_client::{RequestError, object_path};
use controller::instance_releases::Packed;
use machinery::json::{at, kind_of};
use machinery::metadata;
use oam::history::{self, ReleaseSpec};
use oam::status::read;
use packages::instance::{self, Spec, Status};
use serde_json::{Value, json};

use super::history::instances;
use super::{CONFIGURATION, Kind, Subject};

/// Returns an object without its status, and with no metadata but its name.
pub(super) fn manifest(object: &Value) -> Value {
    let mut manifest = object.clone();
    metadata::set_field(&mut manifest, "metadata", Some(json!({"name": metadata::text(object, "name")})));
    metadata::set_field(&mut manifest, "status", None);
    manifest
}

impl Subject {
    /// Returns `None` if no release or revision of this number is kept.
    pub async fn released_manifests(
        &self,
        kind: Kind,
        number: i64,
        reads_secrets: bool,
    ) -> Result<Option<Vec<Value>>, RequestError> {
        match kind {
            Kind::Configuration => self.released_configuration(number).await,
            Kind::Instance => Ok(self.released_instance(number, reads_secrets).await?.map(|instance| vec![instance])),
            Kind::Application | Kind::WorkflowRun => self.revised_application(number).await,
        }
    }

    pub(super) fn manifest_with(&self, api_version: &str, kind: &str, spec: &Value) -> Value {
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": self.name}, "spec": spec})
    }

    /// A component whose revision is gone or hidden is left out.
    async fn released_configuration(&self, number: i64) -> Result<Option<Vec<Value>>, RequestError> {
        let releases = self.releases(&self.configuration().await?).await?;
        let Some(stored) = releases.iter().find(|it| history::release_number(it) == number) else { return Ok(None) };
        let release: ReleaseSpec = read(at(stored, "/spec"));
        let keys = instances(&release, &self.namespace).into_iter().map(|(_, key)| key).collect();
        let mut components = Vec::new();
        for revision in self.revisions_named(keys).await?.into_values() {
            let component = history::component_in(json!({"spec": revision}));
            components.push(json!({
                "apiVersion": at(&component, "/apiVersion"),
                "kind": kind_of(&component),
                "metadata": {"name": revision.component_name},
                "spec": revision.content,
            }));
        }
        components.sort_by_cached_key(|it| (metadata::text(it, "name").to_owned(), it.to_string()));
        let kind = oam::resolve::CONFIGURATION;
        let configuration = self.manifest_with(CONFIGURATION.api_version(), kind, &release.content);
        Ok(Some([vec![configuration], components].concat()))
    }

    /// The values are only in the release's Secret. Without that, there are just the package and its version.
    async fn released_instance(&self, number: i64, reads_secrets: bool) -> Result<Option<Value>, RequestError> {
        let stored = self.get_as(Kind::Instance).await?;
        let status = Status::of(&stored);
        let Some(release) = status.releases().iter().find(|it| it.number == number) else { return Ok(None) };
        let path = object_path("v1", &self.namespace, "secrets", &release.secret_name);
        let secret = if reads_secrets { self.get_if_readable(&path).await? } else { None };
        let rendering = secret.and_then(|secret| Packed::of(&secret, release)?.unpack());
        let known = || json!({"package": Spec::of(&stored).package, "version": release.version});
        let spec = rendering.map_or_else(known, |rendering| rendering.spec);
        Ok(Some(self.manifest_with(packages::resource::API_VERSION, instance::KIND, &spec)))
    }
}
