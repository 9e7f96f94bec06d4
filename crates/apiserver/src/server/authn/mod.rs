//! Authentication: front-proxy headers, then a client certificate, then a bearer token.

mod front_proxy;
mod peer;
mod refusal;
mod token;
mod trust;

use std::sync::Arc;

use arc_swap::ArcSwap;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use machinery::status::ApiError;
use machinery::user::User;
use tokio_util::sync::CancellationToken;

pub use front_proxy::{extra_from_headers, header_values};
pub use peer::Peer;
pub use trust::TrustError;

use refusal::Refusal;
use token::Tokens;
use trust::{Authority, Trust};

pub struct Authenticated {
    pub user: User,
    /// Whether the front proxy named the user, and so has authorized the request already.
    pub is_proxied: bool,
}

pub struct Authenticator {
    trust: Arc<ArcSwap<Trust>>,
    /// The token reviewer is `None` if there is no cluster.
    tokens: Option<Tokens>,
}

impl Authenticator {
    /// Trusts what the cluster trusts, and follows its changes.
    pub async fn delegated(client: kube::Client, stop: CancellationToken) -> Result<Self, TrustError> {
        Ok(Authenticator { trust: trust::follow(client.clone(), stop).await?, tokens: Some(Tokens::new(client)) })
    }

    /// Trusts only client certificates from one CA.
    pub fn certificates_only(ca_pem: &str) -> Result<Self, TrustError> {
        let trust = Trust { clients: Some(Authority::from_pem(ca_pem)?), front_proxy: None };
        Ok(Authenticator { trust: Arc::new(ArcSwap::from_pointee(trust)), tokens: None })
    }

    /// Returns `None` if the request has no credentials. Bad credentials get a 401, and never count as anonymous.
    pub async fn authenticate(&self, peer: &Peer, headers: &HeaderMap) -> Result<Option<Authenticated>, ApiError> {
        let mut refusal = None;
        if let Some(verdict) = peer.verdict(&self.trust.load()) {
            let proxied = verdict.front_proxy.as_ref().and_then(|names| names.user(headers));
            let is_proxied = proxied.is_some();
            match proxied.map_or_else(|| verdict.user.clone(), Ok) {
                Ok(user) => return Ok(Some(Authenticated { user: user.with_implied_group(), is_proxied })),
                Err(why) => refusal = Some(why),
            }
        }
        if let Some(token) = bearer_token(headers) {
            let reviewed = match &self.tokens {
                Some(tokens) => Box::pin(tokens.review(token)).await,
                None => Err(Refusal::TokensNotAccepted),
            };
            match reviewed {
                Ok(user) => return Ok(Some(Authenticated { user: user.with_implied_group(), is_proxied: false })),
                Err(why) => refusal = Some(why),
            }
        }
        let Some(why) = refusal else { return Ok(None) };
        tracing::warn!(peer = %peer.address, %why, "credentials refused");
        Err(ApiError::unauthorized())
    }

    /// Returns the anonymous user, whose rights the cluster's RBAC decides. A standalone server answers 401 instead.
    pub fn anonymous(&self) -> Result<User, ApiError> {
        if self.tokens.is_some() { Ok(User::anonymous()) } else { Err(ApiError::unauthorized()) }
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.as_bytes().split_at_checked("bearer ".len())?;
    Some(token.trim_ascii()).filter(|token| scheme.eq_ignore_ascii_case(b"bearer ") && !token.is_empty())
}
