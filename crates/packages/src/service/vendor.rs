//! The files in `vendor/` that a CSD names: the settings of monitoring and logging, and the values of dependencies.

use std::collections::{BTreeMap, HashSet};

use machinery::field::{FieldPath, shorten};
use machinery::hint::hint;
use machinery::json_schema::JsonSchema;
use machinery::names::{label_value, qualified_name};
use serde_json::{Map, Value};

use crate::archive::{Folder, below};
use crate::document::{Document, Reader, at, listed, text, texts};
use crate::{names, shapes};

/// The shape of a CSD refuses longer lists than this.
const MAX_ENTRIES: usize = 16;

/// A capability of the platform that a service asks for.
#[derive(Clone, Debug, PartialEq)]
pub enum Capability {
    Monitor(Vec<MonitorItem>),
    Log(Vec<LogItem>),
}

/// Pods whose metrics are to be scraped at `/metrics`.
#[derive(Clone, Debug, PartialEq)]
pub struct MonitorItem {
    /// Valid labels. There may be none.
    pub label_selector: BTreeMap<String, String>,
    /// The number or the name of a port.
    pub exporter_port: Value,
    /// How a dashboard should show the metrics, as written. It is null if it is not given.
    pub display_options: Value,
}

/// Pods whose log files are to be collected.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LogItem {
    /// Valid labels. There may be none.
    pub label_selector: BTreeMap<String, String>,
    /// Absolute paths of files or folders, none inside another.
    pub log_paths: Vec<String>,
}

/// Another service, of which each instance needs one of its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Dependency {
    /// The name of its package, which is public. It is a valid name.
    pub package: String,
    /// These two are given for an operator, and are empty for a chart.
    pub api_version: String,
    pub kind: String,
    /// The values that override its defaults.
    pub values: Map<String, Value>,
}

/// Finds the files that CSDs name, and remembers which were used.
pub struct Vendor<'a> {
    root: &'a Folder<'a>,
    package: &'a str,
    /// The files in `manifests/vendor/`, for hints.
    known: Vec<&'a str>,
    used: HashSet<String>,
    log_config: Option<String>,
}

impl<'a> Vendor<'a> {
    pub fn new(root: &'a Folder<'a>, package: &'a str) -> Self {
        let known = below(root, "manifests/vendor/").into_keys().collect();
        Vendor { root, package, known, used: HashSet::new(), log_config: None }
    }

    pub fn is_used(&self, path: &str) -> bool {
        self.used.contains(path)
    }

    /// Returns the file that an entry's `defaultPath` names, if it has the shape.
    fn open(
        &mut self,
        reader: &mut Reader,
        csd: &Document,
        place: &FieldPath,
        entry: &Value,
        shape: &JsonSchema,
    ) -> Option<Document> {
        let field = place.clone().field("defaultPath");
        let given = at(entry, "/defaultPath").as_str()?;
        let Some(name) = given.trim_start_matches("./").strip_prefix("vendor/") else {
            reader.error(csd, field, "must be a path that starts with vendor/");
            return None;
        };
        let beside = csd.file.rsplit_once('/').map_or("", |(folder, _)| folder);
        let candidates = [beside, "manifests"].map(|folder| format!("{folder}/vendor/{name}"));
        let Some((path, bytes)) = candidates.iter().find_map(|path| self.root.get_key_value(path.as_str())) else {
            let missing =
                format_args!("there is no file {:?} in manifests/vendor/; {}", shorten(name), hint(name, &self.known));
            reader.error(csd, field, missing);
            return None;
        };
        self.used.insert((*path).to_owned());
        reader.document(path, bytes).filter(|document| reader.check(document, shape))
    }

    /// Reads `capabilityRequirements`.
    pub fn capabilities(&mut self, reader: &mut Reader, csd: &Document) -> Vec<Capability> {
        let read = |(place, entry): (FieldPath, &Value)| match text(entry, "/kind") {
            "MonitorConfig" => {
                let file = self.open(reader, csd, &place, entry, &shapes::MONITOR_CONFIG)?;
                Some(Capability::Monitor(monitor_items(reader, &file)))
            }
            "LogConfig" => {
                let file = self.open(reader, csd, &place, entry, &shapes::LOG_CONFIG)?;
                let first = self.log_config.get_or_insert_with(|| file.file.clone());
                if *first != file.file {
                    reader.error(csd, place, format_args!("a package may have only one LogConfig, and has {first}"));
                }
                Some(Capability::Log(log_items(reader, &file)))
            }
            _ => None,
        };
        listed(&csd.value, "spec.capabilityRequirements").take(MAX_ENTRIES).filter_map(read).collect()
    }

    /// Reads `serviceEntityDependencies`.
    pub fn dependencies(&mut self, reader: &mut Reader, csd: &Document) -> Vec<Dependency> {
        let mut seen = HashSet::new();
        let read = |(place, entry): (FieldPath, &Value)| {
            let file = self.open(reader, csd, &place, entry, &shapes::DEPENDENCY);
            let (api_version, kind) = (text(entry, "/apiVersion"), text(entry, "/kind"));
            if api_version.is_empty() != kind.is_empty() {
                reader.error(
                    csd,
                    place.clone(),
                    "needs both apiVersion and kind for an operator, and neither for a chart",
                );
            }
            let service = at(entry, "/service").as_str()?;
            let field = place.field("service");
            let Some(package) = names::package_name(service) else {
                reader.error(csd, field, "must be the name of a package");
                return None;
            };
            if package == self.package {
                reader.error(csd, field, "a package cannot depend on itself");
            } else if !seen.insert(package.clone()) {
                reader.error(csd, field, format_args!("{package:?} is repeated"));
            } else if package != service {
                reader.warn(csd, field, format_args!("no package can have this name, so it is read as {package:?}"));
            }
            let values = at(&file?.value, "/spec").as_object().cloned().unwrap_or_default();
            Some(Dependency { package, api_version: api_version.to_owned(), kind: kind.to_owned(), values })
        };
        listed(&csd.value, "spec.serviceEntityDependencies").take(MAX_ENTRIES).filter_map(read).collect()
    }
}

fn label_selector(reader: &mut Reader, file: &Document, place: &FieldPath, item: &Value) -> BTreeMap<String, String> {
    let label = |(key, value): (&String, &Value)| {
        let value = value.as_str().unwrap_or_default();
        if let Some(rule) = qualified_name(key).or_else(|| label_value(value)) {
            reader.error(file, place.clone().field("labelSelector").key(key), rule);
        }
        (key.clone(), value.to_owned())
    };
    at(item, "/labelSelector").as_object().into_iter().flatten().map(label).collect()
}

fn monitor_items(reader: &mut Reader, file: &Document) -> Vec<MonitorItem> {
    let read = |(place, item): (FieldPath, &Value)| {
        let port = at(item, "/prometheus/exporterPort");
        MonitorItem {
            label_selector: label_selector(reader, file, &place, item),
            exporter_port: port
                .as_str()
                .and_then(|port| port.parse::<u16>().ok())
                .map_or_else(|| port.clone(), Value::from),
            display_options: at(item, "/prometheus/displayOptions").clone(),
        }
    };
    listed(&file.value, "spec.monitorConfigItems").filter(|(_, item)| item.is_object()).map(read).collect()
}

fn log_items(reader: &mut Reader, file: &Document) -> Vec<LogItem> {
    let read = |(place, item): (FieldPath, &Value)| {
        let log_paths = texts(item, "/logPaths");
        let holds = |outer: &str, inner: &str| {
            inner.strip_prefix(outer.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        for (index, path) in log_paths.iter().enumerate() {
            let field = || place.clone().field("logPaths").index(index);
            if !path.starts_with('/') || path.split('/').any(|name| name == "..") {
                reader.error(file, field(), "must be an absolute path without ..");
            } else if let Some(other) =
                log_paths.iter().take(index).find(|other| holds(other, path) || holds(path, other))
            {
                reader.error(
                    file,
                    field(),
                    format_args!("overlaps {:?}, and no path may lie inside another", shorten(other)),
                );
            }
        }
        LogItem { label_selector: label_selector(reader, file, &place, item), log_paths }
    };
    listed(&file.value, "spec.logConfigItems").filter(|(_, item)| item.is_object()).map(read).collect()
}
