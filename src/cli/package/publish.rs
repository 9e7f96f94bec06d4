//! `package publish`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use cluster::json_client::{JSON, JsonClient, Request, RequestError, collection_path, object_path};
use http::Method;
use packages::Package;
use packages::resource::{API_VERSION, ARCHIVE, GROUP, PLURAL, object_name};
use serde_json::Value;

use super::{Error, report};
use crate::cli::cluster_flags::ClusterFlags;
use crate::cli::flag_values::namespace;
use crate::manifests::report::printable;
use crate::service_packages::files;

/// The server ends a request after a minute.
const TIMEOUT: Duration = Duration::from_secs(70);
/// How often a request is sent while the server says that it has too many.
const MAX_TRIES: usize = 10;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct PublishFlags {
    /// A package or a chart, as a zip file, a tgz file or a folder.
    file: PathBuf,
    /// The namespace to publish in. In a platform namespace the package is public. Left out, it is the context's.
    #[arg(long, short, value_parser = namespace)]
    namespace: Option<String>,
    /// Let the server check the package, and store nothing.
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
}

/// Returns whether the package is published. It is not if the package is invalid, or the server refuses it as such.
#[tokio::main]
pub async fn run(flags: &PublishFlags) -> Result<bool, Error> {
    let archive = files::archive(&flags.file)?;
    let (package, findings) = match &archive {
        Ok(bytes) => Package::read(bytes),
        Err(refusal) => (None, vec![refusal.clone()]),
    };
    report::write_findings(&mut io::stderr(), &flags.file, &findings)?;
    let Some((package, archive)) = package.zip(archive.ok()) else {
        eprintln!("not published: {}", report::counts(&findings));
        return Ok(false);
    };
    let client = flags.cluster.connect().await?;
    let publication = Publication {
        namespace: flags.namespace.clone().unwrap_or_else(|| client.default_namespace().to_owned()),
        name: object_name(&package.metadata.name, &package.metadata.version),
        client: JsonClient::new(client, TIMEOUT),
        shown: findings.iter().map(|finding| printable(&finding.to_string()).to_string()).collect(),
    };
    match publication.publish(&archive, flags.dry_run).await {
        Ok(outcome) => {
            writeln!(
                io::stdout(),
                "servicepackage.{GROUP}/{} {outcome} in {}",
                publication.name,
                publication.namespace
            )?;
            Ok(true)
        }
        Err(refusal) if refusal.code() == Some(422) => {
            eprintln!("not published: {}", printable(&refusal.to_string()));
            Ok(false)
        }
        Err(error) => Err(error.into()),
    }
}

struct Publication {
    client: JsonClient,
    namespace: String,
    name: String,
    /// The warnings that have been printed already, and that the server gives again.
    shown: Vec<String>,
}

impl Publication {
    /// Uploads the archive and creates its ServicePackage. Returns what happened, in kubectl's words.
    async fn publish(&self, archive: &[u8], dry_run: bool) -> Result<&'static str, RequestError> {
        let path = object_path(API_VERSION, &self.namespace, PLURAL, &self.name);
        let upload_path = format!("{path}/{}{}", ARCHIVE.name, if dry_run { "?dryRun=All" } else { "" });
        let object = self.send(async || self.client.upload(&upload_path, archive.to_vec()).await).await?;
        if dry_run {
            return Ok("can be published");
        }
        let collection = collection_path(API_VERSION, &self.namespace, PLURAL) + "?fieldValidation=Strict";
        let request = |method, path, body| Request { method, path, media_type: JSON, body, impersonated: None };
        let created = self.send(async || self.client.send(request(Method::POST, &collection, Some(&object))).await);
        match created.await {
            Ok(_) => Ok("published"),
            Err(conflict) if conflict.is_conflict() => {
                let existing = self.send(async || self.client.send(request(Method::GET, &path, None)).await).await?;
                let is_same = existing.pointer("/spec/digest") == object.pointer("/spec/digest");
                let is_staying = !machinery::metadata::is_deleting(&existing);
                if is_same && is_staying { Ok("unchanged") } else { Err(conflict) }
            }
            Err(error) => Err(error),
        }
    }

    /// Sends a request, again if the server is busy, and prints the warnings of its reply.
    async fn send(
        &self,
        request: impl AsyncFn() -> Result<cluster::json_client::Reply, RequestError>,
    ) -> Result<Value, RequestError> {
        let mut result = request().await;
        for _ in 1..MAX_TRIES {
            if result.as_ref().err().and_then(RequestError::code) != Some(429) {
                break;
            }
            tokio::time::sleep(RETRY_PAUSE).await;
            result = request().await;
        }
        let reply = result?;
        for warning in reply.warnings.iter().filter(|warning| !self.shown.contains(warning)) {
            eprintln!("warning: {}", printable(warning));
        }
        reply.json()
    }
}
