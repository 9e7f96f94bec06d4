//! Tracks the cache's revision, and checks that each event and marker read from the backend is consistent with it.

use bytes::Bytes;
use machinery::encoded::Revision;

use super::RevisionChanges;
use crate::storage::MarkerPrecondition;
use crate::storage::backend::Record;

/// The state of the marker key, which every write puts. The default value means that the key is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marker {
    revision: Revision,
    /// The version counts writes, so a gap in it means that an event was lost.
    version: u64,
    value: Bytes,
}

impl Marker {
    /// The marker key's version.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The precondition that the marker key is still in this state.
    pub fn precondition(&self) -> MarkerPrecondition {
        MarkerPrecondition { revision: self.revision, marker_value: self.value.clone() }
    }
}

impl From<&Record> for Marker {
    fn from(record: &Record) -> Self {
        Marker { revision: record.revision, version: record.version, value: Bytes::copy_from_slice(&record.value) }
    }
}

/// The result of a linearizable read of the marker key.
#[derive(Clone, Debug)]
pub struct MarkerRead {
    pub marker: Marker,
    /// The backend's revision at the time of the read.
    pub revision: Revision,
}

/// Why the cache can no longer be trusted and has to be loaded again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidationReason {
    #[error("the backend's revision went backwards")]
    WentBackwards,
    #[error("the backend's history is not the one that was cached")]
    Diverged,
    #[error("the backend no longer has the revision to resume from")]
    HistoryGone,
    #[error("the backend's watch lost an event")]
    LostEvent,
    #[error("an edit made without the marker arrived after its revision had been served")]
    LateEdit,
    #[error("the format, the marker or the identity was edited")]
    ControlKeyEdited,
    #[error("objects were deleted from the backend by hand")]
    DeletedByHand,
    #[error("the cache differs from the backend")]
    Inconsistent,
    #[error("the store is not the one that was expected")]
    Requested,
}

/// How far the cache has followed the backend.
#[derive(Default)]
pub struct Position {
    /// The revision that clients are told. Marker reads can advance it past `watched`.
    revision: Revision,
    /// The last revision that was loaded or that the watch delivered.
    watched: Revision,
    marker: Marker,
    /// The newest read that found a marker which the watch has not delivered yet.
    pending_read: Option<MarkerRead>,
}

impl Position {
    /// The position of a cache that was just loaded.
    pub fn new(revision: Revision, marker: Marker) -> Self {
        Position { revision, watched: revision, marker, pending_read: None }
    }

    /// The revision that the cache is current through.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The last marker that was loaded or that the watch delivered.
    pub fn marker(&self) -> &Marker {
        &self.marker
    }

    /// Whether a marker read has found a write that the watch has not delivered yet.
    pub fn is_behind(&self) -> bool {
        self.pending_read.is_some()
    }

    /// Whether marker reads have advanced the revision past the last one that the watch delivered.
    pub fn is_past_watch(&self) -> bool {
        self.revision > self.watched
    }

    /// Records a marker read. `before` is this position's revision when the read began.
    pub fn observe(&mut self, before: Revision, read: MarkerRead) -> Result<(), InvalidationReason> {
        // Marker reads never overlap, so each read must find a marker at least as new as the last read did.
        let undone = self.pending_read.as_ref().is_some_and(|earlier| read.marker.revision < earlier.marker.revision);
        if read.revision < before || undone {
            return Err(InvalidationReason::WentBackwards);
        }
        if read.marker.revision > self.revision {
            self.pending_read = Some(read);
        } else if read.marker == self.marker {
            self.revision = self.revision.max(read.revision);
        } else if self.marker.revision <= read.revision {
            // Only a write after the read could explain a different marker, and the cache has seen none.
            return Err(InvalidationReason::Diverged);
        }
        Ok(())
    }

    /// Advances to the revision of `changes` and returns true, or returns false if the watch has repeated it.
    pub fn advance(&mut self, changes: &RevisionChanges) -> Result<bool, InvalidationReason> {
        if changes.revision <= self.watched {
            return Ok(false);
        }
        // A DELETED event would make the garbage collector delete all that these objects own.
        if changes.deleted_by_hand().next().is_some() {
            return Err(InvalidationReason::DeletedByHand);
        }
        if changes.edits_control_key {
            return Err(InvalidationReason::ControlKeyEdited);
        }
        if changes.revision <= self.revision && (changes.marker.is_some() || !changes.updates.is_empty()) {
            return Err(InvalidationReason::LateEdit);
        }
        // A marker never changes alone. If it seems to, etcd has compacted away the delete of the same revision.
        if let Some(marker) = &changes.marker
            && (marker.version != self.marker.version + 1 || !changes.has_other_keys)
        {
            return Err(InvalidationReason::LostEvent);
        }
        let reached = self.pending_read.take_if(|read| read.marker.revision <= changes.revision);
        if reached.as_ref().is_some_and(|read| Some(&read.marker) != changes.marker.as_ref()) {
            return Err(InvalidationReason::LostEvent);
        }
        if let Some(marker) = &changes.marker {
            self.marker = marker.clone();
        }
        self.watched = changes.revision;
        self.revision = self.revision.max(reached.map_or(changes.revision, |read| read.revision));
        Ok(true)
    }
}
