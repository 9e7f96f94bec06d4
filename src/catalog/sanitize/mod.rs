//! Turns any JSON Schema into one that is safe to publish.
//!
//! The cluster merges our OpenAPI into its own, and one schema that a Go parser rejects breaks that
//! document for every client. So nothing is passed through. A schema is read into a [`Summary`] of
//! the few things that document a field, and from that a structural [`Schema`] is made, which cannot
//! express a reference, an array without items or an extension. The result only documents: writes
//! are checked against the original.

mod read;
mod structural;
mod summary;
#[cfg(test)]
mod tests;
mod text;

use machinery::schema::{Schema, Shape};
use serde_json::Value;

use summary::Summary;
pub use text::{printable, sentences};

/// One schema may take about this many bytes in a document. A Deployment's spec takes half of it.
pub const MAX_SCHEMA_BYTES: usize = 1 << 20;
/// These are the numbers of levels of fields to try to show. A schema that is too large at one depth is tried at the
/// next.
const DEPTHS: [usize; 6] = [24, 8, 5, 3, 2, 1];

pub struct Sanitized {
    pub schema: Schema,
    /// An estimate of the schema's size in a document.
    pub bytes: usize,
}

/// Makes a schema that is safe to publish. `follow` gives the target of a `$ref`.
pub fn sanitize<'a>(root: &'a Value, follow: &dyn Fn(&str) -> Option<&'a Value>) -> Sanitized {
    match DEPTHS.into_iter().find_map(|depth| read::summarize(root, follow, depth)) {
        Some((summary, bytes)) => Sanitized { schema: Summary::into_schema(summary), bytes },
        None => Sanitized { schema: anything("Its schema is too large to show here."), bytes: 0 },
    }
}

/// Makes a schema that accepts anything, and whose description says why.
pub fn anything(why: &str) -> Schema {
    Schema { description: why.to_owned(), default: None, shape: Shape::Any }
}
