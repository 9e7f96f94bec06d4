//! What keeps `validate` and `render` from giving a result. A fault in the input is a result, and not one of these.

use std::io;

use apiserver::offline::BadDeclaration;
use machinery::decode::SyntaxError;
use machinery::schema::SchemaError;

use crate::manifests;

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
    #[error("the input holds no ApplicationConfiguration and no Application")]
    NothingToRender,
    #[error("cannot write the result: {0}")]
    WriteResult(io::Error),
    #[error(transparent)]
    WriteDiagnostics(io::Error),
}
