//! Building blocks for the columns of `kubectl get`.

use machinery::json::items;
use machinery::resource::{Cell, Column};
use serde_json::Value;

/// Entries that a cell lists before it only counts the rest.
const MAX_LISTED: usize = 4;

pub const DESCRIPTION: Column = wide(text(
    "Description",
    "What the object's annotations say it is for.",
    Cell::Computed(|object| description(object).and_then(|text| text.lines().next()).into()),
));

/// As KubeVela's definitions show it.
pub const PURPOSE: Column =
    text("DESCRIPTION", "What it is for.", Cell::At("/metadata/annotations/definition.oam.dev~1description"));

pub const AGE: Column = Column { name: "AGE", ..Column::AGE };
/// For KubeVela's kinds that show no age.
pub const WIDE_AGE: Column = wide(AGE);

pub const PARAMETERS: Column = wide(text(
    "Parameters",
    "What a configuration may set.",
    Cell::Computed(|object| names(object, "/spec/parameters")),
));

pub const SYNCED: Column = text("Synced", "Whether the controller has applied the spec.", Cell::Condition("Synced"));

pub const fn text(name: &'static str, description: &'static str, cell: Cell) -> Column {
    Column { name, cell_type: "string", description, wide: false, cell }
}

pub const fn integer(name: &'static str, description: &'static str, cell: Cell) -> Column {
    Column { cell_type: "integer", ..text(name, description, cell) }
}

pub const fn boolean(name: &'static str, description: &'static str, cell: Cell) -> Column {
    Column { cell_type: "boolean", ..text(name, description, cell) }
}

pub const fn wide(column: Column) -> Column {
    Column { wide: true, ..column }
}

pub fn description(object: &Value) -> Option<&str> {
    let annotations = object.pointer("/metadata/annotations")?;
    ["description", "definition.oam.dev/description"].iter().find_map(|key| annotations.get(key)?.as_str())
}

/// The strings among `values`, as `a,b,c,d + 2 more`.
pub fn list<'a>(values: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut texts = values.into_iter().filter_map(Value::as_str);
    let listed = texts.by_ref().take(MAX_LISTED).collect::<Vec<_>>().join(",");
    match texts.count() {
        0 if listed.is_empty() => Value::Null,
        0 => listed.into(),
        rest => format!("{listed} + {rest} more").into(),
    }
}

/// The names of the entries of the list at `pointer`.
pub fn names(object: &Value, pointer: &str) -> Value {
    list(items(object, pointer).iter().filter_map(|entry| entry.get("name")))
}

pub fn images(object: &Value) -> Value {
    let images = items(object, "/spec/containers").iter().filter_map(|container| container.get("image"));
    list(images.map(|image| image.get("name").unwrap_or(image)))
}
