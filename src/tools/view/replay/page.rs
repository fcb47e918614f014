//! Puts the sources in `page/`, and a run, into one file.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::ZlibEncoder;

use super::contents::Contents;
use super::track::{Track, push_leb128};
use crate::foundation::syntax::xml::escaped;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../../page/src/", $name)))),*] };
}

const FRAME: &str = include_str!("../../../../page/src/index.html");
const STYLE: &str = include_str!("../../../../page/src/style.css");
const MODULES: &[(&str, &str)] = &sources![
    "board.js",
    "camera.js",
    "chart.js",
    "data.js",
    "dom.js",
    "main.js",
    "node.js",
    "plots.js",
    "reasons.js",
    "site.js",
    "state.js",
    "transport.js",
    "tree.js",
    "world.js"
];

/// Each track after its length, deflated, as text.
fn packed(tracks: &[Track]) -> String {
    let mut bytes = Vec::new();
    for track in tracks {
        push_leb128(&mut bytes, track.bytes.len() as u64);
        bytes.extend(&track.bytes);
    }
    let mut deflated = Vec::new();
    ZlibEncoder::new(&bytes[..], Compression::fast())
        .read_to_end(&mut deflated)
        .expect("memory can be read");
    BASE64_STANDARD.encode(deflated)
}

pub fn html(contents: &Contents, tracks: &[Track]) -> String {
    // A page on disk may load no module from a file, but may from an address that holds it.
    let mut modules = serde_json::Map::new();
    for (name, source) in MODULES {
        let address = format!("data:text/javascript;base64,{}", BASE64_STANDARD.encode(source));
        modules.insert(format!("page/{name}"), address.into());
    }
    let imports = serde_json::json!({"imports": modules});
    let json = serde_json::to_string(contents).expect("its keys are text").replace('<', "\\u003c");
    let head = format!(
        "<title>{}</title>\n<style>{}</style>\n<script type=\"importmap\">{imports}</script>\n\
         <script type=\"application/json\" id=\"contents\">{json}</script>\n\
         <script type=\"application/octet-stream\" id=\"tracks\">{}</script>",
        escaped(&contents.title),
        STYLE,
        packed(tracks)
    );
    FRAME.replacen("<title></title>", &head, 1)
}
