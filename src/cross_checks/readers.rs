//! Which configurations and Applications a message may name to a writer.

use std::collections::HashMap;
use std::time::Duration;

use apiserver::server::authz::{Access, Authorizer, ObjectAccess};
use machinery::user::User;
use oam::GROUP;
use oam::resolve::APPLICATION;
use tokio::time::{Instant, timeout_at};

/// A message must not hold up a write for long. After this, nothing more counts as readable.
const REVIEWS_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Readers<'a> {
    authorizer: &'a Authorizer,
    user: &'a User,
    /// Set by the first review.
    deadline: Option<Instant>,
    /// By kind and namespace.
    may_list: HashMap<(&'static str, String), bool>,
}

impl<'a> Readers<'a> {
    pub fn new(authorizer: &'a Authorizer, user: &'a User) -> Self {
        Readers { authorizer, user, deadline: None, may_list: HashMap::new() }
    }

    pub async fn may_read(&mut self, kind: &'static str, namespace: &str, name: &str) -> bool {
        self.may_list(kind, namespace).await || self.may("get", kind, namespace, name).await
    }

    pub async fn may_list(&mut self, kind: &'static str, namespace: &str) -> bool {
        let key = (kind, namespace.to_owned());
        if let Some(known) = self.may_list.get(&key) {
            return *known;
        }
        let answer = self.may("list", kind, namespace, "").await;
        self.may_list.insert(key, answer);
        answer
    }

    async fn may(&mut self, verb: &str, kind: &str, namespace: &str, name: &str) -> bool {
        let deadline = *self.deadline.get_or_insert_with(|| Instant::now() + REVIEWS_TIMEOUT);
        let resource = if kind == APPLICATION { "applications" } else { "applicationconfigurations" };
        let access =
            Access::Objects(ObjectAccess { verb, group: GROUP, namespace, resource, name, ..ObjectAccess::default() });
        Instant::now() < deadline
            && matches!(timeout_at(deadline, self.authorizer.authorize(self.user, &access)).await, Ok(Ok(())))
    }
}
