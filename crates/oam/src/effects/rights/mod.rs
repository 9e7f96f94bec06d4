//! The Secrets, service accounts and claims that a write newly gives to pods. `docs/security.md` has the rules.
//!
//! A configuration's pods can gain an access by a write of the configuration, of a component, of a revision or of a
//! definition, and by a delete after which a name refers to another object. Each of these is checked here, so the order
//! of writes does not matter.

mod declared;
mod dependency;
mod metered;
mod pod_access;
pub mod pod_fields;
mod run_time;
mod templated;

use std::collections::{BTreeMap, BTreeSet};

use machinery::budget::{Budget, Exhausted};
use machinery::field::Place;
use machinery::json::items;
use machinery::kinds::Kinds;
use machinery::metadata;
use machinery::user::User;
use serde_json::Value;

use self::dependency::Dependency;
use self::metered::MeteredLibrary;
use self::pod_access::AccessSource;
pub use self::pod_fields::Asset;
use super::{Change, hides_another_component, in_storage_version, listed};
use crate::history;
use crate::resolve::{Instance, Library, ResolvedConfiguration};

/// One asset that a pod gets, and its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub asset: Asset,
    pub name: Name,
}

/// The name of an asset.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    /// The name is written in a stored object.
    Known(String),
    /// The name is known only at run time, and may be any. The text changes whenever the name may.
    AtRunTime(String),
}

impl Access {
    fn named(asset: Asset, name: String) -> Self {
        Access { asset, name: Name::Known(name) }
    }
}

type Accesses = BTreeMap<Access, Place>;

/// An access that the writer must have the right to give.
#[derive(Debug)]
pub struct Need {
    pub access: Access,
    /// The namespace of the pods.
    pub namespace: String,
    /// Where the asset is named: in `configuration` if that is set, and otherwise in the object that is written.
    pub origin: Place,
    /// The stored configuration whose values lead to the access, together with this write.
    pub configuration: Option<String>,
    /// The last writer of `configuration`. Their right to give this access has not been checked yet.
    pub configured_by: Option<User>,
}

/// All the accesses that one write needs a right to.
#[derive(Debug, Default)]
pub struct Needs {
    pub list: Vec<Need>,
    /// Whether this write and a simultaneous one could together name something that neither does alone.
    pub can_race: bool,
}

/// Returns the needs of a create or update of a configuration. `resolved` is what `new` resolves to.
pub fn of_configuration(
    (old, new): (Option<&Value>, &Value),
    resolved: &ResolvedConfiguration,
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<Needs, Exhausted> {
    let new = in_storage_version(new);
    let old = old.map(in_storage_version);
    let old = old.as_deref();
    let mut after = pod_access::find(&new, resolved, library, kinds, budget)?;
    if !after.is_empty()
        && let Some(old) = old
    {
        let before = pod_access::resolve_and_find(old, library, kinds, budget)?;
        // A guess can change without any check, when a pinned revision is deleted. So an earlier guess covers only an
        // access that is still a guess.
        after.retain(|key, now| pod_access::matching(&before, key).all(|earlier| earlier.is_guess && !now.is_guess));
        let own_claims = own_claims(old);
        after.retain(|key, _| !own_claims.contains(&key.access));
    }
    let namespace = metadata::text(&new, "namespace");
    let list =
        after.into_iter().map(|(key, access_source)| Need::in_subject(key.access, namespace, access_source.origin));
    // A component that hides another of the same name may be deleted by a concurrent request.
    let mut components = resolved.instances.iter().filter_map(|instance| instance.component.as_deref());
    let has_templates = resolved.instances.iter().any(Instance::has_templates);
    let can_race = has_templates
        || gives_new_values(old, &new)
        || components.any(|component| hides_another_component(component, library));
    Ok(Needs { list: list.collect(), can_race })
}

/// Returns the needs of a write or delete of a component, a revision or a definition. Other kinds need nothing.
pub fn of_dependency(
    change: Change<'_>,
    library: &dyn Library,
    kinds: &dyn Kinds,
    budget: &mut Budget,
) -> Result<Needs, Exhausted> {
    let subject = Dependency::read(change, library, kinds, budget)?;
    let mut needs = Needs { list: Vec::new(), can_race: subject.can_race };
    let mut added = subject.accesses.clone();
    added.retain(|access, _| !subject.earlier.contains_key(access));
    let affects_all_users = subject.redirects_values || !added.is_empty();
    if !affects_all_users && !change.is_of_component() && !subject.affects_templates {
        return Ok(needs);
    }

    let changed = change.applied_to(library);
    // A definition that replaces a deleted one is checked when it is written.
    let counts_guesses = change.new.is_some() || change.is_of_component();
    let metered = MeteredLibrary::new(library, budget);
    for user in dependency::users(change, &metered, kinds) {
        metered.charge(budget)?;
        // A template can make a name of anything that it sees.
        let has_templates = templated::may_have_templates(&user, &changed, budget)?;
        needs.can_race |= has_templates;
        let reads_changed_values = change.is_of_component() && run_time::has_inputs(&user);
        if !affects_all_users && !has_templates && !reads_changed_values {
            continue;
        }
        let namespace = metadata::text(&user, "namespace");
        let own_claims = own_claims(&user);
        if namespace == change.namespace() {
            added.retain(|access, _| !own_claims.contains(access));
        }
        let mut after = pod_access::resolve_and_find(&user, &changed, kinds, budget)?;
        after.retain(|key, now| !own_claims.contains(&key.access) && (counts_guesses || !now.is_guess));
        if after.is_empty() {
            continue;
        }
        let before = pod_access::resolve_and_find(&user, library, kinds, budget)?;
        after.retain(|key, _| pod_access::matching(&before, key).next().is_none());
        for (pod_access::AccessKey { access, .. }, access_source) in after {
            needs.list.push(match subject.accesses.get(&access) {
                Some(origin) => Need::in_subject(access, namespace, origin.clone()),
                None => Need::in_user(access, &user, access_source),
            });
        }
    }
    metered.charge(budget)?;
    // The object's own accesses count even without a user. Otherwise the rights of whoever uses the object later would
    // cover for its writer.
    let of_subject = added.into_iter().map(|(access, origin)| Need::in_subject(access, change.namespace(), origin));
    needs.list.splice(..0, of_subject);
    Ok(needs)
}

impl Need {
    fn in_subject(access: Access, namespace: &str, origin: Place) -> Self {
        Need { access, namespace: namespace.to_owned(), origin, configuration: None, configured_by: None }
    }

    fn in_user(access: Access, user: &Value, access_source: AccessSource) -> Self {
        let writer = history::recorded_writer(user).and_then(Value::as_str).and_then(User::from_record);
        Need {
            configuration: Some(metadata::text(user, "name").to_owned()),
            configured_by: writer.filter(|_| access_source.is_configured),
            ..Need::in_subject(access, metadata::text(user, "namespace"), access_source.origin)
        }
    }
}

/// Returns the claims that the controller has created for the configuration. A claim that is only rendered does not
/// count, since someone else's claim may have the name already.
fn own_claims(configuration: &Value) -> BTreeSet<Access> {
    let claims =
        listed::owned(configuration).filter(|each| each.api_version == "v1" && each.kind == "PersistentVolumeClaim");
    claims.map(|claim| Access::named(Asset::VolumeClaim, claim.name)).collect()
}

/// Whether some component gets values that it did not get before.
fn gives_new_values(old: Option<&Value>, new: &Value) -> bool {
    fn values(configuration: &Value) -> Vec<[Option<&Value>; 4]> {
        let instances = items(configuration, "/spec/components").iter();
        let with_values = instances.filter(|instance| instance.get("parameterValues").is_some());
        with_values
            .map(|instance| {
                ["componentName", "name", "revisionName", "parameterValues"].map(|field| instance.get(field))
            })
            .collect()
    }
    let given = values(new);
    let is_unchanged =
        |old: &Value| values(old) == given && old.pointer("/spec/variables") == new.pointer("/spec/variables");
    !given.is_empty() && !old.is_some_and(is_unchanged)
}
