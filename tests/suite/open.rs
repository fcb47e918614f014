//! The server of `blocktree open`: whom it lets in, and what it does to files. `page/test` has its gestures.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::{Folder, has_program};

const MODEL: &str = "params:\n  k: 1  # the gain\nsignals:\n  y: k * t\n";

pub struct Opened {
    server: Child,
    /// As in `127.0.0.1:1234`.
    host: String,
    /// The secret, between slashes.
    home: String,
    /// The number of the latest message that was read.
    latest: u64,
}

struct Reply {
    status: u16,
    head: String,
    body: Vec<u8>,
}

impl Drop for Opened {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}

impl Opened {
    pub fn new(folder: &Folder, arguments: &str) -> Self {
        let mut command = folder.command();
        command.args(["open", "--no-browser"]).args(arguments.split(' ')).stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let mut address = String::new();
        BufReader::new(server.stdout.take().unwrap()).read_line(&mut address).unwrap();
        let (host, secret) =
            address.trim().strip_prefix("http://").unwrap().split_once('/').unwrap();
        Self { server, host: host.to_owned(), home: format!("/{secret}"), latest: 0 }
    }

    /// `headers` are whole lines.
    fn send(&self, method: &str, path: &str, headers: &str, body: &str) -> Reply {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let length = body.len();
        let head =
            format!("{method} {path} HTTP/1.1\r\nConnection: close\r\nContent-Length: {length}");
        write!(stream, "{head}\r\n{headers}\r\n\r\n{body}").unwrap();
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        let end = bytes.windows(4).position(|four| four == b"\r\n\r\n").unwrap();
        let head = String::from_utf8(bytes[..end].to_vec()).unwrap();
        Reply { status: head[9..12].parse().unwrap(), head, body: bytes[end + 4..].to_vec() }
    }

    fn as_page(&self, method: &str, path: &str, body: &str) -> Reply {
        self.send(method, &format!("{}{path}", self.home), &format!("Host: {}", self.host), body)
    }

    fn ask(&self, question: Value) -> Value {
        serde_json::from_slice(&self.as_page("POST", "ask", &question.to_string()).body).unwrap()
    }

    /// Waits for the next message on one of these topics.
    fn next(&mut self, topics: &[&str]) -> Value {
        loop {
            let reply = self.as_page("GET", &format!("next?after={}", self.latest), "");
            assert_eq!(reply.status, 200, "nothing was said of {topics:?}");
            let number = reply.head.lines().find_map(|line| line.strip_prefix("X-Number: "));
            self.latest = number.unwrap().parse().unwrap();
            let length = u32::from_le_bytes(reply.body[..4].try_into().unwrap()) as usize;
            let (topic, body): (String, Value) =
                serde_json::from_slice(&reply.body[4..][..length]).unwrap();
            if topics.contains(&topic.as_str()) {
                return body;
            }
        }
    }

    /// What the page is told of the next run that ends.
    pub fn finished_run(&mut self) -> Value {
        loop {
            let told = self.next(&["run", "obstacle"]);
            assert!(told["contents"].is_object(), "{told}");
            if told["contents"]["isFinished"] == true {
                return told["contents"].clone();
            }
        }
    }

    fn set(&self, folder: &Folder, revision: u64, file: &str, path: &[&str], value: &str) -> Value {
        let at = json!({"file": folder.path(file), "path": path});
        let edits = [json!({"edit": "set", "at": at, "value": value})];
        self.ask(json!({"ask": "edit", "revision": revision, "edits": edits, "kept": []}))
    }
}

#[track_caller]
fn assert_refused(answer: &Value, words: &str) {
    assert!(answer["refusal"]["message"].as_str().is_some_and(|it| it.contains(words)), "{answer}");
}

#[test]
fn only_the_own_page_with_the_secret_is_let_in() {
    let folder = Folder::with_model(MODEL);
    let opened = Opened::new(&folder, "m.yaml");
    assert!(opened.host.starts_with("127.0.0.1:") && opened.home.len() > 20);
    assert_ne!(Opened::new(&folder, "m.yaml").home, opened.home);
    let own = format!("Host: {}", opened.host);
    let home = opened.home.as_str();
    let ask = format!("{home}ask");
    for (method, path, headers, status) in [
        ("GET", home, own.clone(), 200),
        ("GET", home, own.replace("127.0.0.1", "localhost"), 200),
        ("POST", &ask, format!("{own}\r\nOrigin: http://{}", opened.host), 200),
        ("GET", "/", own.clone(), 403),
        ("GET", "/next?after=0", own.clone(), 403),
        ("GET", &format!("{}/", &home[..home.len() - 2]), own.clone(), 403),
        ("GET", home, own.replace("127.0.0.1", "other.test"), 403),
        ("GET", home, own.replace("127.0.0.1", "localhost.other.test"), 403),
        ("POST", &ask, format!("{own}\r\nOrigin: http://other.test"), 403),
        ("POST", &ask, format!("{own}\r\nOrigin: null"), 403),
        ("GET", &format!("{home}m.yaml"), own.clone(), 404),
        ("GET", &ask, own.clone(), 404),
    ] {
        assert_eq!(opened.send(method, path, &headers, "").status, status, "{path} {headers}");
    }
    assert_refused(&opened.ask(json!({"ask": "anything"})), "no question");
}

#[test]
fn only_the_own_files_are_read_and_written() {
    let folder = Folder::new();
    folder.write("own/m.yaml", MODEL);
    folder.write("own/other.yaml", MODEL);
    folder.write("outside.yaml", MODEL);
    folder.write("outside.csv", "t,x\n0,1\n");
    let opened = Opened::new(&folder, "own/m.yaml");
    assert_refused(
        &opened.set(&folder, 1, "own/other.yaml", &["params", "k"], "2"),
        "no file of this model",
    );
    let at = json!({"file": folder.path("own/other.yaml"), "path": []});
    assert_eq!(opened.ask(json!({"ask": "inspect", "at": at})), json!({"answer": null}));
    for (path, value) in [
        (&["extends"][..], "../outside.yaml"),
        (&["signals", "y"], "table('../outside.csv', x)"),
        (&["expect"], "[{trace: ../outside.csv}]"),
    ] {
        assert_refused(
            &opened.set(&folder, 1, "own/m.yaml", path, value),
            "outside the model's folder",
        );
    }
    let trial = json!({"ask": "try", "trials": {"k": "matrix('../outside.csv')"}});
    assert_refused(&opened.ask(trial), "outside the model's folder");
    assert_eq!([folder.read("own/m.yaml"), folder.read("own/other.yaml")], [MODEL; 2]);
}

#[test]
fn an_edit_of_an_older_text_overwrites_nothing() {
    let folder = Folder::with_model(MODEL);
    let opened = Opened::new(&folder, "m.yaml");
    let theirs = MODEL.replace("k: 1", "k: 7");
    folder.write("m.yaml", &theirs);
    assert_refused(&opened.set(&folder, 1, "m.yaml", &["params", "k"], "2"), "changed elsewhere");
    assert_eq!(folder.read("m.yaml"), theirs);
}

#[cfg(unix)]
#[test]
fn a_save_keeps_links_permissions_and_line_ends() {
    use std::os::unix::fs::PermissionsExt;
    let folder = Folder::new();
    folder.write("real.yaml", MODEL.replace('\n', "\r\n"));
    std::fs::set_permissions(folder.path("real.yaml"), PermissionsExt::from_mode(0o600)).unwrap();
    std::os::unix::fs::symlink("real.yaml", folder.path("m.yaml")).unwrap();
    Opened::new(&folder, "m.yaml").set(&folder, 1, "real.yaml", &["params", "k"], "2");
    assert_eq!(folder.read("real.yaml"), MODEL.replace("k: 1", "k: 2").replace('\n', "\r\n"));
    assert!(folder.path("m.yaml").is_symlink());
    assert_eq!(folder.path("real.yaml").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn unsaved_text_that_another_editor_displaces_is_kept() {
    let folder = Folder::with_model(MODEL);
    let mut opened = Opened::new(&folder, "m.yaml");
    let mut permissions = folder.path("m.yaml").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(folder.path("m.yaml"), permissions).unwrap();
    opened.set(&folder, 1, "m.yaml", &["params", "k"], "2");
    assert!(opened.next(&["document"])["saveFailure"].as_str().unwrap().contains("read-only"));

    let theirs = MODEL.replace("k: 1", "k: 7");
    folder.write("theirs", &theirs);
    std::fs::rename(folder.path("theirs"), folder.path("m.yaml")).unwrap();
    assert_eq!(opened.next(&["document"])["displaced"][0]["text"], MODEL.replace("k: 1", "k: 2"));
    opened.ask(json!({"ask": "saveAgain"}));
    assert_eq!(folder.read("m.yaml"), theirs);
}

#[test]
fn a_table_that_changes_is_read_again() {
    let folder = Folder::with_model("results:\n  end: table('d.csv', x)\n");
    folder.write("d.csv", "t,x\n0,1\n10,1\n");
    let mut opened = Opened::new(&folder, "m.yaml");
    assert_eq!(opened.finished_run()["results"][0][1], "1");
    folder.write("d.csv", "t,x\n0,25\n10,25\n");
    assert_eq!(opened.finished_run()["results"][0][1], "25");
}

#[test]
fn an_fmu_is_loaded_only_when_the_user_says_so() {
    if !has_program("cc") {
        return;
    }
    let folder = Folder::with_model("signals: {p: {fmu: plant.fmu}}\nresults: {end: p}\n");
    folder.write("plant.yaml", "signals: {y: integrator(2)}");
    folder.call("export plant.yaml --to fmu -o plant.fmu").is(0, &[]);
    let mut opened = Opened::new(&folder, "m.yaml");
    assert!(opened.next(&["run", "obstacle"])["fmus"][0].as_str().unwrap().ends_with("plant.fmu"));
    opened.ask(json!({"ask": "loadFmus"}));
    assert_eq!(opened.finished_run()["results"][0][1], "20");
}

#[test]
fn a_missing_file_is_made_only_on_request() {
    let folder = Folder::new();
    folder.call("open m.yaml --no-browser").is(2, &["there is no file m.yaml", "--new"]);
    drop(Opened::new(&folder, "m.yaml --new"));
    assert_eq!(folder.read("m.yaml"), "");
    assert_eq!(Opened::new(&folder, "t.xml --new").finished_run()["title"], "Main");
}
