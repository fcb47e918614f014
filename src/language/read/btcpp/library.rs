//! Finds the subtrees that a file calls but does not hold, in the XML files of some folders.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use super::called_tree;
use super::forest::{Forest, NO_TREE_FILE};
use crate::foundation::diagnostic::{Diagnostic, Result, Sources, Span};
use crate::foundation::syntax::document::Text;

/// A folder with more entries than this is hardly meant as a library.
const MOST_ENTRIES: usize = 100_000;

/// The trees of one file of the library.
struct LibraryFile {
    /// Its folder's place in the list, and how deep below that it lies. The least wins.
    rank: (usize, usize),
    path: PathBuf,
    forest: Forest,
}

/// The XML files in a folder and below it. A cluster's worker has only those of the cache.
fn xml_files(folder: &Path, sources: &Sources) -> Result<Vec<PathBuf>> {
    let is_xml =
        |path: &PathBuf| path.extension().is_some_and(|own| own.eq_ignore_ascii_case("xml"));
    let cached = sources.cache.files.keys().filter(|path| path.starts_with(folder)).cloned();
    let mut paths: Vec<_> = cached.filter(is_xml).collect();
    let walk = walkdir::WalkDir::new(folder).into_iter();
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
    };
    let entries: Vec<_> = walk.filter_entry(is_shown).flatten().take(MOST_ENTRIES + 1).collect();
    let refusal = |why: &str| {
        Diagnostic::plain(format!("cannot look for subtrees in {}: {why}", folder.display()))
            .hint("name the folder that holds the XML files of your trees")
    };
    if entries.len() > MOST_ENTRIES {
        return Err(refusal("it has more than the limit of 100,000 entries"));
    }
    if paths.is_empty() && !folder.is_dir() {
        return Err(refusal("it is no folder"));
    }
    paths.extend(entries.into_iter().map(walkdir::DirEntry::into_path).filter(is_xml));
    paths.sort();
    paths.dedup();
    Ok(paths)
}

impl Forest {
    /// Adds the trees that the main one needs, and the models of nodes.
    pub fn borrow_from(
        &mut self,
        folders: &[(PathBuf, Option<Span>)],
        main: Option<&Text>,
        sources: &mut Sources,
    ) -> Result<()> {
        let mut files = Vec::new();
        for (place, (folder, span)) in folders.iter().enumerate() {
            for path in
                xml_files(folder, sources).map_err(|error| Diagnostic { span: *span, ..error })?
            {
                let rank = (place, path.components().count());
                // A package also holds manifests and launch files, which are no trees.
                match Forest::load(&path, None, sources) {
                    Ok(forest) => files.push(LibraryFile { rank, path, forest }),
                    Err(error) if error.message == NO_TREE_FILE => {}
                    Err(error) => self.unreadable.push(format!(
                        "{} was passed over: {}",
                        path.display(),
                        error.message
                    )),
                }
            }
        }
        files.sort_by_key(|file| file.rank);
        let first = match self.main(main) {
            Ok((id, _)) => Some(Arc::from(id)),
            Err(_) => main.map(|id| id.text.clone()),
        };
        if let Some(id) = first {
            // The trees that are borrowed are no candidates for the main one.
            if self.trees.contains_key(&id) {
                self.own = vec![id.clone()];
            }
            self.take_called_trees(id, &mut files)?;
        }
        for (id, model) in files.into_iter().flat_map(|file| file.forest.models) {
            // A subtree's ports are those that its own file gives it.
            if model.tag.as_str() != "SubTree" {
                self.models.entry(id).or_insert(model);
            }
        }
        Ok(())
    }

    /// Takes from the library each missing tree that `first` calls, directly or not.
    fn take_called_trees(&mut self, first: Arc<str>, files: &mut [LibraryFile]) -> Result<()> {
        let mut needed = IndexSet::from([first]);
        let mut next = 0;
        while let Some(id) = needed.get_index(next).cloned() {
            next += 1;
            if !self.trees.contains_key(&id) {
                self.take_tree(&id, files)?;
            }
            let Some(tree) = self.trees.get(&id) else { continue };
            tree.root.visit(&mut |element| {
                if let Some(called) = called_tree(element) {
                    needed.insert(called.text.clone());
                }
            });
        }
        Ok(())
    }

    fn take_tree(&mut self, id: &Arc<str>, files: &mut [LibraryFile]) -> Result<()> {
        // A file that only includes a tree comes after any that holds it.
        let is_held = files.iter().any(|file| file.forest.own.contains(id));
        let has_it = |file: &&mut LibraryFile| {
            if is_held { file.forest.own.contains(id) } else { file.forest.trees.contains_key(id) }
        };
        let mut holders = files.iter_mut().filter(has_it);
        let Some(file) = holders.next() else { return Ok(()) };
        let place = |file: &LibraryFile| file.forest.trees[id].root.tag.span;
        if is_held
            && let Some(other) = holders.next()
            && other.rank == file.rank
        {
            let message = format!(
                "both {} and {} have a tree `{id}`",
                file.path.display(),
                other.path.display()
            );
            return Err(Diagnostic::error(place(file), message)
                .note(place(other), "the other one")
                .hint("put the folder of the one that you mean first in the library"));
        }
        self.trees.extend(file.forest.trees.shift_remove_entry(id));
        self.models.extend(file.forest.models.shift_remove_entry(id));
        Ok(())
    }
}
