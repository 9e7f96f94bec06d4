//! `Impersonate-*` headers on direct calls. The aggregator consumes those of proxied ones.

use http::HeaderMap;
use machinery::names;
use machinery::status::ApiError;
use machinery::user::User;

use super::access::ObjectAccess;
use super::{Access, Authorizer};
use crate::server::authn::{extra_from_headers, header_values};

const AUTHENTICATION: &str = "authentication.k8s.io";

impl Authorizer {
    /// Returns the user that the headers name, if any. Fails unless `caller` may impersonate its name, UID, groups
    /// and extras.
    pub(crate) async fn impersonate(&self, caller: &User, headers: &HeaderMap) -> Result<Option<User>, ApiError> {
        if !headers.keys().any(|name| name.as_str().starts_with("impersonate-")) {
            return Ok(None);
        }
        let mut user = User {
            name: header_values(headers, "impersonate-user").next().unwrap_or_default(),
            uid: header_values(headers, "impersonate-uid").next().unwrap_or_default(),
            groups: header_values(headers, "impersonate-group").collect(),
            extra: extra_from_headers(headers, &["impersonate-extra-"]),
        };
        if user.name.is_empty() {
            return Err(ApiError::bad_request("impersonation needs an Impersonate-User header"));
        }

        let part = |group, resource, name| ObjectAccess {
            verb: "impersonate",
            group,
            resource,
            name,
            ..ObjectAccess::default()
        };
        let account = service_account(&user.name);
        let mut parts = vec![match account {
            Some((namespace, name)) => ObjectAccess { namespace, ..part("", "serviceaccounts", name) },
            None => part("", "users", &user.name),
        }];
        parts.extend(user.groups.iter().map(|group| part("", "groups", group)));
        parts.extend((!user.uid.is_empty()).then(|| part(AUTHENTICATION, "uids", &user.uid)));
        for (key, values) in &user.extra {
            parts.extend(
                values
                    .iter()
                    .map(|value| ObjectAccess { subresource: key, ..part(AUTHENTICATION, "userextras", value) }),
            );
        }
        for part in parts {
            self.authorize(caller, &Access::Objects(part)).await?;
        }

        if let Some((namespace, _)) = account.filter(|_| user.groups.is_empty()) {
            user.groups = vec!["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")];
        }
        Ok(Some(user.with_implied_group()))
    }
}

fn service_account(user: &str) -> Option<(&str, &str)> {
    let (namespace, name) = user.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    (names::dns_label(namespace).is_none() && names::dns_subdomain(name).is_none()).then_some((namespace, name))
}
