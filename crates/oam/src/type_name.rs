//! The `GROUP/VERSION.KIND` names of v1alpha1's workload, trait and scope types.

use machinery::names;

use super::{GROUP, V1ALPHA1, check};

/// The kinds of the workload types that v1alpha1 itself defines.
pub const CORE_WORKLOAD_KINDS: [&str; 6] =
    ["Server", "SingletonServer", "Worker", "SingletonWorker", "Task", "SingletonTask"];

/// A parsed type name. Its aliases are normalized, so that two spellings of one type are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeName<'a> {
    pub group: &'a str,
    pub version: &'a str,
    pub kind: &'a str,
}

impl<'a> TypeName<'a> {
    /// Parses `GROUP/VERSION.KIND`. Returns `None` if a part is missing or invalid.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (group, rest) = text.split_once('/')?;
        let (version, kind) = rest.split_once('.')?;
        if names::dns_subdomain(group).or(names::dns_label(version)).or(check::kind(kind)).is_some() {
            return None;
        }
        Some(match (group, version, kind) {
            (GROUP, "v1" | V1ALPHA1, "NetworkScope") => TypeName { group, version: V1ALPHA1, kind: "Network" },
            (GROUP, "v1" | V1ALPHA1, "HealthScope") => TypeName { group, version: V1ALPHA1, kind: "Health" },
            (GROUP, "v1", _) => TypeName { group, version: V1ALPHA1, kind },
            _ => TypeName { group, version, kind },
        })
    }

    /// Returns the kind, if this is one of the types that v1alpha1 itself defines or reserves.
    pub fn core_kind(&self) -> Option<&'a str> {
        (self.group == GROUP && self.version == V1ALPHA1).then_some(self.kind)
    }
}

/// Returns why `text` is not a type name, or `None` if it is one.
pub fn rule(text: &str) -> Option<&'static str> {
    TypeName::parse(text).is_none().then_some("must be GROUP/VERSION.KIND, such as 'core.oam.dev/v1alpha1.Server'")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_core_types_have_dialects() {
        let same = |a, b| TypeName::parse(a).unwrap() == TypeName::parse(b).unwrap();
        assert!(same("core.oam.dev/v1.Server", "core.oam.dev/v1alpha1.Server"));
        assert!(same("core.oam.dev/v1.NetworkScope", "core.oam.dev/v1alpha1.Network"));
        assert!(same("core.oam.dev/v1alpha1.HealthScope", "core.oam.dev/v1alpha1.Health"));
        assert!(!same("example.com/v1.ECS_VPC", "example.com/v1alpha1.ECS_VPC"));
    }

    #[test]
    fn each_part_is_needed_once() {
        for text in ["Server", "v1.Server", "a/v1", "a/v1/Server", "a/v1.b.C", "/v1.A", "a/.A", "a/v1.", "A/v1.A"] {
            assert_eq!(TypeName::parse(text), None, "{text}");
        }
    }
}
