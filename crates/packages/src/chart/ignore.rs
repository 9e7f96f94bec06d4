//! `.helmignore`, as Helm reads it.

/// Helm leaves out hidden templates, such as an editor's, whatever the file says.
const DEFAULT_RULE: &str = "templates/.?*";

/// The rules that say which files of a chart's folder are not part of the chart.
#[derive(Debug)]
pub struct HelmIgnore {
    rules: Vec<Rule>,
}

#[derive(Debug)]
struct Rule {
    /// The pattern for each name of a path.
    names: Vec<Vec<Token>>,
    /// Whether the rule is for a whole path, and not for its last name.
    is_anchored: bool,
    is_negated: bool,
    is_for_folders: bool,
}

#[derive(Debug)]
enum Token {
    AnyText,
    /// One character that is in one of the ranges, or, if `is_negated`, in none.
    One {
        ranges: Vec<(char, char)>,
        is_negated: bool,
    },
}

impl HelmIgnore {
    /// Reads the text of the file, which is empty if there is none.
    pub fn new(text: &str) -> HelmIgnore {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).chain([DEFAULT_RULE]);
        HelmIgnore { rules: lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(Rule::new).collect() }
    }

    /// Whether a file, or a folder with all that is in it, is left out. `path` starts at the chart's folder.
    pub fn ignores(&self, path: &str, is_folder: bool) -> bool {
        // Unlike in git, a rule with `!` takes nothing back. It leaves out whatever it does not match.
        self.rules.iter().any(|rule| ((is_folder || !rule.is_for_folders) && rule.matches(path)) != rule.is_negated)
    }
}

impl Rule {
    fn new(line: &str) -> Rule {
        let pattern = line.strip_prefix('!').unwrap_or(line);
        let pattern = pattern.strip_suffix('/').unwrap_or(pattern);
        Rule {
            names: pattern.strip_prefix('/').unwrap_or(pattern).split('/').map(tokens).collect(),
            is_anchored: pattern.contains('/'),
            is_negated: line.starts_with('!'),
            is_for_folders: line.ends_with('/'),
        }
    }

    fn matches(&self, path: &str) -> bool {
        let names: Vec<&str> = path.rsplit('/').take(if self.is_anchored { usize::MAX } else { 1 }).collect();
        names.len() == self.names.len() && self.names.iter().rev().zip(names).all(|(tokens, name)| fits(tokens, name))
    }
}

fn tokens(pattern: &str) -> Vec<Token> {
    let mut letters = pattern.chars().peekable();
    let mut tokens = Vec::new();
    while let Some(letter) = letters.next() {
        tokens.push(match letter {
            '*' => Token::AnyText,
            '?' => Token::One { ranges: Vec::new(), is_negated: true },
            '[' => {
                let is_negated = letters.next_if_eq(&'^').is_some();
                let mut ranges = Vec::new();
                while let Some(first) = letters.next().filter(|letter| *letter != ']') {
                    let last = letters.next_if_eq(&'-').and_then(|_| letters.next());
                    ranges.push((first, last.unwrap_or(first)));
                }
                Token::One { ranges, is_negated }
            }
            _ => {
                let letter = if letter == '\\' { letters.next().unwrap_or(letter) } else { letter };
                Token::One { ranges: vec![(letter, letter)], is_negated: false }
            }
        });
    }
    tokens
}

/// Whether a name fits a pattern. After a mismatch, only the latest `*` needs to take one more character.
fn fits(mut tokens: &[Token], name: &str) -> bool {
    let mut rest = name.chars();
    let mut retry = None;
    loop {
        let before = rest.clone();
        match (tokens, rest.next()) {
            ([], None) => return true,
            ([Token::AnyText, after @ ..], _) => {
                retry = Some((after, before.clone()));
                (tokens, rest) = (after, before);
            }
            ([Token::One { ranges, is_negated }, after @ ..], Some(letter))
                if ranges.iter().any(|(first, last)| (*first..=*last).contains(&letter)) != *is_negated =>
            {
                tokens = after;
            }
            _ => {
                let Some((after, from)) = &mut retry else { return false };
                if from.next().is_none() {
                    return false;
                }
                (tokens, rest) = (*after, from.clone());
            }
        }
    }
}
