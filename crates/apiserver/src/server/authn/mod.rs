//! Authentication: front-proxy headers, then a client certificate, then a bearer token.

mod front_proxy;
mod peer;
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

use token::Tokens;
use trust::{Authority, Trust};

pub struct Identity {
    pub user: User,
    /// Whether the front proxy named the user, and so has authorized the request already.
    pub is_proxied: bool,
}

pub struct Authenticator {
    trust: Arc<ArcSwap<Trust>>,
    /// `None` without a cluster to review them.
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

    /// `None` if the request brings no credentials. Bad ones are a 401, never anonymous.
    pub async fn authenticate(&self, peer: &Peer, headers: &HeaderMap) -> Result<Option<Identity>, ApiError> {
        let mut refusal = None;
        if let Some(standing) = peer.standing(&self.trust.load()) {
            let proxied = standing.front_proxy.as_ref().and_then(|names| names.user(headers));
            let is_proxied = proxied.is_some();
            match proxied.map_or_else(|| standing.user.clone(), Ok) {
                Ok(user) => return Ok(Some(Identity { user: user.with_implied_group(), is_proxied })),
                Err(why) => refusal = Some(why),
            }
        }
        if let Some(token) = bearer_token(headers) {
            let reviewed = match &self.tokens {
                Some(tokens) => Box::pin(tokens.review(token)).await,
                None => Err("this server accepts only client certificates".to_owned()),
            };
            match reviewed {
                Ok(user) => return Ok(Some(Identity { user: user.with_implied_group(), is_proxied: false })),
                Err(why) => refusal = Some(why),
            }
        }
        let Some(why) = refusal else { return Ok(None) };
        tracing::warn!(peer = %peer.address, why, "credentials refused");
        Err(ApiError::unauthorized())
    }

    /// Who a request without credentials is. A cluster decides by RBAC what that user may see.
    pub fn anonymous(&self) -> Result<User, ApiError> {
        if self.tokens.is_some() { Ok(User::anonymous()) } else { Err(ApiError::unauthorized()) }
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.as_bytes().split_at_checked("bearer ".len())?;
    Some(token.trim_ascii()).filter(|token| scheme.eq_ignore_ascii_case(b"bearer ") && !token.is_empty())
}
