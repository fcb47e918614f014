//! Reads a model as far as its errors allow, and keeps all that the service can say about it.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;

use super::address::{Address, Place, holds};
use super::decoded::range_of;
use super::kinds::Kinds;
use super::names::Names;
use super::parts::Part;
use super::problems::Problem;
use super::workspace::Workspace;
use super::yaml::Tree;
use super::{lone_xml, xml};
use crate::compiler;
use crate::foundation::diagnostic::{Diagnostic, Report, Result, Sources, true_path};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::xml::{Element, looks_like_xml};
use crate::foundation::syntax::{text, yaml};
use crate::language::design::{Design, UnitId};
use crate::language::new_sources;
use crate::language::nodes::{NodeId, Type};
use crate::language::read::files::Files;
use crate::language::read::{Edits, read};
use crate::runtime::sim::on_large_stack;

/// One of the model's YAML or XML files.
pub struct SourceFile {
    /// The true path.
    pub path: PathBuf,
    pub text: Arc<str>,
    pub syntax: Syntax,
}

pub enum Syntax {
    Yaml(Box<Part>),
    Xml(Element),
    /// It cannot be parsed.
    Broken,
}

/// How far a model is read.
#[derive(Clone, Copy)]
pub enum Depth {
    /// The file, and those that it imports and extends. The XML that its nodes read is not found.
    Texts,
    Design,
}

/// A design, whose nodes may be broken, with their types.
pub struct Typed {
    pub design: Design,
    node_types: Vec<Type>,
    unit_types: Vec<Type>,
}

pub struct Analysis {
    /// The errors, and then the warnings.
    pub problems: Vec<Problem>,
    /// The units of each algebraic loop. Only a model without errors has any.
    pub loops: Vec<Vec<UnitId>>,
    pub(super) model: PathBuf,
    pub(super) kinds: Kinds,
    pub(super) sources: Sources,
    /// All files as one document, unless one is broken.
    pub(super) document: Option<Item>,
    pub(super) typed: Option<Typed>,
    /// What reading, expanding and typing have found.
    pub(super) report: Report,
    files: Vec<SourceFile>,
    names: OnceLock<Names>,
}

impl SourceFile {
    fn new(path: PathBuf, text: Arc<str>, kinds: &Kinds) -> Self {
        let syntax = if looks_like_xml(&text) {
            crate::foundation::syntax::xml::parse(0, &text).ok().map(Syntax::Xml)
        } else {
            Tree::parse(text.clone()).map(|tree| Syntax::Yaml(Part::of_file(&tree, kinds).into()))
        };
        Self { path, text, syntax: syntax.unwrap_or(Syntax::Broken) }
    }

    pub fn is_xml(&self) -> bool {
        looks_like_xml(&self.text)
    }

    pub fn parts(&self) -> Option<&Part> {
        if let Syntax::Yaml(root) = &self.syntax { Some(root) } else { None }
    }

    pub fn name(&self) -> std::borrow::Cow<'_, str> {
        self.path.file_name().unwrap_or_default().to_string_lossy()
    }

    pub fn place(&self, range: Range<usize>) -> Place {
        Place { file: self.path.clone(), range }
    }
}

impl Typed {
    pub fn of_node(&self, node: NodeId) -> Type {
        self.node_types[node.0 as usize]
    }

    pub fn of_unit(&self, unit: UnitId) -> Type {
        self.unit_types[unit.0 as usize]
    }
}

/// Does work that recurses over nodes. A thread that cannot be started leaves `None`.
pub fn deeply<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    on_large_stack(|| Ok(work())).ok()
}

impl Workspace {
    /// All that is known of a model, or of an XML file that no model reads.
    pub fn analyse(&self, model: &Path) -> Analysis {
        let mut analysis = self.read(model);
        analysis.problems = analysis.find_problems();
        analysis
    }

    /// The same without its `problems` and `loops`, which takes far less time.
    pub fn read(&self, model: &Path) -> Analysis {
        self.read_to(model, Depth::Design)
    }

    pub(super) fn read_to(&self, model: &Path, depth: Depth) -> Analysis {
        let mut analysis = Analysis {
            problems: Vec::new(),
            loops: Vec::new(),
            model: true_path(model),
            kinds: Kinds::default(),
            sources: new_sources(),
            document: None,
            typed: None,
            report: Report::default(),
            files: Vec::new(),
            names: OnceLock::new(),
        };
        analysis.sources.cache = self.cache();
        if deeply(|| analysis.load(depth)).is_none() {
            analysis.report.add(Diagnostic::plain("cannot start a thread to load the model"));
        }
        analysis
    }
}

impl Analysis {
    fn load(&mut self, depth: Depth) {
        let text = text::fetch(&mut self.sources, &self.model, text::LARGEST_MODEL);
        let is_lone_xml = text.is_ok_and(|(_, text)| looks_like_xml(&text));
        self.document = if is_lone_xml {
            lone_xml::model_around(&self.model, &mut self.sources, &mut self.report)
        } else {
            Files::new(&mut self.sources, &mut self.report).load(&self.model, None)
        };
        let mut paths: IndexSet<_> = self.sources.files().map(Path::to_owned).collect();
        if let Some(document) = &self.document {
            self.kinds.learn(document);
        }
        if let (Some(document), Depth::Design) = (&self.document, depth) {
            let file = read(document, &Edits::default(), &mut self.sources, &mut self.report);
            // Only a model can say what the keys of a tree hold.
            let report = if is_lone_xml { &mut Report::default() } else { &mut self.report };
            self.typed =
                compiler::infer(&file, &mut self.sources, report).map(|(design, shapes)| Typed {
                    node_types: (0..design.nodes.len() as u32)
                        .map(|node| shapes.of_node(NodeId(node)))
                        .collect(),
                    unit_types: design.unit_ids().map(|unit| shapes.of_unit(unit)).collect(),
                    design,
                });
        }
        let cached = &self.sources.cache.files;
        let is_tree_file =
            |path: &&Path| cached.get(*path).is_some_and(|(_, text)| looks_like_xml(text));
        paths.extend(self.sources.files().filter(is_tree_file).map(Path::to_owned));
        let texts: IndexSet<_> = paths.iter().filter_map(|path| cached.get(path)).collect();
        for (_, text) in texts.iter().filter(|(_, text)| !looks_like_xml(text)) {
            if let Some(document) = yaml::parse(0, text, &mut Report::default()) {
                self.kinds.learn(&document);
            }
        }
        for (path, text) in texts {
            self.files.push(SourceFile::new(path.clone(), text.clone(), &self.kinds));
        }
    }

    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// It exists while the model has errors too, and then has broken nodes.
    pub fn design(&self) -> Option<&Design> {
        Some(&self.typed.as_ref()?.design)
    }

    /// The model's own YAML and XML files, the model first.
    pub fn files(&self) -> Vec<PathBuf> {
        self.files.iter().map(|file| file.path.clone()).collect()
    }

    pub(super) fn own_files(&self) -> &[SourceFile] {
        &self.files
    }

    pub(super) fn file_number(&self, path: &Path) -> Option<usize> {
        let position = |path: &Path| self.files.iter().position(|file| file.path == path);
        position(path).or_else(|| position(&true_path(path)))
    }

    pub(super) fn own_file(&self, path: &Path) -> Result<&SourceFile> {
        match self.file_number(path) {
            Some(number) => Ok(&self.files[number]),
            None => Err(Diagnostic::plain(format!("{} is no file of this model", path.display()))),
        }
    }

    /// For each source, the number of the file that it is, if it is one of the model's own.
    pub(super) fn files_of_sources(&self) -> Vec<Option<usize>> {
        let number = |source: u32| {
            let (path, _) = self.sources.cache.files.get(self.sources.path(source)?)?;
            self.files.iter().position(|file| file.path == *path)
        };
        (0..self.sources.count()).map(number).collect()
    }

    pub(super) fn names(&self) -> &Names {
        self.names.get_or_init(|| Names::of(self))
    }

    pub(super) fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.report.diagnostics.iter().filter(|diagnostic| !diagnostic.is_warning)
    }

    /// The innermost node, setting or entry that holds a place.
    pub fn address_at(&self, place: &Place) -> Option<Address> {
        let file = self.own_file(&place.file).ok()?;
        // The place of a block scalar takes in the blank lines after it.
        let length = file.text.get(place.range.clone())?.trim_end().len();
        let range = place.range.start..place.range.start + length;
        let mut path = Vec::new();
        match &file.syntax {
            Syntax::Yaml(root) => {
                path.extend(root.around(&range).iter().map(|part| part.step.clone()))
            }
            Syntax::Xml(root) => {
                let is_around = |element: &Element| holds(&range_of(element.span), &range);
                let (_, mut element) = xml::trees(root).find(|(_, tree)| is_around(tree))?;
                path.push(xml::tree_step(element));
                while let Some(index) = element.children.iter().position(is_around) {
                    path.push(index.into());
                    element = &element.children[index];
                }
                let mut attributes = element.attributes.iter();
                let attribute = attributes
                    .find(|(name, value)| holds(&range_of(name.span.to(value.span)), &range));
                path.extend(attribute.map(|(name, _)| name.as_str().into()));
            }
            Syntax::Broken => return None,
        }
        Some(Address { file: file.path.clone(), path })
    }
}
