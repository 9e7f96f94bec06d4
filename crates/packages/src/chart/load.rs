//! Reads a chart and its subcharts, which may be folders or archives.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use machinery::decode::{Extent, MAX_DEPTH};
use machinery::field::{FieldPath, Step, shorten};
use machinery::json::items;
use serde_json::{Map, Value};

use super::declared::Declared;
use crate::archive::{self, Folder, below};
use crate::document::{Document, Reader, at, listed, text, texts, weight};
use crate::finding::Severity;
use crate::values::{Defaults, Nulls, Switch, overlay};
use crate::{field_path, shapes};

pub const CHART_FILE: &str = "Chart.yaml";
/// Subcharts may lie this many levels deep.
pub const MAX_NESTING: usize = 8;
/// A chart may have this many subcharts at all levels, counting each alias.
const MAX_SUBCHARTS: usize = 256;

/// A chart as it was read.
pub struct Loaded {
    /// Chart.yaml, and its fields as they were written.
    pub definition: Document,
    pub fields: Value,
    /// The documents of values.yaml.
    pub values: Vec<Document>,
    pub declared: Option<Declared>,
    pub subcharts: Vec<(Switch, Rc<Loaded>)>,
    /// The names of the dependencies that this chart lacks.
    pub missing: Vec<String>,
    own_defaults: Map<String, Value>,
    /// The number of subcharts at all levels, and the memory that all their defaults take.
    descendants: usize,
    defaults_weight: usize,
}

impl Loaded {
    pub fn name(&self) -> &str {
        text(&self.fields, "/name")
    }

    /// Returns the default values of the chart and its subcharts.
    pub fn defaults(&self) -> Defaults {
        let subcharts = self.subcharts.iter().map(|(switch, subchart)| (switch.clone(), subchart.defaults()));
        Defaults { own: self.own_defaults.clone(), subcharts: subcharts.collect() }
    }
}

/// Reads the chart in a folder. `prefix` is the folder's path in findings, and is empty or ends in `/`.
pub fn load(reader: &mut Reader, folder: &Folder<'_>, prefix: &str) -> Option<Loaded> {
    let chart = Loader { reader, schemas: 0 }.chart(folder, prefix, 0)?;
    if text(&chart.fields, "/type") == "library" {
        reader.error(&chart.definition, "type", "a library chart cannot be installed, so it cannot be a package");
    }
    Some(chart)
}

struct Loader<'a> {
    reader: &'a mut Reader,
    /// The number of subcharts with a schema so far, which gives each of those schemas a name of its own.
    schemas: usize,
}

impl Loader<'_> {
    fn chart(&mut self, folder: &Folder<'_>, prefix: &str, nesting: usize) -> Option<Loaded> {
        let file = format!("{prefix}{CHART_FILE}");
        let Some(bytes) = folder.get(CHART_FILE) else {
            self.reader.findings.error(&file, "the file is missing");
            return None;
        };
        let (definition, fields) = self.definition(&file, bytes)?;
        for field in ["name", "version"].into_iter().filter(|field| text(&fields, &format!("/{field}")).is_empty()) {
            self.reader.error(&definition, field, "is required");
        }
        let values = self
            .reader
            .documents(&format!("{prefix}values.yaml"), folder.get("values.yaml").copied().unwrap_or_default());
        let mut values = values.unwrap_or_default();
        values.retain(|document| {
            if !document.value.is_object() {
                self.reader.error(document, FieldPath::ROOT, "the values must be a map");
            }
            document.value.is_object()
        });
        let mut own_defaults = Map::new();
        for fields in values.iter().filter_map(|document| document.value.as_object()) {
            overlay(&mut own_defaults, fields, Nulls::Keep);
        }
        let mut chart = Loaded {
            declared: self.schema(folder, prefix, nesting),
            defaults_weight: values.iter().map(|document| weight(&document.value)).sum(),
            definition,
            fields,
            values,
            subcharts: Vec::new(),
            missing: Vec::new(),
            own_defaults,
            descendants: 0,
        };
        self.add_subcharts(&mut chart, folder, prefix, nesting)?;
        Some(chart)
    }

    fn definition(&mut self, file: &str, bytes: &[u8]) -> Option<(Document, Value)> {
        let document = self.reader.document(file, bytes)?;
        let fields = document.as_written("");
        let fits = self.reader.check_part(&document, &FieldPath::ROOT, &fields, &shapes::CHART, Severity::Error);
        fits.then_some((document, fields))
    }

    fn schema(&mut self, folder: &Folder<'_>, prefix: &str, nesting: usize) -> Option<Declared> {
        let document =
            self.reader.document(&format!("{prefix}values.schema.json"), folder.get("values.schema.json")?)?;
        self.schemas += usize::from(nesting > 0);
        Declared::read(self.reader, &document, (nesting > 0).then(|| format!("subchart-{}", self.schemas)))
    }

    /// Returns the charts in `charts/`, in the order of their paths.
    fn vendored(&mut self, folder: &Folder<'_>, prefix: &str, nesting: usize) -> Vec<Rc<Loaded>> {
        let charts = below(folder, "charts/");
        let names: BTreeSet<&str> = charts.keys().filter_map(|path| path.split('/').next()).collect();
        let mut found = Vec::new();
        // Helm passes over these too.
        for name in names.into_iter().filter(|name| !name.starts_with(['_', '.']) && !name.ends_with(".prov")) {
            let path = format!("{prefix}charts/{name}");
            if nesting >= MAX_NESTING {
                self.reader.findings.error(&path, format_args!("subcharts nest more than {MAX_NESTING} levels deep"));
                break;
            }
            let prefix = format!("{path}/");
            found.extend(match charts.get(name) {
                None => self.chart(&below(&charts, &format!("{name}/")), &prefix, nesting + 1),
                Some(bytes) if name.ends_with(".tgz") => {
                    let files = archive::unpack_within(bytes, &mut self.reader.room_to_unpack);
                    let files = files.map_err(|error| self.reader.findings.error(&path, error)).ok();
                    files.and_then(|files| self.chart(&files.root(), &prefix, nesting + 1))
                }
                Some(_) => {
                    self.reader.findings.warn(&path, "Helm expects only charts here, as folders or .tgz files");
                    None
                }
            });
        }
        found.into_iter().map(Rc::new).collect()
    }

    fn add_subcharts(&mut self, chart: &mut Loaded, folder: &Folder<'_>, prefix: &str, nesting: usize) -> Option<()> {
        let vendored = self.vendored(folder, prefix, nesting);
        // A chart of apiVersion v1 lists its dependencies in a file of their own.
        let requirements = folder.get("requirements.yaml");
        let requirements = requirements.and_then(|bytes| self.definition(&format!("{prefix}requirements.yaml"), bytes));
        let requirements = requirements.as_ref().filter(|(_, fields)| !at(fields, "/dependencies").is_null());
        let (document, fields) = requirements.map_or((&chart.definition, &chart.fields), |(one, other)| (one, other));
        let mut imports = Vec::new();
        for (path, dependency) in listed(fields, "dependencies") {
            let name = text(dependency, "/name");
            let Some(subchart) = choose(&vendored, name, text(dependency, "/version")) else {
                let advice = "so Helm cannot render the chart; run `helm dependency build` before converting it";
                self.reader.warn(document, path, format_args!("{:?} is not in charts/, {advice}", shorten(name)));
                chart.missing.push(name.to_owned());
                continue;
            };
            let alias = Some(text(dependency, "/alias")).filter(|alias| !alias.is_empty());
            let conditions = text(dependency, "/condition").split(',').map(str::trim).filter(|path| !path.is_empty());
            let switch = Switch {
                key: alias.unwrap_or(name).to_owned(),
                conditions: conditions.map(str::to_owned).collect(),
                tags: texts(dependency, "/tags"),
            };
            for import in items(dependency, "/import-values") {
                let Some((exported, destination)) = find_import(&subchart.own_defaults, import) else { continue };
                let bytes = weight(exported);
                self.reader.charge(&document.file, bytes)?;
                chart.defaults_weight += bytes;
                let mut added = Value::Null;
                field_path::set(&mut added, &destination, exported.clone());
                imports.extend(Some(added).filter(|added| Extent::of(added).depth <= MAX_DEPTH));
            }
            chart.subcharts.push((switch, subchart.clone()));
        }
        let named: HashSet<&str> = items(fields, "/dependencies").iter().map(|one| text(one, "/name")).collect();
        for subchart in vendored.iter().filter(|subchart| !named.contains(subchart.name())) {
            let switch = Switch { key: subchart.name().to_owned(), conditions: Vec::new(), tags: Vec::new() };
            chart.subcharts.push((switch, subchart.clone()));
        }
        if !imports.is_empty() {
            let own = std::mem::take(&mut chart.own_defaults);
            for fields in imports.iter().rev().filter_map(Value::as_object).chain([&own]) {
                overlay(&mut chart.own_defaults, fields, Nulls::Keep);
            }
        }
        let mut keys = HashSet::new();
        chart.subcharts.retain(|(switch, _)| keys.insert(switch.key.clone()));
        // Aliases share a chart here, but each has its own copy of the defaults.
        for (switch, subchart) in &chart.subcharts {
            chart.descendants += 1 + subchart.descendants;
            chart.defaults_weight += switch.key.len() + subchart.defaults_weight;
            self.reader.charge(&document.file, subchart.defaults_weight)?;
        }
        if chart.descendants > MAX_SUBCHARTS {
            self.reader.findings.error(&document.file, format_args!("there are more than {MAX_SUBCHARTS} subcharts"));
            return None;
        }
        Some(())
    }
}

/// Returns the chart of a name. Of several, it prefers the one of exactly this version.
fn choose<'a>(vendored: &'a [Rc<Loaded>], name: &str, version: &str) -> Option<&'a Rc<Loaded>> {
    let named = || vendored.iter().filter(|chart| chart.name() == name);
    named().find(|chart| text(&chart.fields, "/version") == version).or_else(|| named().next())
}

/// Returns the map that one entry of `import-values` takes from a subchart, and its path in the parent's defaults.
fn find_import<'a>(child: &'a Map<String, Value>, import: &Value) -> Option<(&'a Value, Vec<Step>)> {
    let (from, to) = match import {
        Value::String(name) => (format!("exports.{name}"), "."),
        _ => (text(import, "/child").to_owned(), text(import, "/parent")),
    };
    let mut names = from.split('.');
    let first = child.get(names.next()?)?;
    let found = names.try_fold(first, |value, name| value.get(name)).filter(|found| found.is_object())?;
    Some((found, if to == "." { Vec::new() } else { field_path::parse(to)? }))
}
