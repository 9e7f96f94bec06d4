//! Why a package is not installed or removed.

use std::io;
use std::time::Duration;

use cluster::json_client::RequestError;
use http::Method;
use packages::Version;
use packages::versions::MoveError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Nothing has been changed.
    #[error("{}", Vec::from_iter(.0.iter().map(ToString::to_string)).join("; "))]
    Refused(Vec<Refusal>),
    #[error("{method} {path}: {error}")]
    Request { method: Method, path: String, error: RequestError },
    #[error("{what} after {timeout:?}; run the same command again to continue")]
    TimedOut { what: String, timeout: Duration },
    #[error("{0} has more objects than can be checked")]
    TooManyObjects(String),
    #[error("the archive of {0} does not have the digest that its ServicePackage gives")]
    WrongDigest(String),
    #[error("the package cannot be read: {0}")]
    BadPackage(String),
    #[error("the record in the ClusterRole {name} cannot be read: {error}")]
    BadRecord { name: String, error: serde_json::Error },
    #[error("another run has changed the record in the ClusterRole {0}; run the command again when it has ended")]
    RecordChanged(String),
    #[error("cannot make a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot use the terminal: {0}")]
    Terminal(#[from] io::Error),
}

impl Error {
    /// Returns the HTTP status code, if the cluster has refused a request.
    pub(super) fn code(&self) -> Option<u16> {
        if let Error::Request { error, .. } = self { error.code() } else { None }
    }

    /// Fails unless the list is empty.
    pub(super) fn refuse_for(refusals: Vec<Refusal>) -> Result<(), Error> {
        if refusals.is_empty() { Ok(()) } else { Err(Error::Refused(refusals)) }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Error::Refused(vec![refusal])
    }
}

/// A reason not to begin, which the administrator can act on.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{package} is not published in {namespace}")]
    NotPublished { package: String, namespace: String },
    #[error("{0} is not installed")]
    NotInstalled(String),
    #[error("a package of this name was installed from {earlier}; pass -n {earlier}, or --take-over to replace it")]
    OtherSource { earlier: String },
    #[error("a package of this name and another type is installed; uninstall that first")]
    OtherType,
    #[error("the package needs Kubernetes {needed} or later, and the cluster has {found}")]
    OldKubernetes { needed: String, found: String },
    #[error("the package requires the kind {kind} in {api_version}, which the cluster does not serve")]
    MissingKind { api_version: String, kind: String },
    #[error(
        "the package requires the package {0}; install that first, or pass --ignore-requirements if it was installed \
         in another way"
    )]
    MissingPackage(String),
    #[error("the package requires {name} {versions}, and {installed} is installed")]
    WrongVersion { name: String, versions: String, installed: Version },
    #[error(transparent)]
    Move(#[from] MoveError),
    #[error("the operator cannot watch {asked}; {advice}")]
    Mode { asked: &'static str, advice: String },
    #[error("the namespace {0}, which the operator is to watch, does not exist")]
    MissingNamespace(String),
    #[error(
        "the namespace {0} exists already, and whoever can run pods there would gain the operator's rights; pass \
         --operator-namespace with this name or another"
    )]
    SharedNamespace(String),
    #[error("{object} exists already and {}; pass --take-over to overwrite it", installer(.owner))]
    Foreign { object: String, owner: Option<String> },
    #[error("{0} is being deleted; wait until it is gone")]
    Deleting(String),
    #[error("{object} cannot be installed, because the cluster does not serve its kind in {api_version}")]
    Unserved { object: String, api_version: String },
    #[error("the cluster refuses {object}: {error}")]
    ByCluster { object: String, error: RequestError },
    #[error(
        "the CRD {crd} would lose the version {version}, in which objects may be stored; migrate them, and remove the \
         version from its status.storedVersions"
    )]
    DropsStoredVersion { crd: String, version: String },
    #[error(
        "the webhook {webhook} intercepts {what}, so it could block the cluster; pass --allow-broad-webhooks to \
         install it all the same"
    )]
    BroadWebhook { webhook: String, what: &'static str },
    #[error(
        "the {0} can block requests in the whole cluster, above all while the instance's pods do not answer; pass \
         --allow-broad-webhooks to install it all the same"
    )]
    CanBlock(String),
    #[error("the ClusterRole {0} has a name that is reserved for the records of installations")]
    ReservedName(String),
    #[error("the package has {0} among its manifests, and an operator may intercept requests only by install.webhooks")]
    AdmissionManifest(String),
    #[error("objects of {crd} still exist ({examples}); delete them first, while the operator can clean up after them")]
    InUse { crd: String, examples: String },
}

fn installer(owner: &Option<String>) -> String {
    owner.as_ref().map_or("was not installed by this package".to_owned(), |owner| format!("belongs to {owner}"))
}
