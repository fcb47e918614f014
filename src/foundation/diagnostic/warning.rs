//! A warning on its way from the stage that found it to whoever shows it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Diagnostic, Location, Sources, Span};

/// A diagnostic with the sources that it points into, so that it can leave its model. It becomes
/// text only when it is displayed.
#[derive(Clone)]
pub struct Warning {
    pub diagnostic: Diagnostic,
    place: Place,
}

#[derive(Clone)]
enum Place {
    None,
    /// Its lines are quoted.
    Quoted(Arc<Sources>),
    /// It is named after the message, on the same line.
    Named(Location),
}

impl Warning {
    /// A warning with no place.
    pub fn new(message: impl Into<String>) -> Self {
        let diagnostic = Diagnostic { is_warning: true, ..Diagnostic::plain(message) };
        Self { diagnostic, place: Place::None }
    }

    pub fn quoting(diagnostic: Diagnostic, sources: &Sources) -> Self {
        Self { diagnostic, place: Place::Quoted(Arc::new(sources.clone())) }
    }

    /// A warning that takes one line, as it must among the lines of a run.
    pub fn naming(message: String, span: Span, sources: &Sources) -> Self {
        let diagnostic = Diagnostic::warning(span, message);
        Self { diagnostic, place: Place::Named(sources.location(span)) }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.place {
            Place::None => f.write_str(&self.diagnostic.render(&Sources::default())),
            Place::Quoted(sources) => f.write_str(&self.diagnostic.render(sources)),
            Place::Named(Location { file, line, column }) => {
                write!(f, "warning: {} ({file}:{line}:{column})", self.diagnostic.message)
            }
        }
    }
}

impl fmt::Debug for Warning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self}")
    }
}

/// In JSON, a warning is its text.
impl serde::Serialize for Warning {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Two warnings are the same if a reader would find them so. Their spans cannot tell, since two
/// models number their sources differently.
impl PartialEq for Warning {
    fn eq(&self, other: &Self) -> bool {
        self.diagnostic.message == other.diagnostic.message && self.to_string() == other.to_string()
    }
}

impl Eq for Warning {}

impl Hash for Warning {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.diagnostic.message.hash(state);
    }
}

/// Each warning as text.
pub fn texts<'a>(warnings: impl IntoIterator<Item = &'a Warning>) -> Vec<String> {
    warnings.into_iter().map(Warning::to_string).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_keeps_its_place_as_data_and_shows_it_as_text() {
        let mut sources = Sources::default();
        let span = Span::new(sources.add_text("m.yaml", "a: 1\nb: x\n"), 8, 9);
        let named = Warning::naming("odd".into(), span, &sources);
        assert_eq!(named.diagnostic.span, Some(span));
        assert_eq!(named.to_string(), "warning: odd (m.yaml:2:4)");
        let quoted = Warning::quoting(Diagnostic::warning(span, "odd"), &sources);
        assert!(quoted.to_string().contains("b: x"), "{quoted}");
        assert_ne!(named, quoted);
        assert_eq!(Warning::new("odd").to_string(), "warning: odd");
    }
}
