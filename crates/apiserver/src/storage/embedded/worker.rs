//! The thread that owns the embedded store's file. Serving requests in turn makes them linearizable.

use std::io::ErrorKind;
use std::path::PathBuf;

use bytes::Bytes;
use machinery::encoded::Revision;
use tokio::sync::{mpsc, oneshot, watch};

use super::disk::{Cursor, Disk};
use super::log::Log;
use crate::storage::backend::{BackendError, Commit, Lookup, Scan, Write};

const MAX_BATCH_WRITES: usize = 256;
const MAX_BATCH_BYTES: usize = 4 << 20;

pub type Reply<T> = oneshot::Sender<Result<T, BackendError>>;

pub enum Request {
    Get(Bytes, Option<Revision>, Reply<Lookup>),
    Scan(Scan, Reply<(Revision, Cursor)>),
    Write(Write, Reply<Commit>),
    Stop,
}

pub struct Worker {
    path: PathBuf,
    /// `None` after an I/O error: redb refuses all further work until it is opened again.
    disk: Option<Disk>,
    /// Dropped after `disk`, so its end says that the file is closed.
    log: watch::Sender<Log>,
}

impl Worker {
    pub fn new(path: PathBuf, disk: Disk, log: watch::Sender<Log>) -> Self {
        Worker { path, disk: Some(disk), log }
    }

    pub fn run(mut self, mut requests: mpsc::Receiver<Request>) {
        let mut stopping = false;
        while !stopping && let Some(first) = requests.blocking_recv() {
            let (mut writes, mut replies, mut bytes) = (Vec::new(), Vec::new(), 0);
            let waiting = std::iter::from_fn(|| requests.try_recv().ok());
            // Reads may pass the writes gathered here, as none of those has been acknowledged.
            for request in [first].into_iter().chain(waiting).take(MAX_BATCH_WRITES) {
                match request {
                    Request::Get(key, at, reply) => {
                        let get = |disk: &Disk| Ok(Lookup { revision: disk.revision(), record: disk.get(&key)? });
                        let _ = reply.send(self.read(at, get));
                    }
                    Request::Scan(scan, reply) => {
                        let open = |disk: &Disk| Ok((disk.revision(), disk.cursor(&scan.keys, scan.keys_only)?));
                        let _ = reply.send(self.read(scan.at, open));
                    }
                    Request::Write(write, reply) => {
                        bytes += write.change.value().map_or(0, Bytes::len);
                        writes.push(write);
                        replies.push(reply);
                    }
                    Request::Stop => stopping = true,
                }
                if bytes >= MAX_BATCH_BYTES {
                    break;
                }
            }
            if !writes.is_empty() {
                let outcomes = self.commit(&writes);
                for (reply, outcome) in replies.into_iter().zip(outcomes) {
                    let _ = reply.send(outcome);
                }
            }
        }
    }

    fn disk(&mut self) -> Result<&mut Disk, BackendError> {
        let disk = match self.disk.take() {
            Some(disk) => disk,
            None => Disk::open(&self.path).map_err(unavailable)?,
        };
        // A commit that reported failure may be found whole after recovery. Its events are gone.
        if disk.revision() != self.log.borrow().revision() {
            self.log.send_replace(Log::starting_after(disk.revision()));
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
        let before = self.disk().map(|disk| (disk.revision(), disk.commit(writes)));
        let error = match before {
            Ok((_, Ok((outcomes, events)))) => {
                self.log.send_modify(|log| log.append(events));
                return outcomes.into_iter().map(Ok).collect();
            }
            Ok((revision, Err(error))) => self.recover(revision, error),
            Err(error) => error,
        };
        vec![Err(error); writes.len()]
    }

    /// Opens the file again to learn whether a failed commit left it at the revision `before`.
    fn recover(&mut self, before: Revision, error: redb::Error) -> BackendError {
        tracing::error!(%error, "cannot write to the embedded store");
        self.disk = None;
        if !self.disk().is_ok_and(|disk| disk.revision() == before) {
            return BackendError::UnknownOutcome(error.to_string());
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

pub fn unavailable(error: impl std::fmt::Display) -> BackendError {
    BackendError::Unavailable(format!("the embedded store: {error}"))
}
