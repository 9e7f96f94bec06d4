//! Decides which configurations and Applications a message may name to a writer.

use std::collections::HashMap;
use std::time::Duration;

use apiserver::authorization::{Access, Authorizer, ObjectAccess};
use machinery::user::User;
use oam::GROUP;
use oam::resolve::APPLICATION;
use tokio::time::{Instant, timeout_at};

/// A message must not hold up a write for long, so after this time nothing more counts as readable.
const REVIEWS_TIMEOUT: Duration = Duration::from_secs(3);

/// Asks the cluster what one user may read, for the messages of one write.
pub struct ReadAccess<'a> {
    authorizer: &'a Authorizer,
    user: &'a User,
    /// The deadline is set when the first SubjectAccessReview begins.
    deadline: Option<Instant>,
    /// The answers so far to whether the user may list, by kind and namespace.
    may_list: HashMap<(&'static str, String), bool>,
}

impl<'a> ReadAccess<'a> {
    pub fn new(authorizer: &'a Authorizer, user: &'a User) -> Self {
        ReadAccess { authorizer, user, deadline: None, may_list: HashMap::new() }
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
        if Instant::now() >= deadline {
            return false;
        }
        let answer = timeout_at(deadline, self.authorizer.authorize(self.user, &access)).await;
        matches!(answer, Ok(Ok(())))
    }
}
