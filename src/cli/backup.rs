//! `export` and `import`.

use std::fmt::Arguments;
use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Failure;
use super::storage_flags::StorageFlags;
use crate::backup::{self, Survey};
use crate::machinery::encoded::Encoded;
use crate::storage::{Direct, Stored};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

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

async fn open(flags: &StorageFlags, may_create: bool) -> Result<Direct, Failure> {
    Ok(Direct::open(flags.backend(Duration::ZERO), &flags.etcd_prefix, may_create).await?)
}

fn about(path: &Path) -> impl Fn(std::io::Error) -> String {
    move |error| format!("cannot use {}: {error}", path.display())
}

#[tokio::main]
pub async fn export(flags: &ExportFlags) -> Result<(), Failure> {
    let (store, path) = (open(&flags.storage, false).await?, flags.file.as_path());
    let (mut show, mut total) = (progress(), 0);
    let count = |object: &Stored| {
        if Encoded::from_stored("".into(), 0, &object.value).is_err() {
            eprintln!("warning: {:?} cannot be decoded, and is exported as it is", object.key);
        }
        total += 1;
        show(format_args!("{total} objects so far"));
    };
    let revision = if path == "-" {
        backup::export(&store, BufWriter::new(std::io::stdout()), count).await?
    } else {
        // The name appears only on a whole backup, and never replaces an earlier one.
        if path.exists() {
            return Err(format!("{} exists already", path.display()).into());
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
pub async fn import(flags: &ImportFlags) -> Result<(), Failure> {
    let mut file = BufReader::new(File::open(&flags.file).map_err(about(&flags.file))?);
    backup::verify(&mut file)?;
    let (store, mut show) = (open(&flags.storage, true).await?, progress());
    let count = |count, total| show(format_args!("{count} of {total} objects"));
    let Survey { new, differing, identical, others } =
        backup::import(&store, &mut file, flags.overwrite, count).await?;
    eprintln!(
        "created {new} objects and replaced {differing}; {identical} were there already, and {others} others stay"
    );
    Ok(())
}
