//! Finds the subtrees that a file calls but does not hold, in the XML files of some folders.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use super::called_tree;
use super::forest::Forest;
use crate::foundation::diagnostic::{Diagnostic, Result, Sources, Span};
use crate::foundation::syntax::document::Text;

/// A folder with more entries than this is hardly meant as a library.
const MOST_ENTRIES: usize = 100_000;

/// The trees of one file of the library.
struct Shelf {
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
        let mut shelves = Vec::new();
        for (place, (folder, span)) in folders.iter().enumerate() {
            for path in
                xml_files(folder, sources).map_err(|error| Diagnostic { span: *span, ..error })?
            {
                let rank = (place, path.components().count());
                // A package also holds manifests and launch files, which are no trees.
                match Forest::load(&path, None, sources) {
                    Ok(forest) => shelves.push(Shelf { rank, path, forest }),
                    Err(error) if error.message == super::forest::NO_TREE_FILE => {}
                    Err(error) => self.unreadable.push(format!(
                        "{} was passed over: {}",
                        path.display(),
                        error.message
                    )),
                }
            }
        }
        shelves.sort_by_key(|shelf| shelf.rank);
        let first =
            self.main(main).map(|(id, _)| Arc::from(id)).ok().or(main.map(|id| id.text.clone()));
        // The trees that are borrowed are no candidates for the main one.
        if let Some(id) = first.as_ref().filter(|id| self.trees.contains_key(*id)) {
            self.own = vec![id.clone()];
        }
        let mut needed: IndexSet<Arc<str>> = first.into_iter().collect();
        for next in 0.. {
            let Some(id) = needed.get_index(next).cloned() else { break };
            if !self.trees.contains_key(&id) {
                self.take_tree(&id, &mut shelves)?;
            }
            let Some(tree) = self.trees.get(&id) else { continue };
            tree.root.visit(&mut |element| {
                needed.extend(called_tree(element).map(|id| id.text.clone()))
            });
        }
        for (id, model) in shelves.into_iter().flat_map(|shelf| shelf.forest.models) {
            // A subtree's ports are those that its own file gives it.
            if model.tag.as_str() != "SubTree" {
                self.models.entry(id).or_insert(model);
            }
        }
        Ok(())
    }

    fn take_tree(&mut self, id: &Arc<str>, shelves: &mut [Shelf]) -> Result<()> {
        // A file that only includes a tree comes after any that holds it.
        let is_held = shelves.iter().any(|shelf| shelf.forest.own.contains(id));
        let has_it = |shelf: &&mut Shelf| {
            if is_held {
                shelf.forest.own.contains(id)
            } else {
                shelf.forest.trees.contains_key(id)
            }
        };
        let mut holders = shelves.iter_mut().filter(has_it);
        let Some(shelf) = holders.next() else { return Ok(()) };
        let place = |shelf: &Shelf| shelf.forest.trees[id].root.tag.span;
        if let Some(other) = holders.next().filter(|other| is_held && other.rank == shelf.rank) {
            let message = format!(
                "both {} and {} have a tree `{id}`",
                shelf.path.display(),
                other.path.display()
            );
            return Err(Diagnostic::error(place(shelf), message)
                .note(place(other), "the other one")
                .hint("put the folder of the one that you mean first in the library"));
        }
        self.trees.extend(shelf.forest.trees.shift_remove_entry(id));
        self.models.extend(shelf.forest.models.shift_remove_entry(id));
        Ok(())
    }
}
