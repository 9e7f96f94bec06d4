//! A write, as admission sees it.

use machinery::schema::Schema;
use machinery::status::Qualified;
use machinery::user::User;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
    Delete,
}

/// The versions of the resource being written.
pub trait Versions: Sync {
    fn names(&self) -> Vec<&'static str>;

    /// Converts an object to another version, without losing any field.
    fn convert(&self, object: Value, version: &str) -> Value;

    /// Returns `None` for a version that the resource does not have.
    fn schema(&self, version: &str) -> Option<&Schema>;

    /// Prunes and defaults an object, in its own version.
    fn normalize(&self, object: &mut Value);
}

pub struct Attributes<'a> {
    pub operation: Operation,
    pub resource: Qualified<'a>,
    pub version: &'a str,
    pub kind: &'a str,
    /// The subresource is empty or `status`.
    pub subresource: &'a str,
    pub namespace: &'a str,
    /// The name is empty while it has yet to be generated.
    pub name: &'a str,
    pub user: &'a User,
    pub dry_run: bool,
    /// Makes the `CreateOptions`, `UpdateOptions` or `DeleteOptions`.
    pub options: &'a (dyn Fn() -> Value + Sync),
    /// The stored object, in the request's version.
    pub old: Option<&'a Value>,
    pub versions: &'a dyn Versions,
}
