//! Imported FMUs, against closed forms. `python/tests/test_fmi.py` tries other tools' FMUs and hosts.

use std::io::Write;

use approx::assert_abs_diff_eq;

use crate::support::{Folder, has_program};

const LAG: &str = "solver: {dt: 0.001}\nparams: {k: 1}\nvariables: {u: 0}\nsignals: {y: integrator(u - k * y), x: 3 * u}";

pub fn pack(folder: &Folder, files: &[(&str, &[u8])]) {
    let mut archive = zip::ZipWriter::new(std::fs::File::create(folder.path("p.fmu")).unwrap());
    for (name, bytes) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap();
}

pub fn last_row(folder: &Folder, flags: &str) -> Vec<f64> {
    let out = folder.call(&format!("run m.yaml --csv - {flags}")).is(0, &[]).out;
    out.lines().last().unwrap().split(',').skip(1).map(|cell| cell.parse().unwrap()).collect()
}

#[test]
fn a_plant_runs_under_both_versions_and_interfaces() {
    if !has_program("cc") {
        return;
    }
    let folder = Folder::new();
    folder.write("p.yaml", LAG);
    for version in [2, 3] {
        folder
            .call(&format!(
                "export p.yaml --to fmu --fmi {version} -o p.fmu --inputs u --outputs y,x"
            ))
            .is(0, &[]);
        for interface in ["co_simulation", "model_exchange"] {
            folder.write("m.yaml", format!(
                "solver: {{dt: 0.01, until: 1}}\nparams: {{k: 2}}\nsignals: {{plant: {{fmu: p.fmu, interface: {interface}, inputs: {{u: 1 - plant.y}}, params: {{k: k}}}}}}\nrecord: [plant]\nresults: {{y: plant.y}}"
            ));
            // With the input held for a row, each row takes y to a y + b (1 - y).
            let a = f64::exp(-0.02);
            let b = (1.0 - f64::exp(-0.02)) / 2.0;
            let held = (0..100).fold(0.0, |y, _| a * y + b * (1.0 - y));
            let y = if interface == "co_simulation" { held } else { (1.0 - f64::exp(-3.0)) / 3.0 };
            for (method, epsilon) in [("rk4", 1e-8), ("auto", 1e-6), ("trapezoid", 1e-5)] {
                assert_abs_diff_eq!(
                    last_row(&folder, &format!("--method {method}"))[..],
                    [y, 3.0 * (1.0 - y)],
                    epsilon = 3.0 * epsilon
                );
            }
        }
    }
    folder.call("sweep m.yaml --vary k=0,1 --threads 2 --csv -").is(0, &["0.632120", "0.432332"]);
    folder.call("convert m.yaml --to blocks -o b.yaml").is(0, &[]);
    folder.call("run b.yaml --method rk4 --csv -").is(0, &["0.31673"]);
    folder.call("run m.yaml --save s.json").is(2, &["keeps its state to itself"]);
    folder.write("m.yaml", "signals: {plant: {fmu: p.fmu, inputs: {u: plant.x}}}");
    folder.call("check m.yaml").is(2, &["algebraic loop through an FMU"]);
    folder.write("m.yaml", "signals: {plant: {fmu: p.fmu, inputs: {uu: 1}}, z: plant.yy}");
    folder.call("check m.yaml").is(2, &["no output `yy`"]);
}

/// It counts in a global, one up at each whole second, warns at 4, and fails if it is made a second time while it lives.
const STAIR: &str = r#"
static int lives, count;
static double now;
void *fmi3InstantiateModelExchange(void) { count = 0; now = 0; return lives++ ? 0 : &lives; }
void fmi3FreeInstance(void) { lives--; }
int fmi3SetTime(void *c, double time) { now = time; return 0; }
int fmi3GetInt32(void *c, void *references, long n, int *out) { *out = count; return count == 4; }
int fmi3UpdateDiscreteStates(void *c, char *a, char *b, char *d, char *e, char *has_next, double *next) {
    count += now == count + 1, *has_next = 1, *next = count + 1;
    return 0;
}
#define OK(name) int fmi3##name(void) { return 0; }
OK(EnterInitializationMode) OK(ExitInitializationMode) OK(EnterEventMode) OK(EnterContinuousTimeMode)
OK(CompletedIntegratorStep) OK(Terminate)
"#;

const DESCRIPTION: (&str, &[u8]) = ("modelDescription.xml", br#"<fmiModelDescription fmiVersion="3.0" instantiationToken="a">
<ModelExchange modelIdentifier="p" canBeInstantiatedOnlyOncePerProcess="true"/>
<ModelVariables><Int32 name="stair.count" valueReference="1" causality="output"/></ModelVariables></fmiModelDescription>"#);

#[test]
#[cfg(target_os = "linux")]
fn time_events_reach_each_copy_of_an_fmu_that_allows_one_instance() {
    if !has_program("cc") {
        return;
    }
    let folder = Folder::with_model(
        "solver: {dt: 0.4, until: 4.4}\nsignals: {a: {fmu: p.fmu}, b: {fmu: p.fmu}, area: integrator(b.stair_count)}\nrecord: [a, area]",
    );
    folder.write("p.c", STAIR);
    folder.shell("cc -shared -fPIC p.c -o p.so").is(0, &[]);
    let binary = format!("binaries/{}-linux/p.so", std::env::consts::ARCH);
    pack(&folder, &[DESCRIPTION, (&binary, &std::fs::read(folder.path("p.so")).unwrap())]);
    assert_abs_diff_eq!(
        last_row(&folder, "--method auto")[..],
        [4.0, 1.0 + 2.0 + 3.0 + 0.4 * 4.0],
        epsilon = 1e-6
    );
    folder.call("run m.yaml --csv -").is(0, &["has returned a warning"]);
    for dt in [0.4, 2.2] {
        assert_eq!(last_row(&folder, &format!("--dt {dt}"))[0], 4.0);
    }
}

#[test]
fn a_bad_archive_is_refused_and_checking_loads_no_code() {
    let folder = Folder::with_model("signals: {plant: {fmu: p.fmu}}");
    pack(&folder, &[DESCRIPTION, ("binaries/z80-cpm/p.com", b"")]);
    folder.call("check m.yaml").is(0, &["ok"]);
    folder.call("draw m.yaml -o m.svg").is(0, &[]);
    folder.call("draw m.yaml -o m.svg --at 1").is(2, &["never loads"]);
    folder.call("run m.yaml").is(2, &["no binary for this platform", "z80-cpm", "m.yaml:1"]);
    folder.call("export m.yaml --to c").is(2, &["an FMU cannot be exported", "m.yaml:1"]);
    for name in ["../x", "/x", "resources\\..\\..\\x"] {
        pack(&folder, &[DESCRIPTION, (name, b"")]);
        folder.call("check m.yaml").is(2, &["leads outside"]);
    }
    pack(&folder, &[DESCRIPTION, ("resources/x", b"x")]);
    let mut bytes = std::fs::read(folder.path("p.fmu")).unwrap();
    // The size that the last entry of the directory declares.
    let entry = bytes.windows(4).rposition(|mark| mark == b"PK\x01\x02").unwrap();
    bytes[entry + 24..entry + 28].copy_from_slice(&(3u32 << 30).to_le_bytes());
    folder.write("p.fmu", bytes);
    folder.call("check m.yaml").is(2, &["limit of 1 GiB"]);
    folder.write("p.fmu", "no zip");
    folder.call("check m.yaml").is(2, &["zip archive"]);
}

#[test]
#[cfg(target_os = "linux")]
fn exported_fmus_of_any_name_link_together_under_their_prefixes() {
    if !has_program("cc") {
        return;
    }
    let folder = Folder::new();
    let mut objects = String::new();
    for (name, version) in [("check", 3), ("do", 3), ("find", 2), ("math", 2)] {
        folder
            .write(&format!("{name}.yaml"), "signals: {x: integrator(-y), y: 1 + x * sin(y) / 9}");
        let mut export = folder.command();
        // Without a compiler it packs the sources alone.
        export.env("CC", "no-such-compiler").args([
            "export",
            &format!("{name}.yaml"),
            "--to",
            "fmu",
        ]);
        Folder::output(export.args(["--fmi", &version.to_string(), "-o", "p.fmu"])).is(0, &[]);
        let mut archive = zip::ZipArchive::new(std::fs::File::open(folder.path("p.fmu")).unwrap());
        archive.as_mut().unwrap().extract(folder.path(name)).unwrap();
        assert!(
            folder
                .read(&format!("{name}/modelDescription.xml"))
                .contains(r#"<Category name="logStatusError""#)
        );
        let prefix = format!("-DFMI{version}_FUNCTION_PREFIX={name}_");
        let sources = format!("-I{name}/sources {name}/sources/{name}_fmu.c");
        folder
            .shell(&format!("cc -std=c99 -Wall -Werror -c {prefix} {sources} -o {name}.o"))
            .is(0, &[]);
        objects += &format!(" {name}.o");
    }
    let calls = "const char *check_fmi3GetVersion(void), *math_fmi2GetVersion(void);
        int main(void) { return *check_fmi3GetVersion() != '3' || *math_fmi2GetVersion() != '2'; }";
    folder.write("host.c", calls);
    folder.shell(&format!("cc host.c{objects} -lm -o host")).is(0, &[]);
    folder.shell("./host").is(0, &[]);
}

#[test]
fn an_export_has_its_host_locate_switches_limits_and_resets() {
    if !has_program("cc") {
        return;
    }
    let folder = Folder::with_model(
        "solver: {method: auto, dt: 5, until: 100}\nsignals: {p: {fmu: p.fmu, interface: model_exchange}}\nrecord: [p]",
    );
    let windows = "window: 'integrator(if(41 < t < 44, 1, 0))', stairs: integrator(floor(t / 30))";
    let jumps = "saw: 'integrator(1, reset=saw > 7, to=0)', full: 'integrator(if(t < 97, 1, -1), upper=2.5)'";
    for (version, signals, expected) in [(3, windows, [3.0, 120.0]), (2, jumps, [2.0, -0.5])] {
        folder.write("p.yaml", format!("solver: {{method: rk4, dt: 5}}\nsignals: {{{signals}}}"));
        folder.call(&format!("export p.yaml --to fmu --fmi {version} -o p.fmu")).is(0, &[]);
        assert_abs_diff_eq!(last_row(&folder, "")[..], expected, epsilon = 1e-6);
    }
}

#[test]
fn a_continuous_loop_around_co_simulation_is_pointed_out() {
    if !has_program("cc") {
        return;
    }
    let folder = Folder::new();
    folder.write("p.yaml", LAG);
    folder.call("export p.yaml --to fmu -o p.fmu --inputs u --outputs y").is(0, &[]);
    for (keys, is_warned) in [
        ("inputs: {u: 1 - plant.y}", true),
        ("inputs: {u: integrator(1 - plant.y)}", true),
        ("inputs: {u: 'sampled(1 - plant.y, 0.1)'}", false),
        ("inputs: {u: sin(t)}", false),
        ("inputs: {u: 1 - plant.y}, interface: model_exchange", false),
        ("inputs: {u: 1 - plant.y}, interface: co_simulation", false),
    ] {
        let model = format!("solver: {{until: 0.1}}\nsignals: {{plant: {{fmu: p.fmu, {keys}}}}}");
        folder.write("m.yaml", model);
        let said = folder.call("check m.yaml").is(0, &[]);
        assert_eq!(said.err.contains("delays the feedback loop"), is_warned, "{keys}");
    }
    folder.call("run m.yaml --csv - --accuracy").is(0, &["does not cover co-simulation"]);
}
