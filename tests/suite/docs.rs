//! Runs the examples in the manual. Those in Rust are doc tests.

use blocktree::{Model, Options};

use crate::support::{Folder, files, project};

fn pages() -> Vec<(std::path::PathBuf, String)> {
    let paths = files(&project("docs"), "md").into_iter().chain([project("README.md")]);
    let paths =
        paths.filter(|path| !path.ends_with("fmus.md") || crate::support::has_program("cc"));
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

/// Writes the examples whose first line is a comment that holds only their file's name.
fn write_named_files(folder: &Folder, page: &str) {
    for block in ["yaml", "xml", "csv"].into_iter().flat_map(|language| blocks(page, language)) {
        if let ["#" | "<!--", name] | ["<!--", name, "-->"] =
            block.lines().next().unwrap().split(' ').collect::<Vec<_>>()[..]
        {
            folder.write(name, block);
        }
    }
}

#[test]
fn every_model_in_the_manual_passes_its_checks() {
    for (_, page) in pages().iter().filter(|(path, _)| !path.ends_with("nodes.md")) {
        let folder = Folder::new();
        write_named_files(&folder, page);
        // A model may import an FMU that the page makes.
        let commands = page.lines().filter_map(|line| line.strip_prefix("blocktree "));
        for command in
            commands.filter(|command| command.starts_with("export") && !command.contains("models/"))
        {
            folder.call(command).is(0, &[]);
        }
        for model in blocks(page, "yaml").into_iter().filter(|model| !model.contains("runs-on")) {
            println!("{model}");
            folder.write("m.yaml", model);
            folder.call("run m.yaml").is(0, &[]);
            let tested = folder.call("test m.yaml");
            let has_no_checks =
                tested.err.contains("no checks were found") && !model.contains("expect");
            tested.is(has_no_checks.into(), &[]);
        }
    }
}

#[test]
fn every_command_in_the_manual_succeeds() {
    let folder = Folder::new();
    for path in ["yaml", "csv", "xml"]
        .into_iter()
        .flat_map(|extension| files(&project("models"), extension))
    {
        folder.write(
            path.strip_prefix(project("")).unwrap().to_str().unwrap(),
            std::fs::read(&path).unwrap(),
        );
    }
    for (_, page) in pages() {
        write_named_files(&folder, &page);
        for line in blocks(&page, "sh").iter().flat_map(|block| block.lines()) {
            if let Some(arguments) =
                line.strip_prefix("blocktree ").or(line.strip_prefix("cargo run -- "))
            {
                let (arguments, comment) = arguments.split_once('#').unwrap_or((arguments, ""));
                folder.call(arguments).is(comment.contains("exits with 1").into(), &[]);
            }
        }
    }
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    for (path, page) in pages() {
        for link in page
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
            .filter(|link| !link.starts_with("https:"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let is_heading = |line: &str| {
                line.starts_with('#')
                    && line
                        .trim_start_matches(['#', ' '])
                        .to_lowercase()
                        .replace(['.', '\''], "")
                        .replace(' ', "-")
                        == anchor
            };
            assert!(
                target.exists()
                    && (anchor.is_empty()
                        || std::fs::read_to_string(&target).unwrap().lines().any(is_heading)),
                "{link} in {}",
                path.display()
            );
        }
    }
}

#[test]
fn the_node_reference_is_current() {
    let written = std::fs::read_to_string(project("docs/nodes.md")).unwrap();
    assert!(
        Folder::new().call("nodes --markdown").out == written,
        "run `cargo run -- nodes --markdown > docs/nodes.md`"
    );
}

#[test]
fn every_example_in_the_node_reference_runs() {
    let folder = Folder::new();
    let page = std::fs::read_to_string(project("docs/nodes.md")).unwrap();
    folder.write("drive_cycle.csv", "t,speed\n0,0\n1,5\n");
    folder.write("robot.xml", "<root><BehaviorTree><AlwaysSuccess/></BehaviorTree></root>");
    let examples = blocks(&page, "yaml");
    assert!(examples.len() > 100);
    let (imports, examples): (Vec<_>, Vec<_>) =
        examples.into_iter().partition(|example| example.contains(".fmu"));
    for example in imports.into_iter().filter(|_| crate::support::has_program("cc")) {
        folder.write("plant.yaml", "params: {k: 1}\nsignals: {u: t, y: integrator(k * u)}");
        folder.call("export plant.yaml --to fmu --inputs u -o plant.fmu").is(0, &[]);
        folder.write("m.yaml", format!("signals:\n  u: sin(t)\n  y: {example}"));
        folder.call("run m.yaml --until 1 --csv -").is(0, &[]);
    }
    for example in examples {
        let model = |place: &str| {
            format!(
                "solver: {{dt: 0.05, until: 2}}\nwalls: [[[0, -9], [9, -9]]]\nfloor: POLYGON ((-20 -20, 20 -20, 20 20, -20 20, -20 -20))\n\
                 areas: {{exit: 'POLYGON ((8 0, 9 0, 9 1, 8 0))'}}\nagents:\n  crowd:\n    count: 3\n    variables: {{a: 0, b: 1, inbox: queue(4)}}\n    \
                 commands: {{velocity: [0, 0], turn: 0}}\n    signals:\n      u: sin(t)\n      p: [1, t]\n      heading: integrator(turn)\n      \
                 pos: integrator(velocity, initial=[id, 0])\n{place}\n        {}\n",
                example.trim().replace('\n', "\n        ")
            )
        };
        let run = |place: &str| {
            folder.write("m.yaml", model(place));
            Model::load(folder.path("m.yaml"), &Options::new().function("ring_bell", |_| 1.0))
                .and_then(|model| model.run())
        };
        run("      y:").or_else(|_| run("    tree:")).unwrap_or_else(|error| panic!("{error}"));
    }
}

#[test]
fn the_architecture_page_shows_what_the_compiler_prints() {
    let folder = Folder::new();
    let page = std::fs::read_to_string(project("docs/architecture.md")).unwrap();
    write_named_files(&folder, &page);
    let printed = folder.call("check leak.yaml --ir").is(0, &[]).out;
    assert_eq!(blocks(&page, "ir").len(), 3);
    for shown in blocks(&page, "ir") {
        assert!(printed.contains(shown), "this is not printed:\n{shown}\nbut this is:\n{printed}");
    }
}
