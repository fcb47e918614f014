#![no_main]

const TREE: &str = r#"<root BTCPP_format="4"><BehaviorTree ID="Main" _fullpath="">
<ReactiveSequence _uid="1"><IsClear _uid="2"/><Timeout _uid="3" msec="200"><Drive _uid="4"/></Timeout></ReactiveSequence>
</BehaviorTree></root>"#;

// A log is read from disk. Input that does not open as a log does is taken for the changes of `TREE`.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let length = (TREE.len() as u32).to_le_bytes();
    let header = [b"BTCPP4-FileLogger2\x01", &length[..], TREE.as_bytes(), &[0; 8]].concat();
    let log = if bytes.starts_with(b"B") { bytes.to_vec() } else { [&header, bytes].concat() };
    let file = tempfile::Builder::new().suffix(".btlog").tempfile().unwrap();
    std::fs::write(&file, log).unwrap();
    let model = serde_json::json!({"tree": {"xml": file.path(), "log": file.path()}});
    blocktree_fuzz::runs_or_fails(&model.to_string(), "");
});
