//! What a definition defines, and the kinds of definition.

use std::fmt;

/// What a definition defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Workload,
    Trait,
    Scope,
    Policy,
    Step,
    /// A service package. Only the catalog has capabilities of this role.
    Service,
}

/// A kind of definition, in any API version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DefinitionKind {
    /// This kind defines a workload type that only KubeVela's Applications can use.
    ComponentDefinition,
    WorkloadDefinition,
    WorkloadType,
    TraitDefinition,
    Trait,
    ScopeDefinition,
    ApplicationScope,
    PolicyDefinition,
    WorkflowStepDefinition,
    /// This kind is of another API group, and no configuration refers to it, so it is not in [`DefinitionKind::ALL`].
    ServicePackage,
}

impl Role {
    /// Returns the `*Definition` kind of this role. It takes precedence over a v1alpha1 definition of the same name.
    pub fn newer_kind(self) -> DefinitionKind {
        match self {
            Role::Workload => DefinitionKind::WorkloadDefinition,
            Role::Trait => DefinitionKind::TraitDefinition,
            Role::Scope => DefinitionKind::ScopeDefinition,
            Role::Policy => DefinitionKind::PolicyDefinition,
            Role::Step => DefinitionKind::WorkflowStepDefinition,
            Role::Service => DefinitionKind::ServicePackage,
        }
    }

    /// Returns the kind that defines this role in v1alpha1, if there is one.
    pub fn older_kind(self) -> Option<DefinitionKind> {
        match self {
            Role::Workload => Some(DefinitionKind::WorkloadType),
            Role::Trait => Some(DefinitionKind::Trait),
            Role::Scope => Some(DefinitionKind::ApplicationScope),
            Role::Policy | Role::Step | Role::Service => None,
        }
    }
}

impl DefinitionKind {
    pub const ALL: [DefinitionKind; 9] = [
        DefinitionKind::WorkloadDefinition,
        DefinitionKind::WorkloadType,
        DefinitionKind::TraitDefinition,
        DefinitionKind::Trait,
        DefinitionKind::ScopeDefinition,
        DefinitionKind::ApplicationScope,
        DefinitionKind::PolicyDefinition,
        DefinitionKind::WorkflowStepDefinition,
        DefinitionKind::ComponentDefinition,
    ];

    /// Returns the kind that objects call `name`, if it is a kind of definition.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// Returns the `kind` of the objects.
    pub fn name(self) -> &'static str {
        self.name_and_role().0
    }

    pub fn role(self) -> Role {
        self.name_and_role().1
    }

    fn name_and_role(self) -> (&'static str, Role) {
        match self {
            DefinitionKind::ComponentDefinition => ("ComponentDefinition", Role::Workload),
            DefinitionKind::WorkloadDefinition => ("WorkloadDefinition", Role::Workload),
            DefinitionKind::WorkloadType => ("WorkloadType", Role::Workload),
            DefinitionKind::TraitDefinition => ("TraitDefinition", Role::Trait),
            DefinitionKind::Trait => ("Trait", Role::Trait),
            DefinitionKind::ScopeDefinition => ("ScopeDefinition", Role::Scope),
            DefinitionKind::ApplicationScope => ("ApplicationScope", Role::Scope),
            DefinitionKind::PolicyDefinition => ("PolicyDefinition", Role::Policy),
            DefinitionKind::WorkflowStepDefinition => ("WorkflowStepDefinition", Role::Step),
            DefinitionKind::ServicePackage => ("ServicePackage", Role::Service),
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Role::Workload => "workload type",
            Role::Trait => "trait",
            Role::Scope => "scope type",
            Role::Policy => "policy type",
            Role::Step => "step type",
            Role::Service => "service",
        })
    }
}

impl fmt::Display for DefinitionKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
