//! How this program names itself to the cluster and to its clients.

/// The program's name. It is also the field manager of the server's own writes, so stored `managedFields` hold it.
pub const NAME: &str = "oam-apiserver";
/// The program's version, which every crate of the workspace shares.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
