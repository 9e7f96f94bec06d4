//! Why the kinds of an API version cannot be looked up.

use std::time::Duration;

use http::StatusCode;

use super::split_api_version;

/// Each message is a clause for a warning. None names an address, since whoever writes an object may read it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("there is no cluster to ask")]
    NoCluster,
    /// An offline command has no file with the schemas of this API version.
    #[error("{}", advice_for(.api_version))]
    NotGiven { api_version: String },
    #[error("the cluster could not be reached")]
    Unreachable,
    #[error("the cluster did not answer within {}s", .0.as_secs())]
    Timeout(Duration),
    #[error("the cluster answered {0}")]
    Refused(StatusCode),
    #[error("the cluster's OpenAPI could not be read")]
    Unreadable,
    #[error("the cluster's OpenAPI is over {} MiB", .max_bytes >> 20)]
    TooLarge { max_bytes: usize },
    #[error("the cluster lists its schemas at a URL outside /openapi/v3")]
    ForeignUrl,
    #[error("it takes too many requests to the cluster to find out")]
    TooManyRequests,
    #[error("one request may look up only {limit} new API versions")]
    TooManyVersions { limit: usize },
    #[error("the server is stopping")]
    Stopping,
}

fn advice_for(api_version: &str) -> String {
    let group = split_api_version(api_version).0;
    let root = if group.is_empty() { "api" } else { "apis" };
    // A CRD's group must have a dot.
    let crd = if group.contains('.') { "its CRD or " } else { "" };
    format!("give --definitions {crd}the output of `kubectl get --raw /openapi/v3/{root}/{api_version}`")
}
