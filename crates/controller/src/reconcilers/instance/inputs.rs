//! What a release is made from: the package, the values from Secrets, and the users who have had a say.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use machinery::field::shorten;
use machinery::metadata::annotation;
use machinery::user::User;
use oam::history::recorded_writer;
use oam::render::names;
use packages::Version;
use packages::instance::{RERUN_ANNOTATION, SecretKeyRef, Spec, Status, written_digest};
use packages::versions::rank;
use serde_json::{Value, json};

use super::Reconcile;
use crate::client::{Kind, Observed, RequestError};
use crate::engine::cache::Entry;
use crate::indexes::{Index, PackageSummary};

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("version {version} of the package {package} is not published")]
    NoPackage { package: String, version: String },
    #[error("the archive that the instance runs is no longer published; publish it again, or upgrade")]
    PackageGone,
    #[error("the package needs {0}, which is not public")]
    NoDependency(String),
    #[error("the {0} has no recorded writer")]
    UnknownWriter(&'static str),
    #[error(
        "its spec, or its annotation rerun or regenerate, is not the one that the instance {} has given it; \
         undo the change, and change that instance, since only that one may set spec.dependencyOf",
        shorten(.0)
    )]
    NotADependency(String),
    #[error(
        "its spec, or its annotation rerun or regenerate, is not the one that its configuration has given it; \
         undo the change, and change the component"
    )]
    NotAsEmbedded,
    #[error("{} may not get the Secret {}", shorten(.writer), shorten(.secret))]
    SecretRefused { writer: String, secret: String },
    #[error("there is no Secret {} with text under the key {:?}", shorten(&.0.name), shorten(&.0.key))]
    NoSecret(SecretKeyRef),
    #[error(transparent)]
    Request(#[from] RequestError),
}

impl InputError {
    /// Whether waiting does not help. A missing package or Secret may come with the next manifest, and the owner of a
    /// dependency or of an embedded instance repairs its spec.
    pub fn needs_change(&self) -> bool {
        matches!(self, InputError::PackageGone | InputError::UnknownWriter(_) | InputError::SecretRefused { .. })
    }
}

/// A ServicePackage in the cache.
pub struct Published {
    pub namespace: String,
    pub name: String,
    pub summary: PackageSummary,
}

impl Published {
    fn of(entry: &Arc<Entry>) -> Option<Self> {
        let key = entry.key();
        let summary = entry.summary::<PackageSummary>()?.clone();
        Some(Published { namespace: key.namespace.to_string(), name: key.name.to_string(), summary })
    }
}

impl Reconcile<'_> {
    fn versions_in(&self, namespace: &str, package: &str) -> Vec<Published> {
        self.context.reader().list(Index::VersionsOf { namespace, package }).iter().filter_map(Published::of).collect()
    }

    /// Finds the package. An instance that has run the version stays with that archive, whatever comes to hide it.
    pub(super) fn package(&self, spec: &Spec) -> Result<Published, InputError> {
        let pinned = self.status.pinned_digest(&spec.version);
        let own = spec.dependency_of.is_none().then_some(self.namespace());
        let namespaces = own.into_iter().chain(self.shared.platform_namespaces.iter().map(String::as_str));
        let mut versions = namespaces.flat_map(|namespace| self.versions_in(namespace, &spec.package));
        let fits = |each: &Published| {
            each.summary.version == spec.version && pinned.is_none_or(|digest| digest == each.summary.digest)
        };
        versions.find(fits).ok_or_else(|| match pinned {
            Some(_) => InputError::PackageGone,
            None => InputError::NoPackage { package: spec.package.clone(), version: spec.version.clone() },
        })
    }

    pub(super) fn is_public(&self, package: &Published) -> bool {
        self.shared.platform_namespaces.contains(&package.namespace)
    }

    pub(super) fn latest_public_version(&self, package: &str) -> Result<String, InputError> {
        let latest = self.shared.platform_namespaces.iter().find_map(|namespace| {
            let versions = self.versions_in(namespace, package).into_iter();
            versions.filter_map(|each| Version::parse(&each.summary.version).ok()).max_by_key(rank)
        });
        latest.map(|version| version.to_string()).ok_or_else(|| InputError::NoDependency(package.to_owned()))
    }

    /// Returns the instance's writers, and then the publisher of a private package, who chose its templates.
    pub(super) fn writers(&self, spec: &Spec, package: &Published) -> Result<Vec<User>, InputError> {
        let mut writers = match &spec.dependency_of {
            Some(dependant) => {
                self.writers_from(dependant).ok_or_else(|| InputError::NotADependency(dependant.clone()))?
            }
            None => Vec::new(),
        };
        if let Some(written_for) = &spec.written_for {
            if written_for.digest != written_digest(&self.instance) {
                return Err(InputError::NotAsEmbedded);
            }
            let users: Option<Vec<User>> = written_for.users.iter().map(|record| User::from_record(record)).collect();
            let users = users.filter(|users| !users.is_empty());
            writers.extend(users.ok_or(InputError::UnknownWriter("configuration or component that embeds it"))?);
        }
        // The controller's repairs make it the recorded writer of an instance that has an owner, so that record says
        // nothing about who has set an annotation. Such an instance takes its annotations only from the users above.
        if spec.written_for.is_none() && spec.dependency_of.is_none() {
            let recorded = recorded_writer(&self.instance).and_then(Value::as_str).and_then(User::from_record);
            writers.push(recorded.ok_or(InputError::UnknownWriter("instance"))?);
        }
        if !self.is_public(package) {
            let publisher = package.summary.writer.as_deref().and_then(User::from_record);
            writers.push(publisher.ok_or(InputError::UnknownWriter("package"))?);
            writers.dedup();
        }
        Ok(writers)
    }

    /// The controller is the recorded writer of a dependency, and its rights must never count. So the writers are those
    /// that the dependant's status gives for exactly this spec and these annotations.
    pub(super) fn writers_from(&self, dependant: &str) -> Option<Vec<User>> {
        let dependant = self.context.reader().object(self.namespace(), &Kind::SERVICE_INSTANCE.reference(dependant))?;
        let digest = written_digest(&self.instance);
        let dependencies = Status::of(&dependant).dependencies?;
        let entry = dependencies.iter().find(|entry| entry.name == self.name() && entry.digest == digest)?;
        entry
            .writers
            .iter()
            .map(|record| User::from_record(record))
            .collect::<Option<Vec<_>>>()
            .filter(|all| !all.is_empty())
    }

    /// Reads the text of each entry of `valuesFrom`. Nothing of the result may be shown before [`Self::require_secrets`].
    pub(super) async fn secret_values(&self, spec: &Spec) -> Result<Vec<String>, InputError> {
        let mut texts = Vec::new();
        for source in spec.values_from().iter().map(|from| &from.secret_key_ref) {
            let secret = self.context.fetch(&Kind::SECRET, self.namespace(), &source.name).await?;
            let encoded = secret.as_deref().and_then(|secret| secret.get("data")?.get(&source.key)?.as_str());
            let text = encoded.and_then(|encoded| String::from_utf8(STANDARD.decode(encoded).ok()?).ok());
            texts.push(text.ok_or_else(|| InputError::NoSecret(source.clone()))?);
        }
        Ok(texts)
    }

    pub(super) async fn require_secrets(&self, names: &[String], writers: &[User]) -> Result<(), InputError> {
        for name in names {
            for writer in writers {
                if !self
                    .context
                    .api()
                    .may(writer, "get", &Kind::SECRET, Observed::named(self.namespace(), name))
                    .await?
                {
                    return Err(InputError::SecretRefused { writer: writer.name.clone(), secret: name.clone() });
                }
            }
        }
        Ok(())
    }

    /// Returns a digest of everything whose change makes a new release.
    pub(super) fn inputs_digest(&self, archive_digest: &str, secret_values: &[String]) -> String {
        let rerun = annotation(&self.instance, RERUN_ANNOTATION);
        names::hash(
            &json!([self.instance.get("spec"), archive_digest, secret_values, rerun, self.regenerate()]).to_string(),
        )
    }
}
