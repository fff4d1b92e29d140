//! A rule file, and errors that point into it.

use std::ops::Range;
use std::sync::Arc;

use codespan_reporting::diagnostic::{Diagnostic, Label};
use codespan_reporting::files::SimpleFile;
use codespan_reporting::term;

/// The name and the text of a rule file.
#[derive(Clone, Debug)]
pub struct Source(Arc<SimpleFile<String, String>>);

/// What is wrong with a rule file. It displays with the file, the line and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct RuleError(String);

/// Longer lines are not quoted in errors.
const MAX_QUOTED_LINE: usize = 500;

/// The source of a rule that no file holds.
impl Default for Source {
    fn default() -> Source {
        Source::new("", "")
    }
}

impl Source {
    pub fn new(name: &str, text: &str) -> Source {
        Source(Arc::new(SimpleFile::new(name.into(), text.trim_start_matches('\u{feff}').into())))
    }

    pub fn text(&self) -> &str {
        self.0.source()
    }

    /// The first place within `span` where `word` stands alone and outside a comment, or else its start.
    pub fn find(&self, span: &Range<usize>, word: &str) -> Range<usize> {
        let text = &self.text()[span.clone()];
        let is_edge = |c: Option<char>| c.is_none_or(|c| c.is_whitespace() || "();".contains(c));
        let stands_alone = |&at: &usize| {
            let line = text[..at].rsplit('\n').next().unwrap_or_default();
            is_edge(line.chars().next_back()) && is_edge(text[at + word.len()..].chars().next()) && !line.contains(';')
        };
        let found = text.match_indices(word).map(|(at, _)| at).find(stands_alone);
        found.map_or(span.start..span.start, |at| span.start + at..span.start + at + word.len())
    }

    pub fn error(&self, span: Range<usize>, message: String, note: Option<String>) -> RuleError {
        let label = Label::primary((), span);
        let diagnostic = Diagnostic::error().with_message(&message).with_label(label).with_notes_iter(note);
        let mut config = term::Config::default();
        if self.text().lines().any(|line| line.len() > MAX_QUOTED_LINE) {
            config.display_style = term::DisplayStyle::Medium;
        }
        let text = term::emit_into_string(&config, &*self.0, &diagnostic).unwrap_or(message);
        RuleError(text.strip_prefix("error: ").unwrap_or(&text).trim_end().into())
    }
}
