//! Building blocks for the columns of `kubectl get`.

use machinery::json::items;
use machinery::resource::{Cell, Column};
use serde_json::Value;

/// A cell lists this many entries, and only counts the rest.
const MAX_LISTED: usize = 4;

/// The wide column that shows the first line of an object's description.
pub const DESCRIPTION: Column = wide(text(
    "Description",
    "What the object's annotations say it is for.",
    Cell::Computed(|object| description(object).and_then(|text| text.lines().next()).into()),
));

/// The description column in the form that KubeVela's definitions have.
pub const VELA_DESCRIPTION: Column =
    text("DESCRIPTION", "What it is for.", Cell::At("/metadata/annotations/definition.oam.dev~1description"));

/// The age column, with the heading in capitals as in KubeVela's CRDs.
pub const AGE: Column = Column { name: "AGE", ..Column::AGE };
/// The age column of those KubeVela kinds whose CRDs have none. It shows only with `-o wide`.
pub const WIDE_AGE: Column = wide(AGE);

/// The wide column that lists the names of a component's parameters.
pub const PARAMETERS: Column = wide(text(
    "Parameters",
    "What a configuration may set.",
    Cell::Computed(|object| names(object, "/spec/parameters")),
));

/// The column that shows the status of the `Synced` condition.
pub const SYNCED: Column = text("Synced", "Whether the controller has applied the spec.", Cell::Condition("Synced"));

/// Builds a column of strings.
pub const fn text(name: &'static str, description: &'static str, cell: Cell) -> Column {
    Column { name, cell_type: "string", description, wide: false, cell }
}

/// Builds a column of integers.
pub const fn integer(name: &'static str, description: &'static str, cell: Cell) -> Column {
    Column { cell_type: "integer", ..text(name, description, cell) }
}

/// Builds a column of booleans.
pub const fn boolean(name: &'static str, description: &'static str, cell: Cell) -> Column {
    Column { cell_type: "boolean", ..text(name, description, cell) }
}

/// Makes a column show only with `-o wide`.
pub const fn wide(column: Column) -> Column {
    Column { wide: true, ..column }
}

/// Returns the description in an object's annotations, under OAM's key or KubeVela's.
pub fn description(object: &Value) -> Option<&str> {
    let annotations = object.pointer("/metadata/annotations")?;
    ["description", "definition.oam.dev/description"].iter().find_map(|key| annotations.get(key)?.as_str())
}

/// Formats the strings among `values` as `a,b,c,d + 2 more`.
pub fn list<'a>(values: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut texts = values.into_iter().filter_map(Value::as_str);
    let listed = texts.by_ref().take(MAX_LISTED).collect::<Vec<_>>().join(",");
    match texts.count() {
        0 if listed.is_empty() => Value::Null,
        0 => listed.into(),
        rest => format!("{listed} + {rest} more").into(),
    }
}

/// Lists the names of the entries of the list at `pointer`.
pub fn names(object: &Value, pointer: &str) -> Value {
    list(items(object, pointer).iter().filter_map(|entry| entry.get("name")))
}

/// Lists the images of an object's containers.
pub fn images(object: &Value) -> Value {
    let images = items(object, "/spec/containers").iter().filter_map(|container| container.get("image"));
    list(images.map(|image| image.get("name").unwrap_or(image)))
}
