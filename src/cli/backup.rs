//! `export` and `import`.

use std::collections::HashSet;
use std::fmt::Arguments;
use std::fs::File;
use std::io::{self, BufReader, BufWriter};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use apiserver::backup::{self, FileError, ImportCounts};
use apiserver::storage::{DirectStore, OpenError, StoredObject};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use machinery::encoded::Encoded;
use machinery::schema::SchemaError;

use super::storage_flags::StorageFlags;
use crate::migrate::{self, Orphans};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("{} exists already", .0.display())]
    Exists(PathBuf),
    /// The message names this program's `export`, which the library's message cannot do.
    #[error(
        "cannot use the backup: it was not written by `oam-apiserver export`; if it is compressed, unpack it first"
    )]
    NotABackup,
    #[error(transparent)]
    Backup(backup::Error),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Resources(#[from] &'static SchemaError),
    #[error(transparent)]
    Search(#[from] SearchError),
}

impl From<backup::Error> for Error {
    fn from(error: backup::Error) -> Self {
        match error {
            backup::Error::File(FileError::NotABackup) => Error::NotABackup,
            other => Error::Backup(other),
        }
    }
}

/// Why the cluster cannot be searched for objects that would lose their owner.
#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("no cluster is configured")]
    NoCluster,
    #[error(transparent)]
    Kubeconfig(#[from] KubeconfigError),
    #[error(transparent)]
    Client(#[from] kube::Error),
    #[error(transparent)]
    Cluster(#[from] migrate::Error),
}

#[derive(clap::Args)]
pub struct ExportFlags {
    /// The file to create, or - for standard output.
    file: PathBuf,

    #[command(flatten)]
    storage: StorageFlags,
}

#[derive(clap::Args)]
pub struct ImportFlags {
    /// A file that `export` wrote. It is read more than once, so it cannot be a pipe.
    file: PathBuf,

    /// Replace stored objects that differ from the backup's, instead of refusing.
    #[arg(long)]
    overwrite: bool,

    /// Say what would be written and which of the cluster's objects would lose their owner, and write nothing.
    #[arg(long)]
    dry_run: bool,

    /// The cluster in which to look for objects that would lose their owner. Left out, it is found as
    /// kubectl finds it, and the import goes on if there is none.
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The context of the kubeconfig to use.
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    #[command(flatten)]
    storage: StorageFlags,
}

fn progress() -> impl FnMut(Arguments<'_>) {
    let mut last = Instant::now();
    move |line| {
        if last.elapsed() >= PROGRESS_INTERVAL {
            last = Instant::now();
            eprintln!("{line}");
        }
    }
}

async fn open(flags: &StorageFlags, may_create: bool) -> Result<DirectStore, OpenError> {
    DirectStore::open(flags.backend(Duration::ZERO), &flags.etcd_prefix, may_create).await
}

fn about(path: &Path) -> impl Fn(io::Error) -> Error {
    move |source| Error::File { path: path.to_owned(), source }
}

#[tokio::main]
pub async fn export(flags: &ExportFlags) -> Result<(), Error> {
    let store = open(&flags.storage, false).await?;
    let path = flags.file.as_path();
    let mut show = progress();
    let mut total = 0;
    let count = |object: &StoredObject| {
        if !object.is_chunk() && Encoded::from_stored("".into(), 0, &object.value).is_err() {
            eprintln!("warning: {:?} cannot be decoded, and is exported as it is", object.key);
        }
        total += 1;
        show(format_args!("{total} objects so far"));
    };
    let revision = if path == "-" {
        backup::export(&store, BufWriter::new(io::stdout()), count).await?
    } else {
        // The file gets its name only once the backup is complete, and never replaces an earlier backup.
        if path.exists() {
            return Err(Error::Exists(path.to_owned()));
        }
        let partial = path.with_added_extension(format!("{:08x}.partial", rand::random::<u32>()));
        let file = File::options().write(true).create_new(true).mode(0o600).open(&partial).map_err(about(path))?;
        let exported = backup::export(&store, BufWriter::new(&file), count).await;
        let named = exported.and_then(|revision| {
            file.sync_all()?;
            std::fs::rename(&partial, path)?;
            File::open(path.with_file_name("."))?.sync_all()?;
            Ok(revision)
        });
        named.inspect_err(|_| drop(std::fs::remove_file(&partial)))?
    };
    eprintln!("exported {total} objects, as of revision {revision}");
    Ok(())
}

#[tokio::main]
pub async fn import(flags: &ImportFlags) -> Result<(), Error> {
    let mut file = BufReader::new(File::open(&flags.file).map_err(about(&flags.file))?);
    backup::verify(&mut file)?;
    let store = match open(&flags.storage, !flags.dry_run).await {
        Err(OpenError::NoStore { .. }) => None,
        opened => Some(opened?),
    };
    let plan = backup::plan(store.as_ref(), &mut file, flags.overwrite).await?;
    report_orphans(flags, &plan.uids).await?;
    let ImportCounts { new, differing, identical, others } = plan.counts;
    let Some(store) = store.filter(|_| !flags.dry_run) else {
        eprintln!(
            "would create {new} objects and replace {differing}; {identical} are there, and {others} others stay"
        );
        return Ok(());
    };
    let mut show = progress();
    let show_count = |count, total| show(format_args!("{count} of {total} objects"));
    backup::import(&store, &mut file, &plan, show_count).await?;
    eprintln!(
        "created {new} objects and replaced {differing}; {identical} were there already, and {others} others stay"
    );
    if new + differing > 0 {
        eprintln!("if the cluster knew later writes or another store, the server answers 503 until that is accepted");
    }
    Ok(())
}

/// Prints the cluster's objects whose OAM owner is not among `uids`.
async fn report_orphans(flags: &ImportFlags, uids: &HashSet<String>) -> Result<(), Error> {
    let resources = oam::resources()?;
    let search = async { Ok::<_, SearchError>(migrate::find_orphans(connect(flags).await?, resources, uids).await?) };
    let Orphans { found, unchecked } = match search.await {
        Ok(orphans) => orphans,
        Err(error) if flags.kubeconfig.is_some() || flags.context.is_some() => return Err(error.into()),
        Err(error) => {
            eprintln!("warning: not looking for objects that would lose their owner (give --kubeconfig): {error}");
            return Ok(());
        }
    };
    found.iter().for_each(|line| println!("{line}"));
    unchecked.iter().for_each(|why| eprintln!("warning: some objects were not checked: {why}"));
    match found.len() {
        0 => eprintln!("no object was found that would lose its owner"),
        _ => eprintln!(
            "warning: once this store is served, the cluster deletes each listed object that has no other owner"
        ),
    }
    Ok(())
}

async fn connect(flags: &ImportFlags) -> Result<kube::Client, SearchError> {
    let options = KubeConfigOptions { context: flags.context.clone(), ..KubeConfigOptions::default() };
    let config = match (&flags.kubeconfig, &flags.context) {
        (Some(path), _) => kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
        (None, Some(_)) => kube::Config::from_kubeconfig(&options).await?,
        (None, None) => kube::Config::infer().await.map_err(|_| SearchError::NoCluster)?,
    };
    eprintln!("looking for objects that would lose their owner in the cluster at {}", config.cluster_url);
    Ok(kube::Client::try_from(config)?)
}
