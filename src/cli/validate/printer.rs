//! Prints rendered objects as they come, since all of them together can be far larger than the input.

use std::io::{self, BufWriter, Write};

use apiserver::offline::to_yaml;
use serde_json::Value;

const LIST_START: &str = "{\n  \"apiVersion\": \"v1\",\n  \"items\": [";
const LIST_END: &str = "],\n  \"kind\": \"List\",\n  \"metadata\": {}\n}\n";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Output {
    Yaml,
    Json,
}

/// Writes objects as YAML documents, or as the items of one JSON List.
pub struct Printer<W: Write> {
    out: BufWriter<W>,
    output: Output,
    is_empty: bool,
    /// The first write error. It is held back so that rendering goes on, and the exit code is the same if the pipe is
    /// closed early.
    written: io::Result<()>,
}

impl<W: Write> Printer<W> {
    /// Makes a printer that has printed nothing.
    pub fn new(out: W, output: Output) -> Self {
        Printer { out: BufWriter::new(out), output, is_empty: true, written: Ok(()) }
    }

    /// Prints one object, unless an earlier write has failed.
    pub fn print(&mut self, object: &Value) {
        if self.written.is_err() {
            return;
        }
        self.written = match self.output {
            Output::Yaml => write!(self.out, "---\n{}", to_yaml(object).unwrap_or_else(|| format!("{object}\n"))),
            Output::Json => {
                let prefix = if self.is_empty { LIST_START } else { "," };
                let indented = format!("\n{object:#}").replace('\n', "\n    ");
                write!(self.out, "{prefix}{indented}")
            }
        };
        self.is_empty = false;
    }

    /// Ends the output, and returns the first write error.
    pub fn finish(mut self) -> io::Result<()> {
        self.written?;
        if let Output::Json = self.output {
            let prefix = if self.is_empty { LIST_START } else { "\n  " };
            write!(self.out, "{prefix}{LIST_END}")?;
        }
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn json_is_printed_as_one_list() {
        for count in 0..3 {
            let objects = vec![json!({"kind": "A", "spec": {"text": "two\nlines"}}); count];
            let mut printed = Vec::new();
            let mut printer = Printer::new(&mut printed, Output::Json);
            objects.iter().for_each(|object| printer.print(object));
            printer.finish().unwrap();
            let list = json!({"apiVersion": "v1", "kind": "List", "metadata": {}, "items": objects});
            assert_eq!(String::from_utf8(printed).unwrap(), format!("{list:#}\n"));
        }
    }
}
