//! `package publish`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use packages::Package;
use packages::resource::GROUP;

use super::{Error, report};
use crate::cli::cluster_flags::ClusterFlags;
use crate::cli::flag_values::namespace;
use crate::manifests::report::printable;
use crate::service_packages::{Publication, files};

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
    let namespace = flags.namespace.clone().unwrap_or_else(|| client.default_namespace().to_owned());
    let publication = Publication::new(client, namespace, &package);
    // The server gives the warnings again that have been printed already.
    let mut warnings = Vec::from_iter(findings.iter().map(|finding| printable(&finding.to_string()).to_string()));
    let outcome = publication.publish(&archive, flags.dry_run, &mut warnings).await;
    for warning in warnings.iter().skip(findings.len()) {
        eprintln!("warning: {}", printable(warning));
    }
    match outcome {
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
