//! The embedded backend: one redb file, for one process. It keeps no past revisions.

mod create;
mod disk;
mod error;
mod log;
mod worker;

use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, stream};
use machinery::encoded::Revision;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use self::disk::Disk;
pub use self::error::EmbeddedError;
use self::error::unavailable;
use self::log::EventLog;
use self::worker::{Command, Reply, Worker};
use super::backend::{Backend, BackendError, Batches, Commit, Event, Lookup, Scan, ScanResult, Write};
use super::{Cause, FileError, OpenError};

/// The name of the store's file in the data directory.
pub const FILE_NAME: &str = "objects.redb";
/// The largest value that can be stored. It is etcd's default limit, so that any embedded store can move to etcd.
pub const MAX_VALUE_BYTES: usize = 3 << 19;
const MAX_QUEUED_COMMANDS: usize = 1024;
const CALL_TIMEOUT: Duration = Duration::from_secs(5);

/// The embedded backend. It passes each call to the thread that owns the file.
pub struct Embedded {
    commands: mpsc::Sender<Command>,
    log: watch::Receiver<EventLog>,
}

impl Embedded {
    /// Opens or creates the store in `data_dir`. The file is closed when `stop` is cancelled.
    pub fn open(data_dir: &Path, stop: &CancellationToken) -> Result<Self, OpenError> {
        let path = data_dir.join(FILE_NAME);
        create::create_if_absent(data_dir).map_err(|error| open_error(data_dir, data_dir, error))?;
        let disk = Disk::open(&path).map_err(|error| open_error(data_dir, &path, error))?;
        let (log_writer, log) = watch::channel(EventLog::starting_after(disk.revision()));
        let (commands, received) = mpsc::channel(MAX_QUEUED_COMMANDS);
        let worker = Worker::new(path, disk, log_writer);
        let thread = std::thread::Builder::new().name("embedded-store".to_owned());
        thread.spawn(move || worker.run(received)).map_err(|error| OpenError::file(data_dir, error))?;

        let stop = stop.clone();
        let stopper = commands.clone();
        tokio::spawn(async move {
            stop.cancelled().await;
            let _ = stopper.send(Command::Stop).await;
        });
        Ok(Embedded { commands, log })
    }

    /// Sends a command to the worker and waits for the reply. `unanswered` makes the error for a command that was
    /// queued and got no reply.
    async fn send<T>(
        &self,
        command: impl FnOnce(Reply<T>) -> Command,
        unanswered: fn(Cause) -> BackendError,
    ) -> Result<T, BackendError> {
        let deadline = Instant::now() + CALL_TIMEOUT;
        let slot = timeout_at(deadline, self.commands.reserve()).await.map_err(|_| unavailable(EmbeddedError::Busy))?;
        let (reply, answer) = oneshot::channel();
        slot.map_err(|_| unavailable(EmbeddedError::Stopped))?.send(command(reply));
        match timeout_at(deadline, answer).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(_)) | Err(_) => Err(unanswered(EmbeddedError::Unanswered.into())),
        }
    }
}

fn open_error(data_dir: &Path, path: &Path, error: redb::Error) -> OpenError {
    let is_damaged = match &error {
        redb::Error::DatabaseAlreadyOpen => return OpenError::Locked { path: data_dir.to_owned() },
        redb::Error::Io(error) => matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof),
        other => matches!(other, redb::Error::Corrupted(_)),
    };
    OpenError::file(path, if is_damaged { FileError::Damaged(error.into()) } else { FileError::Database(error.into()) })
}

#[async_trait]
impl Backend for Embedded {
    async fn get(&self, key: Bytes, at: Option<Revision>) -> Result<Lookup, BackendError> {
        self.send(|reply| Command::Get(key, at, reply), BackendError::Unavailable).await
    }

    async fn scan(&self, scan: Scan) -> Result<ScanResult, BackendError> {
        let (revision, cursor) = self.send(|reply| Command::Scan(scan, reply), BackendError::Unavailable).await?;
        let pages = stream::try_unfold(cursor, |mut cursor| async move {
            let reading = tokio::task::spawn_blocking(move || (cursor.next_page(), cursor));
            let (page, cursor) = reading.await.map_err(unavailable)?;
            let page = page.map_err(unavailable)?;
            Ok((!page.is_empty()).then_some((page, cursor)))
        });
        Ok(ScanResult { revision, pages: pages.boxed() })
    }

    async fn write(&self, write: Write) -> Result<Commit, BackendError> {
        if write.change.value().is_some_and(|value| value.len() > MAX_VALUE_BYTES) {
            return Err(BackendError::TooLarge);
        }
        self.send(|reply| Command::Write(write, reply), BackendError::UnknownOutcome).await
    }

    async fn watch(&self, keys: Range<Bytes>, after: Revision) -> Result<Batches<Event>, BackendError> {
        let batches = stream::try_unfold((self.log.clone(), keys, after), |(mut log, keys, after)| async move {
            let (events, revision) = {
                let held = log
                    .wait_for(|log| log.revision() != after)
                    .await
                    .map_err(|_| unavailable(EmbeddedError::Stopped))?;
                (held.after(after)?.filter(|event| keys.contains(event.key())).cloned().collect(), held.revision())
            };
            Ok(Some((events, (log, keys, revision))))
        });
        Ok(batches.boxed())
    }

    /// Waits for the worker to close the file. An unclosed file loses nothing, but the next start has to read all of
    /// it.
    async fn closed(&self) {
        let _ = timeout(CALL_TIMEOUT, self.log.clone().wait_for(|_| false)).await;
    }
}
