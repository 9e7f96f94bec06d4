//! The comments of a template, and the description and markers that they give a field.

use std::collections::HashMap;

const MAX_DESCRIPTION_CHARS: usize = 2000;

#[derive(Default)]
pub struct Notes {
    pub description: String,
    pub is_immutable: bool,
}

/// The comments by line number, each with whether it has the line to itself.
#[derive(Default)]
pub struct Comments<'a>(HashMap<usize, (&'a str, bool)>);

impl<'a> Comments<'a> {
    pub fn add(&mut self, line: usize, text: &'a str, is_alone: bool) {
        self.0.insert(line, (text.trim(), is_alone));
    }

    /// Takes the block that ends just above a line, so that only the line's first field gets it.
    pub fn take_above(&mut self, line: usize) -> Vec<&'a str> {
        let mut block: Vec<_> = (0..line).rev().map_while(|above| self.take(above, true)).collect();
        block.reverse();
        block
    }

    pub fn take_after(&mut self, line: usize) -> Option<&'a str> {
        self.take(line, false)
    }

    fn take(&mut self, line: usize, is_alone: bool) -> Option<&'a str> {
        self.0.get(&line).filter(|comment| comment.1 == is_alone)?;
        self.0.remove(&line).map(|(text, _)| text)
    }
}

impl Notes {
    /// The description is the text of `+usage=`, or failing that the lines without a marker.
    pub fn of(lines: &[&str]) -> Self {
        let is_prose = |line: &&str| !line.starts_with('+');
        let mut from_usage = lines.iter().copied().skip_while(|line| !line.starts_with("+usage="));
        let prose: Vec<&str> = match from_usage.next().and_then(|line| line.strip_prefix("+usage=")) {
            Some(first) => [first].into_iter().chain(from_usage.take_while(is_prose)).collect(),
            None => lines.iter().copied().filter(is_prose).collect(),
        };
        Notes {
            description: prose.join("\n").trim().chars().take(MAX_DESCRIPTION_CHARS).collect(),
            is_immutable: lines.contains(&"+immutable"),
        }
    }
}
