//! Migrates the objects from CRDs to the server.

use apiserver::storage::{BackendConfig, DirectStore, OpenError, StoredObject};

use super::copy::Changes;
use super::crd::{self, Compatibility};
use super::deployment::Deployment;
use super::objects::{Objects, Pair};
use super::record::{Direction, Record};
use super::routes::{self, Priority};
use super::{Error, Migration, Result, Unmet, freeze, refuse, require};

pub async fn run(migration: &Migration, record: Option<Record>) -> Result<()> {
    let Migration { cluster, settings, .. } = migration;
    let switched = match &record {
        Some(record) => count_switched(migration, record).await?,
        None => 0,
    };
    let mut record = match record {
        Some(_) if switched > 0 && settings.dry_run => {
            println!("the objects are with the server already, and only the last steps remain");
            return Ok(());
        }
        Some(record) if switched > 0 => {
            let is_whole = switched == record.versions.len() || freeze::is_on(cluster).await?;
            require(is_whole, || Unmet::FreezeLiftedInSwitch)?;
            record
        }
        record => match prepare(migration, record).await? {
            Some(record) => record,
            None => return Ok(()),
        },
    };

    eprintln!("switching the APIServices");
    migration.route_to_server(&record.versions).await?;
    migration.end_old_watches(&record.plurals).await?;
    if freeze::is_on(cluster).await? {
        // A write that was routed to a CRD before the switch must still be refused by the freeze.
        tokio::time::sleep(settings.write_timeout).await;
        expire_old_revisions(migration, &record).await?;
    }
    record.is_final = true;
    record.save(cluster).await?;
    migration.unfreeze().await?;
    migration.remove_proof().await?;
    eprintln!("removing the CRDs");
    migration.remove_crds(&record.plurals).await?;
    migration.set_priorities(Priority::Usual).await?;
    Record::remove(cluster).await?;
    eprintln!("the server has taken over");
    Ok(())
}

pub async fn abort(migration: &Migration, record: &Record) -> Result<()> {
    require(count_switched(migration, record).await? == 0, || Unmet::ForwardSwitchBegun)?;
    migration.unfreeze().await?;
    record.server.start(&migration.cluster).await?;
    Record::remove(&migration.cluster).await
}

async fn count_switched(migration: &Migration, record: &Record) -> Result<usize> {
    match record.fingerprint {
        _ if record.is_final => Ok(record.versions.len()),
        Some(_) => routes::count_aggregated(&migration.cluster, &record.versions).await,
        None => Ok(0),
    }
}

/// Runs every step before the switch. Returns `None` if there is to be no switch.
async fn prepare(migration: &Migration, record: Option<Record>) -> Result<Option<Record>> {
    let Migration { cluster, settings, .. } = migration;
    let mut record = match record {
        Some(record) if !settings.dry_run => record,
        _ => {
            let Some(server) = survey(migration).await? else { return Ok(None) };
            let record = Record::new(Direction::Forward, server, migration.with_v1beta1);
            record.create(cluster).await?;
            record
        }
    };
    let objects = read_unless_refused(migration).await?;
    if record.fingerprint.as_ref() != Some(&objects.fingerprint) || !freeze::is_on(cluster).await? {
        record.fingerprint = None;
        record.save(cluster).await?;
        let moving: Vec<_> = objects.changing_scope().map(|collection| collection.pair.resource.kind).collect();
        drop(objects);
        migration.freeze(&moving).await?;
        copy(migration, &mut record).await?;
    }
    eprintln!("starting the server");
    record.server.start(cluster).await?;
    migration.await_proof(record.fingerprint.as_deref().unwrap_or_default()).await?;
    let is_current = Some(read_unless_refused(migration).await?.fingerprint) == record.fingerprint;
    require(is_current && freeze::is_on(cluster).await?, || Unmet::ChangedSinceCopy)?;
    Ok(Some(record))
}

/// Looks for everything that would stop the migration, and changes nothing. Returns `None` for a dry run, and if there
/// are no CRDs to take over.
async fn survey(migration: &Migration) -> Result<Option<Deployment>> {
    let Migration { cluster, settings, .. } = migration;
    let mut findings = Vec::new();
    let objects = read(migration, &mut findings).await?;
    if objects.collections.is_empty() {
        refuse(&findings)?;
        println!("there are no CRDs to take over");
        return Ok(None);
    }
    objects.summarize();
    let stored = examine(migration, &objects, &mut findings).await?;
    let mut note = |error: Error| findings.push(error.to_string());
    migration.reach_every_apiserver().await.map_err(&mut note).ok();
    let server = async { Deployment::behind(cluster, &routes::catalog(cluster).await?).await }.await.map_err(&mut note);
    match migration.open_store().await {
        Ok(store) => drop(plan(migration, &store, &objects, stored, &mut findings).await?),
        Err(Error::Open(OpenError::Locked { .. })) => {
            println!("not checked: the store's own objects, which can be read only once the server has stopped");
        }
        Err(error) => note(error),
    }
    refuse(&findings)?;
    if settings.dry_run {
        println!("nothing would be refused");
    }
    Ok(server.ok().filter(|_| !settings.dry_run))
}

/// Reads the objects of the CRDs that the server can replace, and adds a finding for each CRD that is in the way.
async fn read(migration: &Migration, findings: &mut Vec<String>) -> Result<Objects> {
    let mut pairs = Vec::new();
    for crd in crd::of_our_group(&migration.cluster).await? {
        let name = &crd.metadata.name;
        let served = crd.served().collect::<Vec<_>>();
        match crd.compatibility(migration.settings.resources, &migration.versions()) {
            Compatibility::Unrelated => {}
            Compatibility::Conflict(conflict) => findings.push(conflict.to_string()),
            _ if crd.metadata.deletion_timestamp.is_some() => findings.push(format!("the CRD {name} is being deleted")),
            _ if routes::count_aggregated(&migration.cluster, &served).await? > 0 => {
                findings.push(format!("the CRD {name} is hidden already by an APIService, so it cannot be read"));
            }
            Compatibility::Replaceable(resource, version) => pairs.push(Pair { resource, crd, version }),
        }
    }
    Objects::read(&migration.cluster, pairs).await
}

async fn read_unless_refused(migration: &Migration) -> Result<Objects> {
    let mut findings = Vec::new();
    let objects = read(migration, &mut findings).await?;
    refuse(&findings)?;
    require(!objects.collections.is_empty(), || Unmet::CrdsGone)?;
    Ok(objects)
}

async fn examine(migration: &Migration, objects: &Objects, findings: &mut Vec<String>) -> Result<Vec<StoredObject>> {
    let mut ours_already = Vec::new();
    for version in migration.versions() {
        if routes::count_aggregated(&migration.cluster, &[version]).await? > 0 {
            ours_already.push(version);
        }
    }
    findings.extend(migration.endangered_dependents(objects, &ours_already).await?);
    findings.extend(migration.endangered_by_scope_change(objects).await?);
    migration.preflight(objects, findings).await
}

async fn plan(
    migration: &Migration,
    store: &DirectStore,
    objects: &Objects,
    stored: Vec<StoredObject>,
    findings: &mut Vec<String>,
) -> Result<Changes> {
    let changes = Changes::plan(store, &objects.plurals(), stored).await?;
    let foreign_objects = changes.foreign_objects.iter().filter(|_| !migration.settings.overwrite);
    findings.extend(
        foreign_objects.map(|key| format!("the store has {key:?}, which is not from these CRDs (--overwrite)")),
    );
    Ok(changes)
}

/// Stops the server and copies the objects into its store. No replica runs during the copy, so each replica has loaded
/// all of the objects before it first answers.
async fn copy(migration: &Migration, record: &mut Record) -> Result<()> {
    let cluster = &migration.cluster;
    let mut findings = Vec::new();
    let objects = read_unless_refused(migration).await?;
    let stored = examine(migration, &objects, &mut findings).await?;
    refuse(&findings)?;
    record.server.stop(cluster).await?;
    let store = migration.open_store().await?;
    let changes = plan(migration, &store, &objects, stored, &mut findings).await?;
    refuse(&findings)?;
    migration.copy(&store, changes, &objects.fingerprint).await?;
    record.server.check_stopped(cluster).await?;
    record.plurals = objects.plurals();
    record.versions = objects.versions();
    record.fingerprint = Some(objects.fingerprint);
    record.is_in_etcd = matches!(migration.settings.backend, BackendConfig::Etcd(_));
    record.save(cluster).await
}

/// Makes clients of the CRDs list again. Their watches kept receiving revisions after the server started. In a shared
/// etcd those lie within the server's history, and a client that resumed from one would never see the copy.
async fn expire_old_revisions(migration: &Migration, record: &Record) -> Result<()> {
    if record.is_in_etcd {
        let store = migration.open_store().await?;
        migration.advance_store_revision(&store).await?;
        store.expire_watches().await?;
    }
    Ok(())
}
