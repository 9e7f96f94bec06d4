//! How far the cache has got, and whether what the backend says next agrees with that.

use bytes::Bytes;
use machinery::encoded::Revision;

use super::Step;
use crate::storage::MarkerPrecondition;
use crate::storage::backend::Record;

/// The state of the key that every write puts. The default stands for an absent key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marker {
    revision: Revision,
    /// Counts writes, so a gap in it is a lost event.
    version: u64,
    value: Bytes,
}

impl Marker {
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn premise(&self) -> MarkerPrecondition {
        MarkerPrecondition { revision: self.revision, marker_value: self.value.clone() }
    }
}

impl From<&Record> for Marker {
    fn from(record: &Record) -> Self {
        Marker { revision: record.revision, version: record.version, value: Bytes::copy_from_slice(&record.value) }
    }
}

/// A linearizable read of the marker.
#[derive(Clone, Debug)]
pub struct Probe {
    pub marker: Marker,
    pub revision: Revision,
}

/// A reason to stop trusting the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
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
    GuardEdited,
    #[error("objects were deleted from the backend by hand")]
    DeletedByHand,
    #[error("the cache differs from the backend")]
    Differs,
    #[error("the store is not the one that was expected")]
    Requested,
}

#[derive(Default)]
pub struct Position {
    /// What readers are told. Probes can take it past `watched`.
    revision: Revision,
    /// The last revision that was loaded or that the watch delivered.
    watched: Revision,
    marker: Marker,
    /// The newest probe whose marker the watch has yet to deliver.
    awaited: Option<Probe>,
}

impl Position {
    pub fn new(revision: Revision, marker: Marker) -> Self {
        Position { revision, watched: revision, marker, awaited: None }
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }

    pub fn marker(&self) -> &Marker {
        &self.marker
    }

    pub fn is_behind(&self) -> bool {
        self.awaited.is_some()
    }

    pub fn is_past_watch(&self) -> bool {
        self.revision > self.watched
    }

    /// `before` is this position's revision when the probe began.
    pub fn observe(&mut self, before: Revision, probe: Probe) -> Result<(), Doubt> {
        // Probes are made one at a time, so each must find at least what the last did.
        let undone = self.awaited.as_ref().is_some_and(|earlier| probe.marker.revision < earlier.marker.revision);
        if probe.revision < before || undone {
            return Err(Doubt::WentBackwards);
        }
        if probe.marker.revision > self.revision {
            self.awaited = Some(probe);
        } else if probe.marker == self.marker {
            self.revision = self.revision.max(probe.revision);
        } else if self.marker.revision <= probe.revision {
            // Only a write after the probe could explain a different marker.
            return Err(Doubt::Diverged);
        }
        Ok(())
    }

    /// Moves on to `step` and returns true, or returns false if it is a repeat.
    pub fn admit(&mut self, step: &Step) -> Result<bool, Doubt> {
        if step.revision <= self.watched {
            return Ok(false);
        }
        // A DELETED event would make the garbage collector delete all that these objects own.
        if step.deleted_by_hand().next().is_some() {
            return Err(Doubt::DeletedByHand);
        }
        if step.edits_guard {
            return Err(Doubt::GuardEdited);
        }
        if step.revision <= self.revision && (step.marker.is_some() || !step.updates.is_empty()) {
            return Err(Doubt::LateEdit);
        }
        // A marker never changes alone. If it seems to, etcd compacted away the delete beside it.
        if let Some(marker) = &step.marker
            && (marker.version != self.marker.version + 1 || !step.changes_other_keys)
        {
            return Err(Doubt::LostEvent);
        }
        let reached = self.awaited.take_if(|probe| probe.marker.revision <= step.revision);
        if reached.as_ref().is_some_and(|probe| Some(&probe.marker) != step.marker.as_ref()) {
            return Err(Doubt::LostEvent);
        }
        if let Some(marker) = &step.marker {
            self.marker = marker.clone();
        }
        self.watched = step.revision;
        self.revision = self.revision.max(reached.map_or(step.revision, |probe| probe.revision));
        Ok(true)
    }
}
