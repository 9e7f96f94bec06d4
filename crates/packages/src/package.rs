//! A whole package: reading its archive, and the rules that span its files.

use machinery::field::{FieldPath, shorten};
use serde_json::Value;

use crate::archive::{self, Files, Folder, below};
use crate::chart::{self, CHART_FILE, Chart, Loaded};
use crate::convert::{ConvertOptions, Converted, convert};
use crate::document::{Document, Reader, at, text};
use crate::finding::Finding;
use crate::lifecycle::{self, Install};
use crate::metadata::{self, Metadata, PackageType};
use crate::service::{self, Service};
use crate::values::{Defaults, Dialect, Values, ValuesSchema};
use crate::versions::{Release, Upgrade, VersionDefinition};
use crate::{field_path, names, shapes};

pub const METADATA_FILE: &str = "metadata.yaml";
pub const LIFECYCLE_FILE: &str = "lifecycle.yaml";
pub const README_FILE: &str = "README.md";
pub const RAW: &str = "raw/";

/// A package that breaks no rule. Its parts are independent, so that a caller can keep some and drop the rest.
#[derive(Clone, Debug)]
pub struct Package {
    pub metadata: Metadata,
    pub upgrade: Upgrade,
    /// Every CRD, in the order of their files. There is at least one. A chart's is not meant to be installed.
    pub services: Vec<Service>,
    /// The values of an instance. There are none if the package has no service entity, which a chart always has.
    pub values: Option<Values>,
    pub contents: Contents,
    /// The text of README.md, or else of the chart's. It may be empty.
    pub readme: String,
    entity: Option<usize>,
}

/// What runs a package's instances.
#[derive(Clone, Debug)]
pub enum Contents {
    Chart(Chart),
    Operator(Install),
}

impl Package {
    /// Reads a zip or a tgz archive, and checks every rule. There is a package unless a finding is an error.
    ///
    /// The archive may also be a plain chart, which is read as its conversion would be.
    pub fn read(archive: &[u8]) -> (Option<Package>, Vec<Finding>) {
        match archive::unpack(archive) {
            Ok(files) => Package::from_files(files),
            Err(error) => {
                let mut reader = Reader::default();
                reader.findings.error("", error);
                (None, reader.findings.into_vec())
            }
        }
    }

    /// Works like [`Self::read`], for files that are already unpacked.
    pub fn from_files(files: Files) -> (Option<Package>, Vec<Finding>) {
        if files.get(CHART_FILE).is_some() {
            let Converted { package, mut input_findings, output_findings, .. } =
                convert(files, &ConvertOptions::default());
            input_findings.extend(output_findings);
            return (package, input_findings);
        }
        let mut reader = Reader::default();
        let package = read(&mut reader, files).filter(|_| reader.findings.errors() == 0);
        (package, reader.findings.into_vec())
    }

    /// Returns the service that instances are made of.
    pub fn entity(&self) -> Option<&Service> {
        self.services.get(self.entity?)
    }

    /// Returns the chart, if the package holds one.
    pub fn chart(&self) -> Option<&Chart> {
        if let Contents::Chart(chart) = &self.contents { Some(chart) } else { None }
    }

    /// Returns what the operator installs, if the package holds one.
    pub fn install(&self) -> Option<&Install> {
        if let Contents::Operator(install) = &self.contents { Some(install) } else { None }
    }

    /// Returns what the [rules for versions](crate::versions) need to know.
    pub fn release(&self) -> Release {
        Release {
            version: self.metadata.version.clone(),
            package_type: self.metadata.package_type,
            categories: self.metadata.categories.clone(),
            upgrade: self.upgrade.clone(),
            version_definition: self.entity().and_then(|entity| entity.version_definition.clone()),
        }
    }
}

fn required(reader: &mut Reader, root: &Folder<'_>, file: &str) -> Option<Document> {
    if !root.contains_key(file) {
        reader.findings.error(file, "the file is missing");
    }
    reader.document(file, root.get(file)?)
}

/// Reads as much as it can, so that one run reports every fault. The result is valid only if none was reported.
fn read(reader: &mut Reader, files: Files) -> Option<Package> {
    let root = files.root();
    let raw = below(&root, RAW);
    let package_type = if raw.is_empty() { PackageType::Operator } else { PackageType::Chart };
    warn_of_strays(reader, &root);

    let metadata_file = required(reader, &root, METADATA_FILE);
    let metadata = metadata_file.as_ref().and_then(|document| metadata::read(reader, document, package_type));
    let name = metadata.as_ref().map_or("", |metadata| &metadata.name);
    let services = service::read_all(reader, &root, name, package_type);
    let (entity_index, csd) = services.entity.map_or((None, None), |(index, csd)| (Some(index), csd));
    let entity = entity_index.and_then(|index| services.all.get(index));

    let lifecycle = required(reader, &root, LIFECYCLE_FILE);
    let upgrade = lifecycle.as_ref().map(|document| {
        reader.check(document, &shapes::LIFECYCLE);
        lifecycle::read_upgrade(reader, document, metadata.as_ref().map(|metadata| &metadata.version))
    });
    let readme =
        root.get(README_FILE).or(raw.get(README_FILE)).map(|bytes| String::from_utf8_lossy(bytes).into_owned());

    let (values, contents) = if package_type == PackageType::Operator {
        let values =
            entity.map(|entity| Values::new(entity.spec_schema.clone(), Defaults::default(), entity.default_spec()));
        (values, Contents::Operator(lifecycle::read_install(reader, &lifecycle?, &services.all)))
    } else {
        if let Some(document) = lifecycle.filter(|document| !at(&document.value, "/install").is_null()) {
            reader.error(&document, "install", "a chart's package installs only the chart in raw/");
        }
        let chart = chart::load(reader, &raw, RAW)?;
        if let Some((document, metadata)) = metadata_file.as_ref().zip(metadata.as_ref()) {
            check_matches_chart(reader, document, metadata, &chart);
        }
        let values = chart_values(reader, &chart, entity?, csd.as_ref());
        let kube_version = text(&chart.fields, "/kubeVersion").to_owned();
        (
            Some(values),
            Contents::Chart(Chart { files: files.into_folder(RAW), kube_version, missing_dependencies: chart.missing }),
        )
    };
    if let (Some(csd), Some(values), Some(definition)) =
        (&csd, &values, entity.and_then(|one| one.version_definition.as_ref()))
    {
        check_default_tag(reader, csd, definition, &values.defaults());
    }
    Some(Package {
        metadata: metadata?,
        upgrade: upgrade?,
        services: services.all,
        values,
        contents,
        readme: readme.unwrap_or_default(),
        entity: entity_index,
    })
}

fn warn_of_strays(reader: &mut Reader, root: &Folder<'_>) {
    let known = [METADATA_FILE, LIFECYCLE_FILE, README_FILE, "manifests/", RAW];
    let mut names: Vec<&str> = root.keys().filter_map(|path| path.split_inclusive('/').next()).collect();
    names.dedup();
    for name in names.into_iter().filter(|name| !known.contains(name)) {
        reader.findings.warn(name, format_args!("is not read: a package has only {}", known.join(", ")));
    }
}

fn check_matches_chart(reader: &mut Reader, document: &Document, metadata: &Metadata, chart: &Loaded) {
    if names::package_name(chart.name()).as_ref() != Some(&metadata.name) {
        reader.error(document, "name", format_args!("must match the chart's name, {:?}", shorten(chart.name())));
    }
    let version = text(&chart.fields, "/version");
    if names::package_version(version).as_ref() != Some(&metadata.version) {
        reader.error(document, "version", format_args!("must match the chart's version, {:?}", shorten(version)));
    }
}

/// Returns the values of a chart's instances, and warns of what its schema refuses in its own defaults.
fn chart_values(reader: &mut Reader, chart: &Loaded, entity: &Service, csd: Option<&Document>) -> Values {
    let schema =
        ValuesSchema { json: chart::complete_schema(reader, chart).to_json().into(), dialect: Dialect::Draft7 };
    let configured = Value::Object(entity.default_spec());
    let values = Values::new(schema, chart.defaults(), entity.default_spec());
    let Ok(checked) = values.check(&Value::Null, &[], &mut reader.budget) else {
        reader.findings.error(
            &chart.definition.file,
            "the chart's schema refers to itself without end, or is too costly to check",
        );
        return values;
    };
    for finding in checked.findings {
        let field = FieldPath::from(finding.at.as_slice());
        let unfit = format!(
            "{}; the defaults do not fit the chart's schema, so every instance has to mend this",
            finding.message
        );
        match (
            csd.filter(|_| !field.is_root() && field_path::find(&configured, &finding.at).is_some()),
            chart.values.last(),
        ) {
            (Some(csd), _) => reader.warn(csd, "spec.defaultConfiguration", format_args!("spec.{field}: {unfit}")),
            (None, Some(document)) => reader.warn(document, field, unfit),
            (None, None) => reader.findings.warn(&chart.definition.file, format_args!("the value {field} {unfit}")),
        }
    }
    values
}

/// Only warns, because the specification's own example has a path that its configuration lacks.
fn check_default_tag(reader: &mut Reader, csd: &Document, definition: &VersionDefinition, defaults: &Value) {
    match definition.tag_of(defaults) {
        None => reader.warn(csd, "spec.versionDefinition.path", "the default configuration has no version there"),
        Some(tag) if !definition.tags.contains(&tag) => {
            let unlisted =
                format_args!("the default configuration has the version {:?}, which is not listed", shorten(&tag));
            reader.warn(csd, "spec.versionDefinition.tags", unlisted);
        }
        Some(_) => {}
    }
}
