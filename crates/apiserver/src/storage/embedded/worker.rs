//! The thread that owns the embedded store's file. It runs commands one at a time, which makes them linearizable.

use std::io::ErrorKind;
use std::path::PathBuf;

use bytes::Bytes;
use machinery::encoded::Revision;
use tokio::sync::{mpsc, oneshot, watch};

use super::disk::{Disk, ScanCursor};
use super::error::{EmbeddedError, unavailable};
use super::log::EventLog;
use crate::storage::backend::{BackendError, Commit, Lookup, Scan, Write};

const MAX_BATCH_WRITES: usize = 256;
const MAX_BATCH_BYTES: usize = 4 << 20;

/// The channel for a command's result.
pub type Reply<T> = oneshot::Sender<Result<T, BackendError>>;

/// A call to the backend, as it is sent to the worker.
pub enum Command {
    Get(Bytes, Option<Revision>, Reply<Lookup>),
    Scan(Scan, Reply<(Revision, ScanCursor)>),
    Write(Write, Reply<Commit>),
    Stop,
}

/// The state of the thread that owns the file.
pub struct Worker {
    path: PathBuf,
    /// The open file. This is `None` after an I/O error, because redb refuses all work until the file is reopened.
    disk: Option<Disk>,
    /// This field is dropped after `disk`, so the closing of the channel tells receivers that the file is closed.
    log: watch::Sender<EventLog>,
}

impl Worker {
    /// Returns a worker for `disk`, which is the file at `path`.
    pub fn new(path: PathBuf, disk: Disk, log: watch::Sender<EventLog>) -> Self {
        Worker { path, disk: Some(disk), log }
    }

    /// Runs commands until it is told to stop. Writes that are queued together are committed with one sync.
    pub fn run(mut self, mut commands: mpsc::Receiver<Command>) {
        let mut stopping = false;
        while !stopping && let Some(first) = commands.blocking_recv() {
            let mut writes = Vec::new();
            let mut replies = Vec::new();
            let mut bytes = 0;
            let waiting = std::iter::from_fn(|| commands.try_recv().ok());
            // Reads may overtake the writes that are collected here, because none of those has been acknowledged.
            for command in [first].into_iter().chain(waiting).take(MAX_BATCH_WRITES) {
                match command {
                    Command::Get(key, at, reply) => {
                        let get = |disk: &Disk| Ok(Lookup { revision: disk.revision(), record: disk.get(&key)? });
                        let _ = reply.send(self.read(at, get));
                    }
                    Command::Scan(scan, reply) => {
                        let open = |disk: &Disk| Ok((disk.revision(), disk.cursor(&scan.keys, scan.keys_only)?));
                        let _ = reply.send(self.read(scan.at, open));
                    }
                    Command::Write(write, reply) => {
                        bytes += write.change.value().map_or(0, Bytes::len);
                        writes.push(write);
                        replies.push(reply);
                    }
                    Command::Stop => stopping = true,
                }
                if bytes >= MAX_BATCH_BYTES {
                    break;
                }
            }
            if !writes.is_empty() {
                let results = self.commit(&writes);
                for (reply, result) in replies.into_iter().zip(results) {
                    let _ = reply.send(result);
                }
            }
        }
    }

    fn disk(&mut self) -> Result<&mut Disk, BackendError> {
        let disk = match self.disk.take() {
            Some(disk) => disk,
            None => Disk::open(&self.path).map_err(unavailable)?,
        };
        // A commit that reported failure may turn out to be complete after recovery. The log lacks its events, so it
        // starts anew.
        if disk.revision() != self.log.borrow().revision() {
            self.log.send_replace(EventLog::starting_after(disk.revision()));
        }
        Ok(self.disk.insert(disk))
    }

    fn read<T>(
        &mut self,
        at: Option<Revision>,
        read: impl FnOnce(&Disk) -> Result<T, redb::Error>,
    ) -> Result<T, BackendError> {
        let disk = self.disk()?;
        if at.is_some_and(|at| at != disk.revision()) {
            return Err(BackendError::OutOfHistory);
        }
        read(disk).map_err(unavailable).inspect_err(|_| self.disk = None)
    }

    fn commit(&mut self, writes: &[Write]) -> Vec<Result<Commit, BackendError>> {
        let disk = match self.disk() {
            Ok(disk) => disk,
            Err(error) => return vec![Err(error); writes.len()],
        };
        let before = disk.revision();
        match disk.commit(writes) {
            Ok((results, events)) => {
                self.log.send_modify(|log| log.append(events));
                results.into_iter().map(Ok).collect()
            }
            Err(error) => vec![Err(self.recover(before, error)); writes.len()],
        }
    }

    /// Opens the file again to learn whether a failed commit left it at the revision `before`.
    fn recover(&mut self, before: Revision, error: redb::Error) -> BackendError {
        tracing::error!(%error, "cannot write to the embedded store");
        self.disk = None;
        if !self.disk().is_ok_and(|disk| disk.revision() == before) {
            return BackendError::UnknownOutcome(EmbeddedError::Commit(error).into());
        }
        match &error {
            redb::Error::Io(cause)
                if matches!(
                    cause.kind(),
                    ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
                ) =>
            {
                BackendError::Full
            }
            _ => unavailable(error),
        }
    }
}
