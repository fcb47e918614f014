#![no_main]

use std::io::Write;

use blocktree::Engine;

// An archive is read from disk. This one has no binary, so nothing of it runs.
libfuzzer_sys::fuzz_target!(|description: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut archive = zip::ZipWriter::new(file.as_file());
    let options = zip::write::SimpleFileOptions::default();
    archive.start_file("modelDescription.xml", options).unwrap();
    archive.write_all(description).unwrap();
    archive.finish().unwrap();
    let model = serde_json::json!({"signals": {"p": {"fmu": file.path(), "inputs": {"u": "t"}}}});
    let _ = blocktree_fuzz::load(&model.to_string(), "", Engine::Interpreter);
});
