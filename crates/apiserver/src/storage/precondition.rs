//! The condition that lets a write depend on everything that a snapshot held.

use bytes::Bytes;
use machinery::encoded::Revision;

/// A condition for a commit: the marker key, which every write updates, must still have the value that it had in a
/// [`Snapshot`](super::Snapshot). If the value has changed, nothing is written and the commit returns
/// `Commit::Outdated`.
#[derive(Clone, Debug)]
pub struct MarkerPrecondition {
    /// The revision of the last write before the snapshot.
    pub(super) revision: Revision,
    /// The marker's random value. The commit compares this, because a revision can occur again after a restore.
    pub(super) marker_value: Bytes,
}
