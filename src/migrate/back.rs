//! Migrates the objects from the server back to CRDs.
//!
//! kube-apiserver gives each object a new UID, so owner references to the objects are kept in an annotation during the
//! switch.

use cluster::json_client::METADATA_LIST;
use machinery::metadata;
use machinery::resource::Resource;
use oam::GROUP;
use serde_json::Value;

use super::api::{JSON, collection_path};
use super::crd::{self, Compatibility, Crd};
use super::deployment::Deployment;
use super::objects::{Objects, Pair, describe};
use super::record::{self, Direction, Record};
use super::routes::{self, Priority};
use super::{Migration, Result, Unmet, freeze, refuse, require, store_record, text};

pub async fn run(migration: &Migration, record: Option<Record>) -> Result<()> {
    let Migration { cluster, settings, .. } = migration;
    let mut record = match record {
        Some(_) if settings.dry_run => {
            println!("the way back is under way already");
            return Ok(());
        }
        Some(record) => record,
        None => {
            let Some(record) = survey(migration).await? else { return Ok(()) };
            record.create(cluster).await?;
            record
        }
    };
    if record.last_revision.is_none() {
        copy(migration, &mut record).await?;
    }
    if !has_switched(migration).await? {
        require(freeze::is_on(cluster).await?, || Unmet::FreezeLifted)?;
        // Stopping the server ends its watches. Removing the access versions then restarts kube-apiserver's watch
        // history at a revision past any that a client holds, so that every client has to list again.
        record.server.stop(cluster).await?;
        if !record::advance_cluster_revision(cluster, record.last_revision.unwrap_or_default()).await? {
            println!("warning: the server's revisions are far ahead of the cluster's, so a watch may miss changes");
            println!("warning: restart every client that watches {GROUP}, and kube-controller-manager");
        }
        migration.remove_access_versions(&record.plurals).await?;
        migration.let_discovery_go_stale().await?;
    }
    eprintln!("switching the APIServices");
    migration.route_to_crds().await?;
    migration.reattach(&record.plurals).await?;
    migration.unfreeze().await?;
    store_record::forget_store(cluster).await?;
    Record::remove(cluster).await?;
    eprintln!("the objects are in CRDs, and the server is scaled to zero");
    Ok(())
}

pub async fn abort(migration: &Migration, record: &Record) -> Result<()> {
    let cluster = &migration.cluster;
    require(!has_switched(migration).await?, || Unmet::BackSwitchBegun)?;
    // A run after an abort that was cut short must copy and detach again.
    Record { last_revision: None, ..record.clone() }.save(cluster).await?;
    record.server.start(cluster).await?;
    migration.set_priorities(Priority::AboveCrds).await?;
    migration.end_old_watches(&record.plurals).await?;
    migration.reattach(&record.plurals).await?;
    migration.remove_crds(&record.plurals).await?;
    migration.set_priorities(Priority::Usual).await?;
    migration.unfreeze().await?;
    Record::remove(cluster).await
}

async fn has_switched(migration: &Migration) -> Result<bool> {
    let versions = migration.versions();
    Ok(routes::count_aggregated(&migration.cluster, &versions).await? < versions.len())
}

fn definitions(migration: &Migration) -> Vec<Value> {
    let versions = migration.versions();
    let own = migration.resources().map(|resource| {
        let mut definition = apiserver::offline::custom_resource_definition(resource, GROUP);
        if let Some(Value::Array(all)) = definition.pointer_mut("/spec/versions") {
            all.retain(|version| versions.contains(&text(version, "/name")));
        }
        definition
    });
    let given = migration.settings.crds.iter().filter(|definition| !is_of_other_group(definition)).cloned();
    if migration.settings.crds.is_empty() { own.collect() } else { given.collect() }
}

/// A chart's folder of CRDs may have such a one. No migration has removed it.
fn is_of_other_group(definition: &Value) -> bool {
    text(definition, "/kind") == "CustomResourceDefinition" && !["", GROUP].contains(&text(definition, "/spec/group"))
}

/// Looks for everything that would stop the migration, and changes nothing. Returns `None` for a dry run.
async fn survey(migration: &Migration) -> Result<Option<Record>> {
    let Migration { cluster, settings, .. } = migration;
    require(!has_switched(migration).await?, || Unmet::NotServing)?;
    for other in settings.crds.iter().filter(|definition| is_of_other_group(definition)) {
        println!("left out: {} is not of {GROUP}", metadata::text(other, "name").escape_debug());
    }
    let mut findings = Vec::new();
    if definitions(migration).is_empty() {
        findings.push(format!("--crds names no CRD of {GROUP}"));
    }
    for crd in crd::of_our_group(cluster).await? {
        if migration.resources().any(|resource| resource.plural == crd.spec.names.plural) {
            findings.push(format!("the CRD {} exists already, and may hold objects", crd.metadata.name));
        }
    }
    let objects = read(migration, &mut findings).await?;
    objects.summarize();
    examine(migration, &objects, &mut findings).await?;
    findings.extend(migration.reach_every_apiserver().await.err().map(|error| error.to_string()));
    let server = Deployment::behind(cluster, &routes::catalog(cluster).await?).await?;
    refuse(&findings)?;
    if settings.dry_run {
        println!("nothing would be refused, unless by a CRD's schema");
        return Ok(None);
    }
    Ok(Some(Record { plurals: objects.plurals(), ..Record::new(Direction::Back, server, migration.with_v1beta1) }))
}

/// The server's objects, each in the version that its CRD will store.
async fn read(migration: &Migration, findings: &mut Vec<String>) -> Result<Objects> {
    let mut pairs: Vec<Pair> = Vec::new();
    for definition in definitions(migration) {
        let name = text(&definition, "/metadata/name").escape_debug().to_string();
        let is_v1 = text(&definition, "/apiVersion") == "apiextensions.k8s.io/v1";
        let crd = serde_json::from_value::<Crd>(definition.clone()).ok();
        let Some(mut crd) = crd.filter(|_| is_v1 && text(&definition, "/spec/group") == GROUP) else {
            findings.push(format!("{name} is not an apiextensions.k8s.io/v1 CRD of {GROUP}"));
            continue;
        };
        // A CRD's file may have been saved from a cluster, with a UID that means nothing here.
        crd.metadata.uid.clear();
        match crd.compatibility(migration.settings.resources, &migration.versions()) {
            _ if text(&definition, "/spec/conversion/strategy") == "Webhook" => {
                findings.push(format!("the CRD {name} has a conversion webhook: add that afterwards"));
            }
            _ if pairs.iter().any(|pair| pair.crd.spec.names.plural == crd.spec.names.plural) => {
                findings.push(format!("the CRD {name} is given twice"));
            }
            Compatibility::Replaceable(resource, version) => pairs.push(Pair { resource, crd, version }),
            _ => findings.push(format!("the CRD {name} serves what the server does not: create it afterwards")),
        }
    }
    Objects::read(&migration.cluster, pairs).await
}

fn name_and_spec(object: &Value) -> [Option<Value>; 3] {
    ["/metadata/namespace", "/metadata/name", "/spec"].map(|field| object.pointer(field).cloned())
}

/// The built-ins of a kind as the server stores them, with their defaults.
fn shipped(migration: &Migration, resource: &Resource) -> Vec<[Option<Value>; 3]> {
    let stored = resource.versions.iter().find(|version| version.name == resource.storage_version);
    let of_kind = migration.settings.built_ins.iter().filter(|object| text(object, "/kind") == resource.kind);
    let normalized = |mut object: Value| {
        stored?.normalize(&mut object);
        Some(name_and_spec(&object))
    };
    of_kind.cloned().filter_map(normalized).collect()
}

async fn examine(migration: &Migration, objects: &Objects, findings: &mut Vec<String>) -> Result<()> {
    let plurals = objects.plurals();
    let home = migration.home();
    for resource in migration.resources().filter(|each| !plurals.iter().any(|has| has == each.plural)) {
        let path = collection_path(&resource.api_version(resource.storage_version), "", resource.plural);
        let shipped = shipped(migration, resource);
        let left = migration.cluster.list(&path, JSON, |object| !shipped.contains(&name_and_spec(object))).await?;
        findings.extend(left.iter().map(|object| format!("{}: no CRD is given", describe(resource.plural, object))));
    }
    for collection in &objects.collections {
        for object in collection.objects() {
            let object = object?;
            let name = describe(collection.pair.resource.plural, &object);
            if metadata::is_deleting(&object) {
                findings.push(format!("{name}: it is being deleted, which a new object cannot be"));
            }
            if collection.pair.changes_scope() && metadata::text(&object, "namespace") != home {
                findings.push(format!("{name}: its CRD is cluster-scoped, and takes only those in {home}"));
            }
        }
    }
    findings.extend(service_packages(migration).await?);
    findings.extend(migration.endangered_dependents(objects, &[]).await?);
    Ok(())
}

/// Returns a finding for each package and service instance. Only the server can hold an archive, which both need.
async fn service_packages(migration: &Migration) -> Result<Vec<String>> {
    let mut findings = Vec::new();
    if migration.cluster.find(&routes::packages_path()).await?.is_none() {
        return Ok(findings);
    }
    for plural in [packages::resource::PLURAL, packages::instance::PLURAL] {
        let path = collection_path(packages::resource::API_VERSION, "", plural);
        let objects = migration.cluster.list(&path, METADATA_LIST, |_| true).await?;
        findings
            .extend(objects.iter().map(|object| format!("{}: no CRD can take its place", describe(plural, object))));
    }
    Ok(findings)
}

async fn copy(migration: &Migration, record: &mut Record) -> Result<()> {
    let cluster = &migration.cluster;
    if record.fingerprint.is_none() || !freeze::is_on(cluster).await? {
        migration.freeze(&migration.resources().map(|resource| resource.kind).collect::<Vec<_>>()).await?;
    }
    let mut findings = Vec::new();
    let objects = read(migration, &mut findings).await?;
    examine(migration, &objects, &mut findings).await?;
    refuse(&findings)?;
    let frozen = record.fingerprint.get_or_insert_with(|| objects.fingerprint.clone());
    require(*frozen == objects.fingerprint && record.plurals == objects.plurals(), || Unmet::ChangedSinceFreeze)?;
    record.save(cluster).await?;

    eprintln!("copying the objects into CRDs");
    migration.set_priorities(Priority::AboveCrds).await?;
    for definition in definitions(migration) {
        migration.create_crd(&definition).await?;
    }
    refuse(&migration.stage(&objects).await?)?;
    eprintln!("putting owner references aside");
    migration.detach(&objects).await?;
    let latest = read(migration, &mut findings).await?;
    require(latest.fingerprint == objects.fingerprint, || Unmet::ChangedSinceFreeze)?;
    record.last_revision = Some(latest.revision);
    record.save(cluster).await
}
