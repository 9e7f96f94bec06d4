//! The columns and cells that `kubectl get` prints.

use std::io::Write;

use jiff::Timestamp;
use machinery::encoded::Encoded;
use machinery::resource::{Cell, Column};
use serde_json::{Value, json};

/// This byte marks where the age goes in a row's cached cells. It never occurs in JSON.
const AGE_MARK: u8 = 0;

pub fn column_definitions(columns: &[Column]) -> Value {
    let define = |name: &str, cell_type: &str, format: &str, description: &str, wide: bool| json!({"name": name, "type": cell_type, "format": format, "description": description, "priority": u8::from(wide)});
    let own = Column::with_age(columns)
        .map(|column| define(column.name, column.cell_type, "", column.description, column.wide));
    let name = define("Name", "string", "name", "The object's name, unique within its namespace.", false);
    std::iter::once(name).chain(own).collect()
}

/// Appends the row's `cells` array. Only the age is worked out for each reader.
pub fn write_cells(out: &mut Vec<u8>, object: &Encoded, columns: &[Column], now: Timestamp) {
    let cells = object.table_cells(|| {
        let value = object.decode().unwrap_or_default();
        let mut cells = format!("[{}", Value::from(object.name())).into_bytes();
        for column in Column::with_age(columns) {
            let _ = match column.cell {
                Cell::Age => cells.write_all(&[b',', AGE_MARK]),
                cell => write!(cells, ",{}", cell.of(&value)),
            };
        }
        cells.push(b']');
        cells
    });
    let mut parts = cells.rsplitn(2, |byte| *byte == AGE_MARK);
    let after = parts.next();
    let before = parts.next();
    out.extend_from_slice(before.unwrap_or_default());
    let _ = match object.created() {
        Some(created) => write!(out, "\"{}\"", age(now.as_second() - created.as_second())),
        None => write!(out, "null"),
    };
    out.extend_from_slice(after.unwrap_or_default());
}

/// Formats an age with two or three significant figures, using kubectl's thresholds.
fn age(seconds: i64) -> String {
    let minutes = seconds / 60;
    let hours = seconds / 3600;
    let days = seconds / 86_400;
    let pair = |large: i64, large_unit: char, small: i64, small_unit: char| match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit}{small}{small_unit}"),
    };
    match () {
        () if seconds < -1 => "<invalid>".to_owned(),
        () if seconds < 120 => format!("{}s", seconds.max(0)),
        () if minutes < 10 => pair(minutes, 'm', seconds % 60, 's'),
        () if hours < 3 => format!("{minutes}m"),
        () if hours < 8 => pair(hours, 'h', minutes % 60, 'm'),
        () if hours < 48 => format!("{hours}h"),
        () if days < 8 => pair(days, 'd', hours % 24, 'h'),
        () if days < 2 * 365 => format!("{days}d"),
        () if days < 8 * 365 => pair(days / 365, 'y', days % 365, 'd'),
        () => format!("{}y", days / 365),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ages_read_as_in_kubectl() {
        let day = 86_400;
        let ages = [-5, -1, 119, 120, 125, 600, 10_799, 10_860, day, 2 * day + 3600, 9 * day, 731 * day, 3000 * day];
        let expected =
            ["<invalid>", "0s", "119s", "2m", "2m5s", "10m", "179m", "3h1m", "24h", "2d1h", "9d", "2y1d", "8y"];
        assert_eq!(ages.map(super::age), expected);
    }
}
