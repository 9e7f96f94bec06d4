//! The sets in which Helm, Flux, Argo CD and kubectl send objects.
//!
//! These tools write one object at a time, in an order of their own. An object may therefore disagree with a stored
//! member of its set only because that member's new version has not been written yet.

use machinery::field::{Place, Reason};
use machinery::hint::{hint, nearest};
use machinery::metadata;
use serde_json::Value;

use super::{Resolver, Severity, Target};

/// The metadata by which one tool marks the members of a set.
struct Mark {
    /// What the tool calls a set.
    noun: &'static str,
    field: &'static str,
    name_key: &'static str,
    namespace_key: Option<&'static str>,
}

const MARKS: [Mark; 6] = [
    Mark {
        noun: "Helm release",
        field: "annotations",
        name_key: "meta.helm.sh/release-name",
        namespace_key: Some("meta.helm.sh/release-namespace"),
    },
    Mark {
        noun: "Flux Kustomization",
        field: "labels",
        name_key: "kustomize.toolkit.fluxcd.io/name",
        namespace_key: Some("kustomize.toolkit.fluxcd.io/namespace"),
    },
    Mark {
        noun: "Flux HelmRelease",
        field: "labels",
        name_key: "helm.toolkit.fluxcd.io/name",
        namespace_key: Some("helm.toolkit.fluxcd.io/namespace"),
    },
    Mark {
        noun: "Argo CD application",
        field: "annotations",
        name_key: "argocd.argoproj.io/tracking-id",
        namespace_key: None,
    },
    Mark { noun: "Argo CD application", field: "labels", name_key: "argocd.argoproj.io/instance", namespace_key: None },
    Mark { noun: "ApplySet", field: "labels", name_key: "applyset.kubernetes.io/part-of", namespace_key: None },
];

/// One Helm release, Flux Kustomization or the like.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Set {
    noun: &'static str,
    namespace: String,
    name: String,
}

/// The sets that one object is marked as a member of.
#[derive(Clone, Debug, Default)]
pub struct Sets(Vec<Set>);

impl Mark {
    fn read(&self, object: &Value) -> Option<Set> {
        let text = |key: &str| metadata::get(object, self.field)?.get(key)?.as_str();
        // Argo CD's tracking id names the object itself after the first colon.
        let name = text(self.name_key)?.split(':').next().filter(|name| !name.is_empty())?;
        let namespace = self.namespace_key.and_then(text).unwrap_or_default();
        Some(Set { noun: self.noun, namespace: namespace.to_owned(), name: name.to_owned() })
    }
}

impl Sets {
    pub fn of(object: &Value) -> Self {
        Sets(MARKS.iter().filter_map(|mark| mark.read(object)).collect())
    }

    pub fn all(&self) -> &[Set] {
        &self.0
    }

    /// Whether both objects are members of one set.
    pub fn overlaps(&self, other: &Sets) -> bool {
        self.0.iter().any(|set| other.0.contains(set))
    }

    /// Returns what the object's tool calls its set, or `None` if the object is in no set.
    pub fn noun(&self) -> Option<&'static str> {
        self.0.first().map(|set| set.noun)
    }
}

impl Resolver<'_> {
    /// Whether the target's definition is in a set with the object that is resolved.
    pub(super) fn is_defined_in_set(&self, target: &Target) -> bool {
        target.capability.as_ref().is_some_and(|capability| capability.sets.overlaps(&self.sets))
    }

    /// Runs `check`. With `is_mendable`, the problems that it finds count as ones that a later member may mend.
    pub(super) fn mendable_if<T>(&mut self, is_mendable: bool, check: impl FnOnce(&mut Self) -> T) -> T {
        let earlier = self.problems.len();
        let result = check(self);
        self.problems.mark_mendable(earlier, |_| is_mendable);
        result
    }

    /// Reports a capability that is not installed. A later member of a set may install it, unless its name nearly spells
    /// one of the `installed` names.
    pub(super) fn report_unknown_capability(
        &mut self,
        severity: Severity,
        place: &Place,
        message: impl std::fmt::Display,
        given: &str,
        installed: impl FnOnce(&Self) -> Vec<String>,
    ) {
        let is_in_set = self.sets.noun().is_some();
        let mut is_mendable = false;
        let advice = self.search_names(given, installed, |known| {
            is_mendable = is_in_set && nearest(given, known).is_none();
            Some(hint(given, known).to_string())
        });
        let message = format_args!("{message}{}", advice.unwrap_or_default());
        self.mendable_if(is_mendable, |resolver| resolver.problems.add(severity, Reason::NotFound, place, message));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn annotated(annotations: Value) -> Sets {
        Sets::of(&json!({"metadata": {"annotations": annotations}}))
    }

    #[test]
    fn releases_of_one_name_in_two_namespaces_are_two_sets() {
        let release = |namespace| {
            annotated(json!({"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": namespace}))
        };
        assert!(release("a").overlaps(&release("a")));
        assert!(!release("a").overlaps(&release("b")));
        assert!(!Sets::default().overlaps(&Sets::default()));
    }

    #[test]
    fn a_tracking_id_counts_by_its_application() {
        let tracked = |id| annotated(json!({"argocd.argoproj.io/tracking-id": id}));
        let component = tracked("shop:core.oam.dev/Component:team/web");
        assert!(component.overlaps(&tracked("shop:core.oam.dev/ApplicationConfiguration:team/shop")));
        assert!(!component.overlaps(&tracked("blog:core.oam.dev/Component:team/web")));
    }
}
