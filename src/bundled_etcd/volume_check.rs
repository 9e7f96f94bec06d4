//! Keeps a member that has lost its volume from founding a second, empty cluster.
//!
//! etcd has such a check, but it looks for the member's ID, which is a hash of the member's first peer URL. In a
//! cluster that was upgraded to TLS, an empty member computes another ID than it had. So this check goes by name.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use futures::future::join_all;

use super::peer_client::{Credentials, PeerError, PeerUrl};

pub struct Settings {
    /// The name of the member that is about to start.
    pub name: String,
    pub data_dir: PathBuf,
    /// Every URL at which a member may listen for peers.
    pub peer_urls: Vec<PeerUrl>,
    pub credentials: Credentials,
}

#[derive(Debug, thiserror::Error)]
pub enum VolumeError {
    #[error("cannot read {}: {source}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error(
        "{name} has lost its data: its volume is empty, but {peer} knows it as a member that has already started. \
         Attach its volume again, or see \"Replacing a member\" in docs/etcd.md"
    )]
    DataLost { name: String, peer: String },
    #[error("the volume is empty, and a running peer does not say whether this member has started before: {0}")]
    Undecided(PeerError),
}

/// Succeeds if the member has data, or if no running peer knows that it ever had any.
pub async fn run(settings: Settings) -> Result<(), VolumeError> {
    let Settings { name, data_dir, peer_urls, credentials } = settings;
    if has_data(&data_dir).map_err(|source| VolumeError::Unreadable { path: data_dir, source })? {
        return Ok(());
    }
    let answers = join_all(peer_urls.iter().map(|url| url.members(&credentials))).await;
    let mut undecided = None;
    for (url, answer) in peer_urls.iter().zip(answers) {
        match answer {
            // A member publishes its client URLs when it first starts. One that was added as a replacement has none.
            Ok(members) if members.iter().any(|member| member.name == name && member.has_started()) => {
                return Err(VolumeError::DataLost { name, peer: url.to_string() });
            }
            Ok(_) => {}
            // In a new installation no peer listens yet, so waiting for one would never end.
            Err(PeerError::Unreachable { .. }) => {}
            Err(error) => undecided = Some(error),
        }
    }
    match undecided {
        Some(error) => Err(VolumeError::Undecided(error)),
        None => Ok(()),
    }
}

/// Whether the directory has a write-ahead log. Without one, etcd starts as a new member, whatever else the directory
/// holds.
fn has_data(data_dir: &Path) -> io::Result<bool> {
    let entries = match data_dir.join("member/wal").read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        entries => entries?,
    };
    for entry in entries {
        if entry?.path().extension().is_some_and(|extension| extension == "wal") {
            return Ok(true);
        }
    }
    Ok(false)
}
