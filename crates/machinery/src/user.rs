//! Who is making a request.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The name of the user of a request that has no credentials.
pub const ANONYMOUS: &str = "system:anonymous";
/// The group whose members may do anything.
pub const MASTERS: &str = "system:masters";
const AUTHENTICATED: &str = "system:authenticated";
const UNAUTHENTICATED: &str = "system:unauthenticated";

/// An authenticated user, which serializes as Kubernetes' UserInfo.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    #[serde(rename = "username")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    pub groups: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<String, Vec<String>>,
}

impl User {
    /// Returns the user of a request that has no credentials.
    pub fn anonymous() -> Self {
        User { name: ANONYMOUS.to_owned(), ..User::default() }.with_implied_group()
    }

    /// Returns the user as the JSON of a UserInfo, or `None` for the server itself, which has no name.
    pub fn record(&self) -> Option<String> {
        if self.name.is_empty() {
            return None;
        }
        serde_json::to_string(self).ok()
    }

    /// Parses what [`Self::record`] returns.
    pub fn from_record(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok().filter(|user: &User| !user.name.is_empty())
    }

    /// Whether the user is a member of `group`.
    pub fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own == group)
    }

    /// Adds `system:authenticated` or `system:unauthenticated` if the user has neither. The aggregator's own users
    /// arrive without them.
    pub fn with_implied_group(mut self) -> Self {
        if !self.is_in(AUTHENTICATED) && !self.is_in(UNAUTHENTICATED) {
            self.groups.push(if self.name == ANONYMOUS { UNAUTHENTICATED } else { AUTHENTICATED }.to_owned());
        }
        self
    }
}
