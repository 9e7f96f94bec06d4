//! Why credentials were refused.

/// The reason for a 401. It goes only to the log, and never holds a token.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the front proxy named no user")]
    ProxyNamedNoUser,
    #[error("{0:?} is not an allowed name for the front proxy")]
    ProxyNameNotAllowed(String),
    #[error("the certificate has no common name")]
    NoCommonName,
    #[error("the certificate of {name:?} is not trusted: {source}")]
    Untrusted { name: String, source: rustls::Error },
    #[error("the certificate of {0:?} is not trusted: there is no client CA")]
    NoClientCa(String),
    #[error("this server accepts only client certificates")]
    TokensNotAccepted,
    #[error("the cluster does not accept the bearer token")]
    TokenRejected,
    /// Only the status code is kept, because an admission webhook's message could quote the review and its token.
    #[error("the TokenReview got a {0}")]
    ReviewStatus(u16),
    #[error("the TokenReview failed: {0}")]
    ReviewFailed(std::sync::Arc<cluster::ReviewError>),
}
