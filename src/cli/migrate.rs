//! The `migrate` command: its flags, and the settings that they make.

use std::path::PathBuf;
use std::time::Duration;

use machinery::decode::SyntaxError;
use machinery::duration;
use machinery::schema::SchemaError;
use serde_json::Value;

use super::platform_flags::PlatformFlags;
use super::storage_flags::StorageFlags;
use crate::manifests::{self, Unreadable};
use crate::migrate::{self, Settings, Task};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Resources(#[from] &'static SchemaError),
    #[error(transparent)]
    BuiltIns(#[from] SyntaxError),
    #[error(transparent)]
    Files(#[from] manifests::Error),
    #[error("{}: {}", .0.location, .0.message)]
    Document(Unreadable),
    #[error("--crds names no CRD")]
    NoCrds,
    #[error(transparent)]
    Migration(#[from] migrate::Error),
}

#[derive(clap::Args)]
pub struct MigrateFlags {
    /// How to reach the cluster, as its administrator. Not needed in a pod. Give one for each
    /// kube-apiserver unless they are behind one load balancer.
    #[arg(long, value_name = "FILE")]
    kubeconfig: Vec<PathBuf>,

    /// The context to use in each kubeconfig. Left out, it is the current one.
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    context: Option<String>,

    /// List what would be refused, and change nothing.
    #[arg(long)]
    dry_run: bool,

    /// Give the objects back to CRDs. They get new UIDs.
    #[arg(long)]
    back: bool,

    /// The CRDs to go back to, as files or folders [default: those that `crds` prints].
    #[arg(long, value_name = "PATH", requires = "back")]
    crds: Vec<PathBuf>,

    /// Undo a migration that has not reached its switch.
    #[arg(long, conflicts_with = "dry_run")]
    abort: bool,

    /// Take over objects that the server would refuse to create. Their spec must be mended when it is next changed.
    #[arg(long, conflicts_with = "back")]
    keep_invalid: bool,

    /// Lose the fields for which the other side has no place, instead of refusing.
    #[arg(long)]
    drop_unknown_fields: bool,

    /// Replace or remove stored objects of the CRDs' kinds that the CRDs do not have, instead of refusing.
    #[arg(long, conflicts_with = "back")]
    overwrite: bool,

    /// Leave core.oam.dev/v1beta1 to the cluster's CRDs, and make no APIService for it.
    #[arg(long, conflicts_with = "back")]
    without_v1beta1: bool,

    /// How long a write may be under way, which is waited out twice. kube-apiserver allows it 34s.
    #[arg(long, value_name = "DURATION", default_value = "35s", value_parser = duration::parse)]
    write_timeout: Duration,

    /// How long to wait for any one step.
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = duration::parse)]
    timeout: Duration,

    #[command(flatten)]
    storage: StorageFlags,

    #[command(flatten)]
    platform: PlatformFlags,
}

fn read(paths: &[PathBuf]) -> Result<Vec<Value>, Error> {
    let mut reader = manifests::Reader::default();
    let mut objects = Vec::new();
    for source in manifests::sources(paths)? {
        for entry in reader.read(&source)? {
            let manifest = entry.map_err(Error::Document)?;
            objects.push(manifest.content.value);
        }
    }
    if objects.is_empty() && !paths.is_empty() {
        return Err(Error::NoCrds);
    }
    Ok(objects)
}

#[tokio::main]
pub async fn run(flags: MigrateFlags) -> Result<(), Error> {
    let task = match (flags.abort, flags.back) {
        (true, _) => Task::Abort,
        (false, true) => Task::GiveBack,
        (false, false) => Task::TakeOver,
    };
    let settings = Settings {
        resources: oam::resources()?,
        backend: flags.storage.backend(Duration::ZERO),
        prefix: flags.storage.etcd_prefix,
        platform_namespaces: flags.platform.namespaces(),
        built_ins: flags.platform.built_ins()?,
        crds: read(&flags.crds)?,
        kubeconfigs: flags.kubeconfig,
        context: flags.context,
        dry_run: flags.dry_run,
        keep_invalid: flags.keep_invalid,
        drop_unknown_fields: flags.drop_unknown_fields,
        overwrite: flags.overwrite,
        without_v1beta1: flags.without_v1beta1,
        write_timeout: flags.write_timeout,
        timeout: flags.timeout,
    };
    Ok(migrate::run(task, settings).await?)
}
