//! The members of KubeVela's `vela/` packages that a step may call, and what each stands for.

use super::template::program_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Wait,
    Suspend,
    Break,
    Fail,
    Message,
    Variable,
    Log,
    ConvertString,
    PatchObject,
    Apply,
    ApplyAll,
    Patch,
    Read,
    List,
    Delete,
    LoadComponents,
    LoadComponentsInOrder,
    LoadPolicies,
    RenderComponent,
    ApplyComponent,
    /// Applies the components one after the other, except those that the call names.
    ApplyComponents,
    ApplyComponentsAtOnce,
    Deploy,
    DeployEnvironment,
    ListClusters,
    Placements,
    /// The method is that of the call's parameters, unless it is given here.
    Http(Option<&'static str>),
    /// Posts a message to the chat service whose address is in this parameter.
    Chat(&'static str),
    Email,
    CheckMetrics,
    CollectEndpoints,
    CreateConfig,
    ReadConfig,
    ListConfigs,
    DeleteConfig,
}

/// The package that has every member in its older form, without `$params` and `$returns`.
pub(super) const LEGACY: &str = "op";

const MEMBERS: &[(&str, &str, Operation)] = &[
    ("builtin", "#ConditionalWait", Operation::Wait),
    ("builtin", "#Suspend", Operation::Suspend),
    ("builtin", "#Break", Operation::Break),
    ("builtin", "#Fail", Operation::Fail),
    ("builtin", "#Message", Operation::Message),
    ("builtin", "#DoVar", Operation::Variable),
    ("util", "#Log", Operation::Log),
    ("util", "#ConvertString", Operation::ConvertString),
    ("util", "#PatchK8sObject", Operation::PatchObject),
    ("kube", "#Apply", Operation::Apply),
    ("kube", "#ApplyInParallel", Operation::ApplyAll),
    ("kube", "#Patch", Operation::Patch),
    ("kube", "#Read", Operation::Read),
    ("kube", "#List", Operation::List),
    ("kube", "#Delete", Operation::Delete),
    (LEGACY, "#Load", Operation::LoadComponents),
    (LEGACY, "#LoadInOrder", Operation::LoadComponentsInOrder),
    ("oam", "#LoadComponets", Operation::LoadComponents),
    ("oam", "#LoadComponetsInOrder", Operation::LoadComponentsInOrder),
    ("oam", "#LoadPolicies", Operation::LoadPolicies),
    ("oam", "#RenderComponent", Operation::RenderComponent),
    ("oam", "#ApplyComponent", Operation::ApplyComponent),
    (LEGACY, "#ApplyApplication", Operation::ApplyComponents),
    (LEGACY, "#ApplyRemaining", Operation::ApplyComponents),
    ("oam", "#ApplyApplicationInParallel", Operation::ApplyComponentsAtOnce),
    ("multicluster", "#Deploy", Operation::Deploy),
    (LEGACY, "#ApplyEnvBindApp", Operation::DeployEnvironment),
    ("multicluster", "#ListClusters", Operation::ListClusters),
    ("multicluster", "#GetPlacementsFromTopologyPolicies", Operation::Placements),
    ("http", "#HTTPDo", Operation::Http(None)),
    ("http", "#HTTPGet", Operation::Http(Some("GET"))),
    ("http", "#HTTPPost", Operation::Http(Some("POST"))),
    ("http", "#HTTPPut", Operation::Http(Some("PUT"))),
    ("http", "#HTTPDelete", Operation::Http(Some("DELETE"))),
    (LEGACY, "#DingTalk", Operation::Chat("dingUrl")),
    (LEGACY, "#Lark", Operation::Chat("larkUrl")),
    (LEGACY, "#Slack", Operation::Chat("slackUrl")),
    ("email", "#SendEmail", Operation::Email),
    ("metrics", "#PromCheck", Operation::CheckMetrics),
    ("query", "#CollectServiceEndpoints", Operation::CollectEndpoints),
    ("ql", "#CollectServiceEndpoints", Operation::CollectEndpoints),
    ("config", "#CreateConfig", Operation::CreateConfig),
    ("config", "#ReadConfig", Operation::ReadConfig),
    ("config", "#ListConfig", Operation::ListConfigs),
    ("config", "#DeleteConfig", Operation::DeleteConfig),
];

impl Operation {
    /// Finds the operation of a name such as `kube.#Apply`.
    pub fn named(name: &str) -> Option<Self> {
        let (package, member) = name.split_once('.')?;
        let is_it = |(own, named, _): &&(&str, &str, Operation)| *named == member && [*own, LEGACY].contains(&package);
        MEMBERS.iter().find(is_it).map(|(.., operation)| *operation)
    }
}

/// Returns the calls in a step's template that the controller does not make.
pub fn unsupported_calls(template: &str) -> Vec<String> {
    let Ok(program) = program_of(template) else { return Vec::new() };
    program.calls().iter().filter(|name| Operation::named(name).is_none()).cloned().collect()
}
