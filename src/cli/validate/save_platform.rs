//! `validate --save-platform`, which saves all that the offline commands need from a cluster.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use cluster::json_client::object_path;
use machinery::json::{items, kind_of};
use machinery::metadata::{self, set_field};
use oam::resolve::{APPLICATION, CONFIGURATION, Strictness};
use serde_json::{Value, json};

use super::printer::{Output, Printer};
use super::{Error, ValidateFlags};
use crate::installed::{self, Api, Installed};

const OBJECTS_FILE: &str = "oam-objects.yaml";
const VERSION_FILE: &str = "kubernetes-version.json";
const SCHEMA_SUFFIX: &str = ".openapi.json";

pub async fn run(folder: &Path, flags: &ValidateFlags) -> Result<(), Error> {
    let api = Api::new(flags.cluster.connect().await?);
    let mut namespaces = flags.input.platform.namespaces();
    let own = flags.input.namespace.clone().filter(|own| !namespaces.contains(own));
    namespaces.extend(own);
    let mut installed = Installed::default();
    for namespace in &namespaces {
        installed.read(&api, oam::resources()?, namespace).await?;
    }
    let mut objects: Vec<Value> = installed.objects.into_iter().filter(is_referred_to).map(as_manifest).collect();
    if let Some(namespace) = &flags.input.namespace {
        let live = api.get(&object_path("v1", "", "namespaces", namespace)).await?;
        let label = metadata::get(&live, "labels").and_then(|labels| labels.get(Strictness::LABEL));
        let labels = Value::from_iter(label.map(|value| (Strictness::LABEL, value.clone())));
        objects
            .push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}}));
    }
    let version = api.get("/version").await?;
    let schemas = installed::schemas(&api).await?;

    // Nothing is written until everything has been read, so a failure leaves the earlier copy whole.
    write_all(folder, &objects, &version, &schemas)
        .map_err(|error| Error::Save { folder: folder.to_owned(), error })?;
    let folder = folder.display();
    println!("saved {} objects and the schemas of {} API versions in {folder}", objects.len(), schemas.len());
    Ok(())
}

/// Whether a manifest can refer to the object. Of the applications, that is only a configuration that declares scopes.
fn is_referred_to(object: &Value) -> bool {
    match kind_of(object) {
        APPLICATION => false,
        CONFIGURATION => !items(object, "/spec/scopes").is_empty(),
        _ => true,
    }
}

/// Drops what changes without a change to the object, and what names its writers.
fn as_manifest(mut object: Value) -> Value {
    let mut annotations = metadata::get(&object, "annotations").cloned();
    for key in [oam::WRITER_ANNOTATION, metadata::LAST_APPLIED] {
        annotations.iter_mut().for_each(|annotations| set_field(annotations, key, None));
    }
    let kept = ["name", "namespace", "labels"].map(|field| (field, metadata::get(&object, field).cloned()));
    let kept = Value::from_iter(kept.into_iter().chain([("annotations", annotations)]));
    set_field(&mut object, "metadata", Some(oam::render::compact(kept)));
    set_field(&mut object, "status", None);
    object
}

fn write_all(folder: &Path, objects: &[Value], version: &Value, schemas: &[(String, Value)]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut printer = Printer::new(fs::File::create(folder.join(OBJECTS_FILE))?, Output::Yaml);
    objects.iter().for_each(|object| printer.print(object));
    printer.finish()?;
    fs::write(folder.join(VERSION_FILE), format!("{version:#}\n"))?;

    let mut written: Vec<PathBuf> = Vec::new();
    for (api_version, document) in schemas {
        let file = folder.join(api_version.replace('/', "_") + SCHEMA_SUFFIX);
        fs::write(&file, format!("{document}\n"))?;
        written.push(file);
    }
    // A schema that an earlier run saved would hide that the cluster no longer serves its API version.
    for entry in fs::read_dir(folder)? {
        let file = entry?.path();
        if file.to_string_lossy().ends_with(SCHEMA_SUFFIX) && !written.contains(&file) {
            fs::remove_file(file)?;
        }
    }
    Ok(())
}
