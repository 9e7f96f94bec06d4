//! The content of an ApplicationRevision: an Application with everything that it refers to. A workflow runs from these
//! copies, so a later change to a definition does not reach it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use machinery::budget::Budget;
use machinery::json::{at, items, kind_of, text};
use machinery::kinds::KnownKinds;
use machinery::metadata::{self, annotation, set_field};
use machinery::user::User;
use machinery::writer_record::WriterRecord;
use moka::sync::Cache;
use serde_json::{Value, json};

use super::compression::{self, Damaged};
use super::hashes::RevisionParts;
use super::{AUTO_UPDATE, PUBLISH_VERSION};
use crate::WRITER_ANNOTATION;
use crate::render::{mark, names};
use crate::resolve::{
    self, Capability, Component, DEFINITION_REVISION, FULL_BUDGET, FixedLibrary, Role, Severity, VELA_NAMESPACE,
};
use crate::workflow::{APPLY_COMPONENT, STEP_GROUP, SUSPEND, Workflow};

/// The copy of a definition that came from a DefinitionRevision has that revision's writer here.
const REVISION_WRITER: &str = "oam.dev/revision-writer";
const MAX_SHARED_BYTES: u64 = 32 << 20;
/// The kinds of definition, each with its field in a revision's spec.
pub(super) const KINDS: [(&str, &str); 5] = [
    ("ComponentDefinition", "componentDefinitions"),
    ("WorkloadDefinition", "workloadDefinitions"),
    ("TraitDefinition", "traitDefinitions"),
    ("PolicyDefinition", "policyDefinitions"),
    ("WorkflowStepDefinition", "workflowStepDefinitions"),
];

/// Thousands of revisions have copies of the same few definitions, and share them in memory.
static SHARED: LazyLock<Cache<String, (Arc<Template>, u32)>> = LazyLock::new(|| {
    Cache::builder().max_capacity(MAX_SHARED_BYTES).weigher(|_, (_, bytes): &(_, u32)| *bytes).build()
});

/// The stored objects that a revision is made from.
pub trait Installed {
    /// Returns the namespaces in which definitions are looked for after an object's own.
    fn platform_namespaces(&self) -> &[String];
    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Arc<Value>>;
    /// Returns the names of a definition's DefinitionRevisions.
    fn revisions_of(&self, namespace: &str, definition: &str) -> Vec<String>;
}

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("no {what} {name:?} is installed")]
    Missing { what: &'static str, name: String },
    #[error("the policy {0:?} has a scope, and this controller does not run such policies")]
    ScopedPolicy(String),
    #[error(transparent)]
    Damaged(#[from] Damaged),
    #[error("{0}")]
    Unresolved(String),
}

/// A definition as a revision holds it.
pub struct Template {
    pub copy: Value,
    pub capability: Arc<Capability>,
    digest: String,
}

/// Definitions by their kind, and then by their name or by the type that names a version.
type Definitions = BTreeMap<(&'static str, String), Arc<Template>>;

#[derive(Clone)]
pub struct Snapshot {
    pub application: Value,
    /// The Policy objects that steps name.
    pub policies: BTreeMap<String, Value>,
    pub workflow: Option<Value>,
    definitions: Definitions,
    /// The installed definitions of the types that only steps spell out. They are no part of the stored revision.
    looked_up: Definitions,
}

fn digests(definitions: &Definitions) -> impl Iterator<Item = (&(&'static str, String), &str)> {
    definitions.iter().map(|(key, template)| (key, template.digest.as_str()))
}

/// The components that a step deploys, with their definitions.
pub type Linked = Result<Vec<Component>, SnapshotError>;

/// Returns an object without its status and without what the server adds to its metadata.
fn copy_of(object: &Value) -> Value {
    let fields =
        object.as_object().into_iter().flatten().filter(|(name, _)| !["status", "metadata"].contains(&name.as_str()));
    let mut copy: Value = fields.map(|(name, value)| (name.clone(), value.clone())).collect();
    let kept = ["name", "namespace", "labels", "annotations"].into_iter();
    let mut own: Value = kept.filter_map(|field| Some((field, metadata::get(object, field)?.clone()))).collect();
    if let Some(annotations) = own.get_mut("annotations") {
        set_field(annotations, metadata::LAST_APPLIED, None);
    }
    set_field(&mut copy, "metadata", Some(own));
    copy
}

/// Undoes what others than the writer have done to the labels and annotations, since those reach every object.
pub fn restore_writers_metadata(application: &mut Value) {
    let Some(record) = annotation(application, WRITER_ANNOTATION).and_then(WriterRecord::parse) else { return };
    let writer = record.restore(application);
    mark(application, "annotations", WRITER_ANNOTATION, &writer.record().unwrap_or_default());
}

/// Gives each policy without a name the one that KubeVela gives it, so that a generated step can refer to it.
fn name_policies(application: &mut Value) {
    let policies = application.pointer_mut("/spec/policies").and_then(Value::as_array_mut);
    for (index, policy) in policies.into_iter().flatten().enumerate() {
        if text(policy, "/name").is_empty() {
            let name = format!("{}-auto-gen-{index}", text(policy, "/type"));
            set_field(policy, "name", Some(name.into()));
        }
    }
}

/// Returns a stored revision's spec, whether or not that is compressed.
pub(super) fn unpack_spec(revision: &Value) -> Result<Cow<'_, Value>, Damaged> {
    Ok(compression::unpack(revision)?.map_or(Cow::Borrowed(at(revision, "/spec")), Cow::Owned))
}

/// Returns a revision's spec as it is stored.
pub(super) fn pack_spec(spec: Value) -> Value {
    match compression::pack_if_large(&spec) {
        Some(compression) => json!({"application": {"spec": {"components": []}}, "compression": compression}),
        None => spec,
    }
}

impl Template {
    fn of(kind: &'static str, definition: &Value) -> Option<Arc<Self>> {
        let mut copy = copy_of(definition);
        set_field(&mut copy, "kind", Some(kind.into()));
        set_field(&mut copy, "apiVersion", Some("core.oam.dev/v1beta1".into()));
        let json = copy.to_string();
        let digest = names::hash(&json);
        if let Some((shared, _)) = SHARED.get(&digest) {
            return Some(shared);
        }
        let template =
            Arc::new(Template { capability: Arc::new(Capability::read(&copy)?), copy, digest: digest.clone() });
        SHARED.insert(digest, (template.clone(), u32::try_from(3 * json.len()).unwrap_or(u32::MAX)));
        Some(template)
    }

    pub fn text(&self) -> &str {
        self.capability.template().map_or("", resolve::Template::text)
    }
}

fn kinds_of(role: Role) -> &'static [&'static str] {
    match role {
        Role::Workload => &["ComponentDefinition", "WorkloadDefinition"],
        Role::Trait => &["TraitDefinition"],
        Role::Policy => &["PolicyDefinition"],
        Role::Step | Role::Scope | Role::Service => &["WorkflowStepDefinition"],
    }
}

/// Finds the definition of a type for `user`, which is an Application or a WorkflowRun.
pub fn find_definition(
    installed: &dyn Installed,
    user: &Value,
    role: Role,
    written: &str,
) -> Option<(&'static str, Arc<Template>)> {
    let platform = installed.platform_namespaces().iter().map(String::as_str);
    let (first, later): (Vec<_>, Vec<_>) = platform.partition(|namespace| *namespace == VELA_NAMESPACE);
    let mut namespaces = std::iter::once(metadata::text(user, "namespace")).chain(first).chain(later);
    namespaces.find_map(|namespace| {
        kinds_of(role).iter().find_map(|kind| {
            let template = match written.split_once("@v") {
                None => Template::of(kind, &*installed.get(kind, namespace, written)?),
                Some(version) => Template::of(kind, &find_version(installed, user, kind, namespace, version)?),
            };
            Some((*kind, template?))
        })
    })
}

fn find_version(
    installed: &dyn Installed,
    user: &Value,
    kind: &str,
    namespace: &str,
    (name, version): (&str, &str),
) -> Option<Value> {
    let exact = format!("{name}-v{version}");
    let latest_in_range = || {
        let numbers = |each: &String| -> Option<Vec<u64>> {
            each.strip_prefix(&exact)?.strip_prefix('.')?.split('.').map(|part| part.parse().ok()).collect()
        };
        let all = installed.revisions_of(namespace, name);
        let (_, latest) = all.iter().filter_map(|each| Some((numbers(each)?, each))).max()?;
        installed.get(DEFINITION_REVISION, namespace, latest).filter(|_| annotation(user, AUTO_UPDATE) == Some("true"))
    };
    let revision = installed.get(DEFINITION_REVISION, namespace, &exact).or_else(latest_in_range)?;
    let mut definition = resolve::definition_in(Value::clone(&revision), kind)?;
    metadata::set(&mut definition, "name", Some(name.into()));
    metadata::set(&mut definition, "namespace", Some(namespace.into()));
    // Whoever has written the revision could have put any name into the copy.
    mark(&mut definition, "annotations", REVISION_WRITER, annotation(&revision, WRITER_ANNOTATION).unwrap_or_default());
    Some(definition)
}

fn is_platforms(object: &Value, platform_namespaces: &[String]) -> bool {
    kind_of(object).ends_with("Definition")
        && platform_namespaces.iter().any(|each| each == metadata::text(object, "namespace"))
}

/// Returns everyone who has had a say in these objects, or `None` if one of them is not recorded. The definitions of a
/// platform namespace are the platform's word.
pub fn writers_of<'a>(objects: impl Iterator<Item = &'a Value>, platform_namespaces: &[String]) -> Option<Vec<User>> {
    let mut writers = Vec::new();
    for object in objects.filter(|object| !is_platforms(object, platform_namespaces)) {
        for record in std::iter::once(annotation(object, WRITER_ANNOTATION)?).chain(annotation(object, REVISION_WRITER))
        {
            let writer = User::from_record(record)?;
            if !writers.contains(&writer) {
                writers.push(writer);
            }
        }
    }
    Some(writers)
}

impl Snapshot {
    /// Takes an Application with the Policies and the Workflow that it refers to, but without its definitions.
    pub fn of_inputs(application: &Value, installed: &dyn Installed) -> Result<Self, SnapshotError> {
        let mut copy = copy_of(application);
        restore_writers_metadata(&mut copy);
        name_policies(&mut copy);
        let application = &copy;
        let namespace = metadata::text(application, "namespace");
        let find = |what, name: &str| {
            let found = installed.get(what, namespace, name).map(|object| copy_of(&object));
            found.ok_or_else(|| SnapshotError::Missing { what, name: name.to_owned() })
        };
        let reference = Some(text(application, "/spec/workflow/ref")).filter(|name| !name.is_empty());
        let workflow = reference.map(|name| find("Workflow", name)).transpose()?;
        let mut policies = BTreeMap::new();
        for step in
            Workflow::of_application(application, workflow.as_ref()).all_steps().filter(|step| step.r#type == "deploy")
        {
            let is_own = |name: &&str| items(application, "/spec/policies").iter().any(|own| own["name"] == *name);
            for name in
                items(&step.properties, "/policies").iter().filter_map(Value::as_str).filter(|name| !is_own(name))
            {
                policies.insert(name.to_owned(), find("Policy", name)?);
            }
        }
        Ok(Snapshot { application: copy, policies, workflow, definitions: BTreeMap::new(), looked_up: BTreeMap::new() })
    }

    /// Adds the definition of every type that the Application names.
    pub fn add_definitions(&mut self, installed: &dyn Installed) -> Result<(), SnapshotError> {
        let mut types = self.types();
        // A name without a version has to get the plain key.
        types.sort_by_key(|(_, written)| written.contains('@'));
        for (role, written) in types {
            let Some((kind, template)) = find_definition(installed, &self.application, role, &written) else {
                let what = match role {
                    _ if resolve::is_built_in(role, &written) => continue,
                    Role::Workload => "component type",
                    Role::Trait => "trait",
                    Role::Policy => "policy type",
                    Role::Step | Role::Scope | Role::Service => "workflow step type",
                };
                return Err(SnapshotError::Missing { what, name: written });
            };
            if template.capability.has_scope {
                return Err(SnapshotError::ScopedPolicy(written));
            }
            let plain = self
                .definitions
                .entry((kind, resolve::without_revision(&written).to_owned()))
                .or_insert(template.clone());
            if plain.digest != template.digest {
                self.definitions.insert((kind, written), template);
            }
        }
        Ok(())
    }

    /// Returns the snapshot with the installed definitions of [`Self::types_in_steps`], unless it has just those already.
    pub fn with_types_in_steps(&self, installed: &dyn Installed) -> Option<Self> {
        let mut looked_up = Definitions::new();
        for name in self.types_in_steps() {
            for role in [Role::Workload, Role::Trait] {
                let is_copied = kinds_of(role).iter().any(|kind| self.definitions.contains_key(&(*kind, name.clone())));
                if !is_copied && let Some((kind, found)) = find_definition(installed, &self.application, role, &name) {
                    looked_up.insert((kind, name.clone()), found);
                }
            }
        }
        let has_changed = digests(&looked_up).ne(digests(&self.looked_up));
        has_changed.then(|| Snapshot { looked_up, ..self.clone() })
    }

    /// Returns a digest of the definitions that were looked up outside the platform's namespaces, if there are any. Their
    /// writers can come and go while a revision runs.
    pub fn digest_of_local_types(&self, platform_namespaces: &[String]) -> Option<String> {
        let local = self.looked_up.values().filter(|it| !is_platforms(&it.copy, platform_namespaces));
        let digests = String::from_iter(local.map(|template| template.digest.as_str()));
        (!digests.is_empty()).then(|| names::hash(&digests))
    }

    /// Returns the definitions that [`Self::with_types_in_steps`] has found.
    pub fn looked_up_definitions(&self) -> impl Iterator<Item = &Value> {
        self.looked_up.values().map(|template| &template.copy)
    }

    fn types(&self) -> Vec<(Role, String)> {
        let policies = Vec::from_iter(self.all_policies());
        let patches = policies.iter().flat_map(|policy| {
            let environments =
                items(policy, "/properties/envs").iter().flat_map(|each| items(each, "/patch/components"));
            let is_patching = ["override", "env-binding"].contains(&text(policy, "/type"));
            items(policy, "/properties/components").iter().chain(environments).filter(move |_| is_patching)
        });
        let mut types = Vec::new();
        for component in items(&self.application, "/spec/components").iter().chain(patches) {
            types.push((Role::Workload, text(component, "/type")));
            types.extend(items(component, "/traits").iter().map(|each| (Role::Trait, text(each, "/type"))));
        }
        types.extend(policies.iter().map(|policy| (Role::Policy, text(policy, "/type"))));
        let workflow = self.steps();
        let steps = workflow.all_steps().map(|step| step.r#type.as_str());
        types.extend(
            steps.filter(|name| ![APPLY_COMPONENT, STEP_GROUP, SUSPEND].contains(name)).map(|name| (Role::Step, name)),
        );
        let mut seen = std::collections::HashSet::new();
        types.retain(|entry| !entry.1.is_empty() && seen.insert(*entry));
        types.into_iter().map(|(role, name)| (role, name.to_owned())).collect()
    }

    /// Reads a stored revision, whichever controller has written it.
    pub fn of_revision(revision: &Value) -> Result<Self, SnapshotError> {
        let spec = unpack_spec(revision)?;
        let entries = |field| spec.get(field).and_then(Value::as_object).into_iter().flatten();
        let name_in = |key: &str| key.split_once('/').map_or(key, |(_, name)| name).to_owned();
        let mut definitions = BTreeMap::new();
        for (kind, field) in KINDS {
            definitions.extend(
                entries(field).filter_map(|(name, copy)| Some(((kind, name.clone()), Template::of(kind, copy)?))),
            );
        }
        Ok(Snapshot {
            application: spec.get("application").filter(|it| it.get("spec").is_some()).map(copy_of).ok_or(Damaged)?,
            policies: entries("policies").map(|(key, policy)| (name_in(key), copy_of(policy))).collect(),
            workflow: spec.get("workflow").filter(|workflow| workflow.is_object()).map(copy_of),
            definitions,
            looked_up: BTreeMap::new(),
        })
    }

    /// Returns the spec of the ApplicationRevision.
    pub fn to_spec(&self) -> Value {
        let mut spec = json!({"application": self.application});
        set_field(&mut spec, "workflow", self.workflow.clone());
        let policies = self.keyed_policies().map(|(key, policy)| (key, policy.clone()));
        set_field(&mut spec, "policies", self.policies.first_key_value().map(|_| policies.collect()));
        for (kind, field) in KINDS {
            let copies = self.definitions.iter().filter(|((own, _), _)| *own == kind);
            let copies =
                serde_json::Map::from_iter(copies.map(|((_, name), template)| (name.clone(), template.copy.clone())));
            set_field(&mut spec, field, Some(copies).filter(|copies| !copies.is_empty()).map(Value::from));
        }
        pack_spec(spec)
    }

    /// KubeVela looks a Policy up by NAMESPACE/NAME.
    fn keyed_policies(&self) -> impl Iterator<Item = (String, &Value)> {
        let namespace = metadata::text(&self.application, "namespace");
        self.policies.iter().map(move |(name, policy)| (format!("{namespace}/{name}"), policy))
    }

    pub fn publish_version(&self) -> Option<&str> {
        annotation(&self.application, PUBLISH_VERSION).filter(|version| !version.is_empty())
    }

    /// Whether both have the same spec, Policies and Workflow.
    pub fn has_inputs_of(&self, other: &Snapshot) -> bool {
        let stored = |snapshot: &Snapshot| {
            let policies = snapshot.policies.iter().filter(|(name, _)| snapshot.own_policy(name).is_none());
            let policies = Vec::from_iter(
                policies.map(|(name, policy)| json!([name, policy.get("type"), policy.get("properties")])),
            );
            let workflow =
                snapshot.workflow.as_ref().map(|it| format!("{:?}", Workflow::of_run(&Value::Null, Some(it))));
            (policies, workflow)
        };
        resolve::have_the_same_spec(&self.application, &other.application) && stored(self) == stored(other)
    }

    /// Whether no definition that `self` has taken has another template or other rules in `earlier`.
    pub fn has_definitions_of(&self, earlier: &Snapshot) -> bool {
        let essence = |template: &Template| {
            ["/spec/schematic", "/spec/status"].map(|field| template.copy.pointer(field).cloned())
        };
        self.definitions
            .iter()
            .all(|(key, own)| earlier.definitions.get(key).is_none_or(|other| essence(own) == essence(other)))
    }

    /// Whether both hold just the same, including their labels and their writers.
    pub fn equals(&self, other: &Snapshot) -> bool {
        (&self.application, &self.policies, &self.workflow) == (&other.application, &other.policies, &other.workflow)
            && digests(&self.definitions).eq(digests(&other.definitions))
    }

    /// Returns KubeVela's hash of the revision, which covers only specs.
    pub fn hash(&self) -> String {
        self.hash_with(&Value::Null)
    }

    pub(super) fn hash_with(&self, referred_objects: &Value) -> String {
        let types = self.types().into_iter().filter(|(role, written)| !resolve::is_built_in(*role, written));
        let definitions = types.filter_map(|(role, written)| {
            let copy = &self.definition(role, &written)?.copy;
            let key = if role == Role::Step { &written } else { resolve::without_revision(&written) };
            Some((kind_of(copy), key.to_owned(), copy))
        });
        let parts = RevisionParts {
            application: &self.application,
            definitions: definitions.collect(),
            policies: self.keyed_policies().collect(),
            workflow: self.workflow.as_ref(),
            referred_objects,
        };
        parts.hash()
    }

    /// Returns the copies that name a writer.
    pub fn written_objects(&self) -> impl Iterator<Item = &Value> {
        let stored = self.policies.iter().filter(|(name, _)| self.own_policy(name).is_none()).map(|(_, policy)| policy);
        std::iter::once(&self.application)
            .chain(stored)
            .chain(&self.workflow)
            .chain(self.definitions.values().map(|it| &it.copy))
    }

    pub fn steps(&self) -> Workflow {
        Workflow::of_application(&self.application, self.workflow.as_ref())
    }

    fn own_policy(&self, name: &str) -> Option<&Value> {
        items(&self.application, "/spec/policies").iter().rfind(|policy| policy["name"] == name)
    }

    pub fn policy(&self, name: &str) -> Option<&Value> {
        self.own_policy(name).or_else(|| self.policies.get(name))
    }

    pub fn all_policies(&self) -> impl Iterator<Item = &Value> {
        items(&self.application, "/spec/policies").iter().chain(self.policies.values())
    }

    pub fn definition(&self, role: Role, written: &str) -> Option<&Arc<Template>> {
        let keys = [written, resolve::without_revision(written)].into_iter();
        keys.flat_map(|name| kinds_of(role).iter().map(move |kind| (*kind, name.to_owned())))
            .find_map(|key| self.definitions.get(&key).or_else(|| self.looked_up.get(&key)))
    }

    /// Returns what one step deploys of these components, under these policies.
    pub fn components(&self, components: &[Value], policies: &[Value], step: Value) -> Linked {
        let without_inputs = |component: &Value| {
            let mut component = component.clone();
            set_field(&mut component, "inputs", None);
            component
        };
        let components = Vec::from_iter(components.iter().map(without_inputs));
        let resolved =
            self.resolve(json!({"components": components, "policies": policies, "workflow": {"steps": [step]}}))?;
        let mut components = resolved.placements.into_iter().next().map(|first| first.components).unwrap_or_default();
        for component in &mut components {
            self.link(Role::Workload, &mut component.workload);
            component.traits.iter_mut().for_each(|used| self.link(Role::Trait, used));
        }
        Ok(components)
    }

    /// Returns components as they are written, with their definitions.
    pub fn plain_components(&self, components: &[Value]) -> Linked {
        self.components(components, &[], json!({"type": "deploy"}))
    }

    /// Returns the policies that make objects.
    pub fn rendering_policies(&self) -> Linked {
        let mut policies = self.resolve(json!({"policies": items(&self.application, "/spec/policies")}))?.policies;
        policies.iter_mut().for_each(|policy| self.link(Role::Policy, &mut policy.workload));
        Ok(policies)
    }

    fn resolve(&self, spec: Value) -> Result<resolve::ResolvedApplication, SnapshotError> {
        let application = json!({"kind": resolve::APPLICATION, "metadata": {}, "spec": spec});
        let resolved = resolve::resolve_application(
            &application,
            &FixedLibrary::default(),
            &KnownKinds::default(),
            &mut Budget::new(FULL_BUDGET),
        );
        let (resolved, problems) =
            resolved.map_err(|_| SnapshotError::Unresolved("its policies take too much work".to_owned()))?;
        match problems.iter().find(|problem| problem.severity == Severity::Unrunnable) {
            Some(problem) => Err(SnapshotError::Unresolved(problem.diagnostic.message.clone())),
            None => Ok(resolved),
        }
    }

    fn link(&self, role: Role, used: &mut resolve::TemplateUse) {
        used.definition = self.definition(role, &used.type_name).map(|template| template.capability.clone());
        used.translated = used.definition.as_ref().and_then(|defined| defined.template()?.translation());
    }
}
