//! The kinds that the controller works with, as a type.

use crate::resolve::{CONFIGURATION, HEALTH_SCOPE, SCHEMATIC};

/// A kind of core.oam.dev in its storage version. The kinds that only KubeVela acts on are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OamKind {
    ApplicationConfiguration,
    ApplicationRelease,
    ApplicationScope,
    Component,
    ComponentRevision,
    ComponentSchematic,
    ContainerizedWorkload,
    HealthScope,
    ManualScalerTrait,
    ScopeDefinition,
    Trait,
    TraitDefinition,
    WorkloadDefinition,
    WorkloadType,
}

impl OamKind {
    pub const ALL: [OamKind; 14] = [
        OamKind::ApplicationConfiguration,
        OamKind::ApplicationRelease,
        OamKind::ApplicationScope,
        OamKind::Component,
        OamKind::ComponentRevision,
        OamKind::ComponentSchematic,
        OamKind::ContainerizedWorkload,
        OamKind::HealthScope,
        OamKind::ManualScalerTrait,
        OamKind::ScopeDefinition,
        OamKind::Trait,
        OamKind::TraitDefinition,
        OamKind::WorkloadDefinition,
        OamKind::WorkloadType,
    ];

    /// The kinds of components. If two components share a name, the first kind wins.
    pub const COMPONENTS: [OamKind; 2] = [OamKind::Component, OamKind::ComponentSchematic];

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        self.names().0
    }

    pub fn plural(self) -> &'static str {
        self.names().1
    }

    pub fn api_version(self) -> &'static str {
        match self {
            OamKind::ApplicationScope | OamKind::ComponentSchematic | OamKind::Trait | OamKind::WorkloadType => {
                "core.oam.dev/v1alpha1"
            }
            _ => "core.oam.dev/v1alpha2",
        }
    }

    /// Whether the objects of this kind define workload types, traits or scopes.
    pub fn is_definition(self) -> bool {
        matches!(
            self,
            OamKind::ApplicationScope
                | OamKind::ScopeDefinition
                | OamKind::Trait
                | OamKind::TraitDefinition
                | OamKind::WorkloadDefinition
                | OamKind::WorkloadType
        )
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            OamKind::ApplicationConfiguration => (CONFIGURATION, "applicationconfigurations"),
            OamKind::ApplicationRelease => (super::history::RELEASE, "applicationreleases"),
            OamKind::ApplicationScope => ("ApplicationScope", "applicationscopes"),
            OamKind::Component => ("Component", "components"),
            OamKind::ComponentRevision => (super::history::REVISION, "componentrevisions"),
            OamKind::ComponentSchematic => (SCHEMATIC, "componentschematics"),
            OamKind::ContainerizedWorkload => ("ContainerizedWorkload", "containerizedworkloads"),
            OamKind::HealthScope => (HEALTH_SCOPE, "healthscopes"),
            OamKind::ManualScalerTrait => ("ManualScalerTrait", "manualscalertraits"),
            OamKind::ScopeDefinition => ("ScopeDefinition", "scopedefinitions"),
            OamKind::Trait => ("Trait", "traits"),
            OamKind::TraitDefinition => ("TraitDefinition", "traitdefinitions"),
            OamKind::WorkloadDefinition => ("WorkloadDefinition", "workloaddefinitions"),
            OamKind::WorkloadType => ("WorkloadType", "workloadtypes"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resolve::{COMPONENT_KINDS, DefinitionKind};

    #[test]
    fn the_kinds_are_those_that_are_declared() {
        let resources = crate::resources().unwrap().iter().filter(|resource| !crate::is_kubevela_resource(resource));
        let mut declared: Vec<_> =
            resources.map(|each| (each.kind, each.plural, each.api_version(each.storage_version))).collect();
        declared.sort();
        assert_eq!(declared, OamKind::ALL.map(|kind| (kind.name(), kind.plural(), kind.api_version().to_owned())));
        assert_eq!(OamKind::COMPONENTS.map(OamKind::name), COMPONENT_KINDS);
        for kind in OamKind::ALL {
            assert_eq!(kind.is_definition(), DefinitionKind::from_name(kind.name()).is_some(), "{kind:?}");
        }
    }
}
