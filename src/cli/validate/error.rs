//! What keeps `validate` and `render` from giving a result. A fault in the input is a result, and not one of these.

use std::io;
use std::path::PathBuf;

use apiserver::offline::BadDeclaration;
use machinery::decode::SyntaxError;
use machinery::schema::SchemaError;

use crate::{installed, manifests};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Resources(#[from] &'static SchemaError),
    #[error(transparent)]
    Declaration(#[from] BadDeclaration),
    #[error(transparent)]
    BuiltIns(#[from] SyntaxError),
    #[error(transparent)]
    Files(#[from] manifests::Error),
    /// An object that was kept as JSON cannot be decoded again.
    #[error(transparent)]
    KeptObject(#[from] serde_json::Error),
    #[error("the input holds no ApplicationConfiguration, no Application and no ServiceInstance")]
    NothingToRender,
    #[error("--kubeconfig and --context are only for --save-platform; `plan` checks manifests against a cluster")]
    NeedsNoCluster,
    #[error(transparent)]
    Process(#[from] io::Error),
    #[error(transparent)]
    Connect(#[from] cluster::ConnectError),
    #[error(transparent)]
    Cluster(#[from] installed::Error),
    #[error("cannot save to {}: {error}", folder.display())]
    Save { folder: PathBuf, error: io::Error },
    #[error("cannot write the result: {0}")]
    WriteResult(io::Error),
    #[error(transparent)]
    WriteDiagnostics(io::Error),
}
