//! Puts the sources in `page/`, and perhaps a run, into one file.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::ZlibEncoder;

use super::Reel;
use crate::foundation::syntax::xml::escaped;

macro_rules! sources {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../../../page/src/", $name)))),*]
    };
}

/// Style sheets and modules, each after its name.
type PageSources = &'static [(&'static str, &'static str)];

const FRAME: &str = include_str!("../../../../page/src/index.html");

/// What shows a run.
const VIEWS: PageSources = sources![
    "style.css",
    "board.js",
    "camera.js",
    "chart.js",
    "data.js",
    "diagram.js",
    "dom.js",
    "focus.js",
    "gestures.js",
    "node.js",
    "plots/density.js",
    "plots/frame.js",
    "plots/list.js",
    "plots/phase.js",
    "plots/time.js",
    "plots/zoom.js",
    "reasons.js",
    "remarks.js",
    "site.js",
    "stage.js",
    "state.js",
    "text.js",
    "tracks.js",
    "transport.js",
    "tree.js",
    "views.js",
    "world.js",
];

/// What edits its model.
const WORKBENCH: PageSources = sources![
    "bench/main.js",
    "bench/actions.js",
    "bench/diagram-drag.js",
    "bench/diagram-edits.js",
    "bench/diagram.js",
    "bench/dialog.js",
    "bench/drag.js",
    "bench/field.js",
    "bench/inspector.js",
    "bench/lists.js",
    "bench/live.js",
    "bench/marks.js",
    "bench/model.js",
    "bench/notices.js",
    "bench/palette.js",
    "bench/params.js",
    "bench/parts.js",
    "bench/server.js",
    "bench/style.css",
    "bench/tree-drag.js",
    "bench/tree-edits.js",
    "bench/tree-spots.js",
    "bench/tree.js",
    "feed.js",
];

/// A page that starts with the first of `own`. `more` goes into its head.
fn page(title: &str, own: PageSources, more: &str) -> String {
    let mut style = String::new();
    let mut modules = serde_json::Map::new();
    for (name, source) in VIEWS.iter().chain(own) {
        if name.ends_with(".css") {
            style += source;
            continue;
        }
        // A page on disk may load no module from a file, but may from an address that holds it.
        let address = format!("data:text/javascript;base64,{}", BASE64_STANDARD.encode(source));
        modules.insert(format!("page/{name}"), address.into());
    }
    let imports = serde_json::json!({"imports": modules});
    let (main, _) = own[0];
    let head = format!(
        "<title>{}</title>\n<style>{style}</style>\n<script type=\"importmap\">{imports}</script>\n\
         <script type=\"module\">import \"page/{main}\";</script>\n{more}",
        escaped(title),
    );
    FRAME.replacen("<title></title>", &head, 1)
}

/// The page that holds a whole run.
pub fn replay(title: &str, reel: &Reel) -> String {
    let mut deflated = Vec::new();
    ZlibEncoder::new(&reel.tracks[..], Compression::fast())
        .read_to_end(&mut deflated)
        .expect("memory can be read");
    let run = format!(
        "<script type=\"application/json\" id=\"contents\">{}</script>\n\
         <script type=\"application/octet-stream\" id=\"tracks\">{}</script>",
        reel.contents.get().replace('<', "\\u003c"),
        BASE64_STANDARD.encode(deflated)
    );
    page(title, sources!["replay.js"], &run)
}

/// The page that asks a server for its model and its runs.
pub fn workbench_page(title: &str) -> String {
    page(title, WORKBENCH, include_str!("../../../../page/src/bench/parts.html"))
}

/// The page that asks a server for a run which a host steps.
pub fn watching_page(title: &str) -> String {
    page(title, sources!["watching.js", "feed.js"], "")
}
