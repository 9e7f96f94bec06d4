//! Finds a published package, and reads its archive.

use apiserver::storage::Attachments;
use cluster::json_client::{collection_path, object_path};
use k8s_openapi::ByteString;
use machinery::json::text;
use packages::resource::{API_VERSION, ARCHIVE, PLURAL, object_name};
use packages::versions::rank;
use packages::{Package, Version};
use serde::Deserialize;
use serde_json::Value;

use super::{Api, Error, Refusal, Result};

/// Which package to install.
pub struct Source<'a> {
    /// The namespace in which it is published.
    pub namespace: &'a str,
    pub name: &'a str,
    /// `None` stands for the latest.
    pub version: Option<&'a Version>,
}

pub async fn fetch(api: &Api, source: &Source<'_>) -> Result<Package> {
    let candidate = |object: &Value| {
        let version: Version = text(object, "/spec/version").parse().ok()?;
        let fits = text(object, "/spec/package") == source.name && source.version.is_none_or(|asked| *asked == version);
        fits.then(|| (version, text(object, "/spec/digest").to_owned()))
    };
    let candidates = api.list(&collection_path(API_VERSION, source.namespace, PLURAL), candidate).await?;
    // As in the catalog, a pre-release is the latest only if there is nothing else.
    let latest = candidates.into_iter().max_by_key(|(version, _)| rank(version));
    let Some((version, digest)) = latest else {
        let package = source.version.map_or(source.name.to_owned(), |version| format!("{} {version}", source.name));
        return Err(Refusal::NotPublished { package, namespace: source.namespace.to_owned() }.into());
    };
    let name = object_name(source.name, &version);
    let path = object_path(API_VERSION, source.namespace, PLURAL, &name);
    let reply = api.get(&format!("{path}/{}", ARCHIVE.name)).await?;
    let archive = reply.get("data").and_then(|data| ByteString::deserialize(data).ok());
    let Some(ByteString(archive)) = archive.filter(|archive| Attachments::digest(&archive.0) == digest) else {
        return Err(Error::WrongDigest(name));
    };
    let (package, findings) = Package::read(&archive);
    let first_error = findings.iter().find(|finding| finding.is_error());
    package.ok_or_else(|| Error::BadPackage(first_error.map(ToString::to_string).unwrap_or_default()))
}
