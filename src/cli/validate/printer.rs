//! Prints rendered objects as they come, since all of them together can be far larger than the input.

use std::io::{self, BufWriter, Write};

use apiserver::rest::reply::to_yaml;
use serde_json::Value;

const LIST_START: &str = "{\n  \"apiVersion\": \"v1\",\n  \"items\": [";
const LIST_END: &str = "],\n  \"kind\": \"List\",\n  \"metadata\": {}\n}\n";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Output {
    Yaml,
    Json,
}

pub struct Printer<W: Write> {
    out: BufWriter<W>,
    output: Output,
    is_empty: bool,
    /// The first failure. It is held back so that the verdict is the same when a reader such as `head` has left.
    written: io::Result<()>,
}

impl<W: Write> Printer<W> {
    pub fn new(out: W, output: Output) -> Self {
        Printer { out: BufWriter::new(out), output, is_empty: true, written: Ok(()) }
    }

    pub fn print(&mut self, object: &Value) {
        if self.written.is_err() {
            return;
        }
        self.written = match self.output {
            Output::Yaml => write!(self.out, "---\n{}", to_yaml(object).unwrap_or_else(|| format!("{object}\n"))),
            Output::Json => {
                let lead = if self.is_empty { LIST_START } else { "," };
                let indented = format!("\n{object:#}").replace('\n', "\n    ");
                write!(self.out, "{lead}{indented}")
            }
        };
        self.is_empty = false;
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.written?;
        if let Output::Json = self.output {
            let lead = if self.is_empty { LIST_START } else { "\n  " };
            write!(self.out, "{lead}{LIST_END}")?;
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
