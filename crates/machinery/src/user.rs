//! Who is making a request.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub const ANONYMOUS: &str = "system:anonymous";
pub const MASTERS: &str = "system:masters";
const AUTHENTICATED: &str = "system:authenticated";
const UNAUTHENTICATED: &str = "system:unauthenticated";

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
    pub fn anonymous() -> Self {
        User { name: ANONYMOUS.to_owned(), ..User::default() }.with_implied_group()
    }

    /// The user as Kubernetes writes a UserInfo, or `None` for the server itself, which has no name.
    pub fn record(&self) -> Option<String> {
        serde_json::to_string(self).ok().filter(|_| !self.name.is_empty())
    }

    pub fn from_record(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok().filter(|user: &User| !user.name.is_empty())
    }

    pub fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|held| held == group)
    }

    /// Adds the group that every user has. The aggregator's own users arrive without it.
    pub fn with_implied_group(mut self) -> Self {
        if !self.is_in(AUTHENTICATED) && !self.is_in(UNAUTHENTICATED) {
            self.groups.push(if self.name == ANONYMOUS { UNAUTHENTICATED } else { AUTHENTICATED }.to_owned());
        }
        self
    }
}
