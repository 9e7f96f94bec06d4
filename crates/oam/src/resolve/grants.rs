//! The kinds that the platform grants, of which whoever may write a configuration may have objects.

use machinery::kinds::ServedKind;

use super::capability::{Capability, Type, stem};
use super::library::Library;
use super::role::Role;

/// Whether a workload type or a trait in a platform namespace is defined for exactly this kind.
pub fn is_granted(served: &ServedKind, library: &dyn Library) -> bool {
    let kind = Type::of_kind(&served.api_version, &served.kind);
    let resource = resource_of(&served.plural, served.group());
    let is_for_kind = |defined: &Capability| {
        defined.resource.as_ref() == Some(&resource)
            || defined.type_name.as_ref().is_some_and(|own| own.overlaps(&kind))
    };
    let stems = [&served.kind, &served.plural].map(|word| stem(word, served.group()));
    library.platform_namespaces().iter().any(|namespace| {
        let definitions = library.definitions(namespace);
        let roles = [Role::Workload, Role::Trait].into_iter();
        let mut candidates = roles.flat_map(|role| stems.iter().map(move |stem| (role, stem)));
        candidates.any(|(role, stem)| definitions.with_stem(role, stem).iter().any(|defined| is_for_kind(defined)))
    })
}

/// Returns the name that a `definitionRef` gives to a kind, such as `deployments.apps` or `services`.
pub fn resource_of(plural: &str, group: &str) -> String {
    format!("{plural}.{group}").trim_end_matches('.').to_owned()
}

/// Returns the sentence that tells how to grant a resource.
pub fn how_to_grant(resource: &str) -> String {
    format!("to grant it, add a WorkloadDefinition with definitionRef.name {resource:?} to a platform namespace")
}
