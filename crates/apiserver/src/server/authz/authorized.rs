//! The proof that a request was authorized, which every handler needs.
//!
//! The fields of [`Authorized`] are private to this file, so [`Authorizer::authorize_request`] is the only way to get
//! one. Handlers read the user and the URL from it, so it cannot be used for a request that it was not made for.

use std::sync::Arc;

use async_trait::async_trait;
use http::StatusCode;
use machinery::status::ApiError;
use machinery::user::User;

use super::{Access, Authorizer, ObjectAccess};
use crate::registry::Rights;
use crate::rest::request::RequestInfo;

/// A request that its user is allowed to make.
pub(crate) struct Authorized<'a> {
    user: Arc<User>,
    info: &'a RequestInfo,
    authorizer: &'a Authorizer,
}

impl Authorizer {
    /// Authorizes a request. `proxy_has_authorized` says that the front proxy has allowed the same user to make it.
    pub(crate) async fn authorize_request<'a>(
        &'a self,
        user: User,
        info: &'a RequestInfo,
        proxy_has_authorized: bool,
    ) -> Result<Authorized<'a>, ApiError> {
        let access = Access::of(info);
        let is_allowed = proxy_has_authorized && self.allows_any_name(&user, &access).await?;
        if !is_allowed {
            self.authorize(&user, &access).await?;
        }
        Ok(Authorized { user: Arc::new(user), info, authorizer: self })
    }

    /// Whether a request with a name or selectors would also be allowed without them.
    ///
    /// One cached review of that wider question serves a client that works through many objects. It is enough only
    /// behind the front proxy, which has already applied any rule that denies a single name.
    async fn allows_any_name(&self, user: &User, access: &Access<'_>) -> Result<bool, ApiError> {
        let Access::Objects(objects) = access else { return Ok(false) };
        if objects.name.is_empty() && objects.selectors.is_none() {
            return Ok(false);
        }
        let any_name = Access::Objects(ObjectAccess { name: "", selectors: None, ..*objects });
        match self.authorize(user, &any_name).await {
            Ok(()) => Ok(true),
            Err(denial) if denial.code == StatusCode::FORBIDDEN => Ok(false),
            Err(failure) => Err(failure),
        }
    }
}

impl<'a> Authorized<'a> {
    /// Returns the user whom the request acts as, after impersonation.
    pub fn user(&self) -> &Arc<User> {
        &self.user
    }

    pub fn info(&self) -> &'a RequestInfo {
        self.info
    }
}

#[async_trait]
impl Rights for Authorized<'_> {
    async fn require(&self, verb: &str) -> Result<(), ApiError> {
        let mut access = Access::of(self.info);
        if let Access::Objects(objects) = &mut access {
            objects.verb = verb;
        }
        self.authorizer.authorize(&self.user, &access).await
    }
}

#[cfg(test)]
mod tests {
    use machinery::user::MASTERS;

    use super::*;

    #[tokio::test]
    async fn a_denied_user_gets_no_proof_even_behind_the_proxy() {
        let authorizer = Authorizer::new(None);
        let info = RequestInfo::parse(&http::Method::GET, &"/apis/g/v1/things/a".parse().unwrap()).unwrap();
        for proxy_has_authorized in [false, true] {
            let denied = authorizer.authorize_request(User::anonymous(), &info, proxy_has_authorized).await;
            assert_eq!(denied.err().unwrap().code, StatusCode::FORBIDDEN);

            let master = User { name: "admin".into(), groups: vec![MASTERS.into()], ..User::default() };
            let allowed = authorizer.authorize_request(master, &info, proxy_has_authorized).await;
            assert_eq!(allowed.unwrap().user().name, "admin");
        }
    }
}
