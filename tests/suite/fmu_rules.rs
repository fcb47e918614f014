//! What the FMI standard asks of an importer, each with a small FMU that depends on it.
#![cfg(target_os = "linux")]

use approx::assert_abs_diff_eq;

use crate::fmus::{last_row, pack};
use crate::support::{Folder, has_program};

/// An FMU of FMI 2 whose variables are `v[reference]`, states first. A test defines the hooks in capitals.
const TEMPLATE: &str = r#"
#include <math.h>
#include <stdlib.h>
#include <string.h>
typedef struct { void (*log)(void *, const char *, int, const char *, const char *, ...); void *others[3], *host; } Callbacks;
typedef struct { int again, stop, nominals, moved, has_next; double next; } Info;
typedef struct { double t, v[8]; Callbacks callbacks; } M;
#define v m->v
#define API(name, body, ...) int fmi2##name(M *m, ##__VA_ARGS__) { body; return 0; }
M *fmi2Instantiate(void *a, int b, void *c, void *d, Callbacks *callbacks) {
    M *m = calloc(1, sizeof *m);
    m->callbacks = *callbacks;
    NEW;
    return m;
}
API(FreeInstance, free(m))
API(SetupExperiment, m->t = start, int a, double b, double start)
API(EnterInitializationMode, ) API(Terminate, ) API(EnterEventMode, ) API(EnterContinuousTimeMode, )
API(ExitInitializationMode, INITIALIZE)
API(GetReal, OUTPUT; while (n--) out[n] = v[at[n]], unsigned *at, size_t n, double *out)
API(SetReal, while (n--) v[at[n]] = in[n], unsigned *at, size_t n, double *in)
API(SetTime, m->t = t, double t)
API(SetContinuousStates, memcpy(v, x, 8 * n), double *x, size_t n)
API(GetContinuousStates, memcpy(x, v, 8 * n), double *x, size_t n)
API(GetNominalsOfContinuousStates, x[0] = x[1] = 1; NOMINALS, double *x)
API(GetDerivatives, d[0] = d[1] = 0; RATES, double *d)
API(GetEventIndicators, z[0] = 1; INDICATOR, double *z)
API(NewDiscreteStates, memset(e, 0, sizeof *e); EVENT, Info *e)
API(CompletedIntegratorStep, *event = *stop = 0; COMPLETED, int a, int *event, int *stop)
API(DoStep, STEP; m->t = t + h, double t, double h)
"#;

const HOOKS: [&str; 9] =
    ["NEW", "INITIALIZE", "OUTPUT", "NOMINALS", "RATES", "INDICATOR", "EVENT", "COMPLETED", "STEP"];

/// `START` stands for the start time.
const DESCRIPTION: &str = r#"<fmiModelDescription fmiVersion="2.0" guid="g" numberOfEventIndicators="1">
<ModelExchange modelIdentifier="p"/><CoSimulation modelIdentifier="p"/>
<TypeDefinitions><SimpleType name="Mass"><Real min="0" max="50"/></SimpleType></TypeDefinitions>
<DefaultExperiment startTime="START"/>
<ModelVariables>
<ScalarVariable name="x" valueReference="0"><Real start="0"/></ScalarVariable>
<ScalarVariable name="speed" valueReference="1"><Real start="0"/></ScalarVariable>
<ScalarVariable name="y" valueReference="2" causality="output"><Real/></ScalarVariable>
<ScalarVariable name="u" valueReference="3" causality="input"><Real start="0" max="1000"/></ScalarVariable>
<ScalarVariable name="gain" valueReference="4" causality="parameter" variability="tunable"><Real start="0"/></ScalarVariable>
<ScalarVariable name="mass" valueReference="5" causality="parameter" variability="fixed"><Real declaredType="Mass" max="9" start="0"/></ScalarVariable>
<ScalarVariable name="body.mass" valueReference="5"><Real/></ScalarVariable>
<ScalarVariable name="sensor.y" valueReference="2"><Real/></ScalarVariable>
</ModelVariables>
<ModelStructure><Outputs><Unknown index="3" dependencies=""/></Outputs>
<Derivatives><Unknown index="1"/><Unknown index="2"/></Derivatives></ModelStructure></fmiModelDescription>"#;

/// A folder with `p.fmu`, unless there is no compiler.
fn with_fmu(start_time: &str, hooks: &[(&str, &str)]) -> Option<Folder> {
    if !has_program("cc") {
        return None;
    }
    let folder = Folder::new();
    let mut source = String::new();
    for name in HOOKS {
        let code = hooks.iter().find(|hook| hook.0 == name).map_or("", |hook| hook.1);
        source += &format!("#define {name} {}\n", code.replace('\n', " "));
    }
    folder.write("p.c", source + TEMPLATE);
    folder.shell("cc -shared -fPIC p.c -lm -o p.so").is(0, &[]);
    let binary = format!("binaries/{}-linux/p.so", std::env::consts::ARCH);
    let description = DESCRIPTION.replace("START", start_time);
    let library = std::fs::read(folder.path("p.so")).unwrap();
    pack(&folder, &[("modelDescription.xml", description.as_bytes()), (&binary, &library)]);
    Some(folder)
}

/// Writes a model with the FMU as `p`, which has these settings, and records its `y`.
fn write_model(folder: &Folder, settings: &str) {
    let model = format!(
        "solver: {{dt: 0.1, until: 1}}\nrecord: [p.y]\nsignals:\n  p: {{fmu: p.fmu, {settings}}}"
    );
    folder.write("m.yaml", model);
}

fn last_y(folder: &Folder, settings: &str, flags: &str) -> f64 {
    write_model(folder, settings);
    last_row(folder, flags)[0]
}

const EXCHANGE: &str = "interface: model_exchange";
const BOTH: [&str; 2] = ["interface: co_simulation", EXCHANGE];

#[test]
fn an_fmu_is_initialised_with_its_inputs() {
    let hooks = [("INITIALIZE", "v[0] = v[3]"), ("OUTPUT", "v[2] = v[0] + v[5]")];
    let Some(folder) = with_fmu("0", &hooks) else { return };
    for interface in BOTH {
        assert_eq!(last_y(&folder, &format!("{interface}, inputs: {{u: 300 + t}}"), ""), 300.0);
        let chosen = format!("{interface}, inputs: {{u: 300}}, params: {{u: 7}}");
        assert_eq!(last_y(&folder, &chosen, ""), 7.0);
    }
    // `a` ignores its input, `b` starts from `a`, and `c` from `b`.
    folder.write(
        "m.yaml",
        "solver: {until: 0.1}\nrecord: [c.y]\nsignals:
          c: {fmu: p.fmu, inputs: {u: 2 * b.y}}
          b: {fmu: p.fmu, inputs: {u: a.y + 1}}
          a: {fmu: p.fmu, inputs: {u: 'if(c.y < 0, 1, 0)'}, params: {mass: 4}}",
    );
    assert_eq!(last_row(&folder, ""), [10.0]);
    assert!(!folder.call("run m.yaml --csv -").err.contains("warning"));
    write_model(&folder, "inputs: {u: 10 * (1 - p.y)}");
    folder.call("run m.yaml --csv -").is(0, &["depend on inputs that depend on them", "\n1,0"]);
}

#[test]
fn a_param_that_changes_is_passed_on_only_if_it_is_tunable() {
    let hooks = [("STEP", "v[0] += h * v[4]"), ("RATES", "d[0] = v[4]"), ("OUTPUT", "v[2] = v[0]")];
    let Some(folder) = with_fmu("0", &hooks) else { return };
    for interface in BOTH {
        for method in ["--method rk4", "--method auto"] {
            // It is held from row to row.
            let ramp = last_y(&folder, &format!("{interface}, params: {{gain: 1 + t}}"), method);
            assert_abs_diff_eq!(ramp, 1.45, epsilon = 1e-9);
        }
    }
    let drawn = |flags| last_y(&folder, "params: {gain: 'random(0, 1)'}", flags);
    assert_abs_diff_eq!(drawn("--until 2"), 2.0 * drawn(""), epsilon = 1e-12);
    write_model(&folder, "params: {mass: 1 + t}");
    folder.call("check m.yaml").is(2, &["`mass` is not tunable", "m.yaml:4"]);
    write_model(&folder, "params: {mass: 'random(1, 2)'}");
    folder.call("sweep m.yaml --seeds 2 --csv -").is(0, &[]);
}

#[test]
fn declared_bounds_are_checked_and_aliases_are_known() {
    let Some(folder) = with_fmu("0", &[("OUTPUT", "v[2] = v[5]")]) else { return };
    write_model(&folder, "params: {mass: -1}");
    folder.call("check m.yaml").is(2, &["`min` of 0, but is given -1"]);
    write_model(&folder, "params: {body.mass: 10}");
    folder.call("check m.yaml").is(2, &["`max` of 9, but is given 10"]);
    write_model(&folder, "inputs: {u: 2000 * t}");
    folder.call("run m.yaml --csv -").is(3, &["at t = 0.6", "`max` of 1000"]);
    write_model(&folder, "params: {body.mass: 1, mass: 1}");
    folder.call("check m.yaml").is(2, &["given twice"]);
    write_model(&folder, "params: {body.mass: 9}");
    assert_eq!(last_row(&folder, "--record p.sensor_y").last(), Some(&9.0));

    let three = r#"<fmiModelDescription fmiVersion="3.0" instantiationToken="a"><CoSimulation modelIdentifier="p"/>
        <ModelVariables><Float64 name="y" valueReference="1" causality="output"><Alias name="pipe.out"/></Float64>
        <Float64 name="u" valueReference="2" causality="input" start="0" min="0"><Alias name="pipe.in"/></Float64>
        </ModelVariables></fmiModelDescription>"#;
    pack(&folder, &[("modelDescription.xml", three.as_bytes())]);
    folder.write("m.yaml", "signals: {p: {fmu: p.fmu}, q: {fmu: p.fmu, outputs: [pipe.out]}, z: p.pipe_out + q.pipe_out}");
    folder.call("check m.yaml").is(0, &[]);
    write_model(&folder, "inputs: {pipe.in: -1}");
    folder.call("check m.yaml").is(2, &["`pipe.in` has a `min`"]);
}

#[test]
fn an_fmu_starts_at_its_own_time() {
    // It counts the time events that come exactly when it has asked for them.
    let hooks = [
        ("OUTPUT", "v[2] = m->t + 1000 * v[6]"),
        (
            "EVENT",
            "v[6] += m->t == v[7]; if (m->t >= v[7]) v[7] = m->t + 0.3; e->has_next = 1; e->next = v[7]",
        ),
    ];
    let Some(folder) = with_fmu("86400.7", &hooks) else { return };
    assert_abs_diff_eq!(last_y(&folder, "", ""), 86401.7, epsilon = 1e-9);
    assert_abs_diff_eq!(last_y(&folder, "start_time: 5", ""), 6.0, epsilon = 1e-9);
    for method in ["--method rk4", "--method auto"] {
        assert_abs_diff_eq!(last_y(&folder, EXCHANGE, method), 89401.7, epsilon = 1e-9);
    }
}

#[test]
fn a_logged_format_is_filled_in() {
    let log = r###"m->callbacks.log(m->callbacks.host, "p", 3, "logStatusError",
        "%s: #r5# is %.2f, 5% over %d%% in tank ##%03lu [%-*s] %g", "boiler", 2.5, -7, 4ul, 3, "a", 1e-9); return 3"###;
    let Some(folder) = with_fmu("0", &[("STEP", log)]) else { return };
    write_model(&folder, "");
    folder
        .call("run m.yaml")
        .is(3, &["boiler: mass is 2.50, 5% over -7% in tank #004 [a  ] 1e-09"]);
}

#[test]
fn an_fmu_that_exits_fails_the_command() {
    let Some(folder) = with_fmu("0", &[("STEP", "exit(0)")]) else { return };
    write_model(&folder, "");
    folder.write("m.yaml", folder.read("m.yaml") + "\nexpect: [{finally: p.y == 0}]");
    for command in ["test m.yaml", "run m.yaml", "sweep m.yaml --seeds 4 --threads 2 --csv -"] {
        folder.call(command).is(3, &["the FMU p.fmu has ended the whole program"]);
    }
    assert_eq!(folder.path("output").read_dir().unwrap().count(), 0);
}

#[test]
fn a_ball_that_is_put_right_on_the_ground_bounces_again() {
    let hooks = [
        ("NEW", "v[0] = 2"),
        ("RATES", "d[0] = v[1]; d[1] = -9.81"),
        ("INDICATOR", "z[0] = v[0]"),
        ("EVENT", "if (v[0] <= 0 && v[1] < 0) { v[0] = 0; v[1] *= -0.8; }"),
        ("OUTPUT", "v[2] = v[0]"),
    ];
    let Some(folder) = with_fmu("0", &hooks) else { return };
    let fall = f64::sqrt(2.0 * 2.0 / 9.81);
    let third_bounce = fall * (1.0 + 2.0 * 0.8 + 2.0 * 0.64);
    let flight = 2.8 - third_bounce;
    let height = 0.512 * 9.81 * fall * flight - 9.81 / 2.0 * flight * flight;
    for method in ["--method rk45", "--method stiff", ""] {
        let got = last_y(&folder, EXCHANGE, &format!("--until 2.8 {method}"));
        assert_abs_diff_eq!(got, height, epsilon = 1e-6);
    }
}

#[test]
fn the_tolerance_follows_a_nominal_value() {
    let hooks = [
        ("NEW", "v[0] = 1e-12"),
        ("NOMINALS", "x[0] = x[1] = 1e-12"),
        ("RATES", "d[0] = 20 * v[1]; d[1] = -20 * v[0]"),
        ("OUTPUT", "v[2] = v[0] / 1e-12"),
    ];
    let Some(folder) = with_fmu("0", &hooks) else { return };
    write_model(&folder, EXCHANGE);
    folder.write(
        "m.yaml",
        folder.read("m.yaml").replace("dt: 0.1", "dt: 0.5, method: auto, atol: 1e-9"),
    );
    assert_abs_diff_eq!(last_row(&folder, "")[0], f64::cos(20.0), epsilon = 1e-4);
}

#[test]
fn each_step_of_the_solver_is_completed() {
    // The output is the longest time between two completed steps, which must not go back.
    let hooks =
        [("COMPLETED", "if (m->t < v[6]) return 3; v[2] = fmax(v[2], m->t - v[6]); v[6] = m->t")];
    let Some(folder) = with_fmu("0", &hooks) else { return };
    write_model(&folder, EXCHANGE);
    folder.write(
        "m.yaml",
        folder.read("m.yaml").replace("dt: 0.1", "dt: 0.5, method: auto, max_step: 0.01"),
    );
    assert_abs_diff_eq!(last_row(&folder, "")[0], 0.01, epsilon = 1e-6);
}

#[test]
fn a_param_that_changes_just_after_a_time_event_still_moves_the_states() {
    // Each row has a time event, and each new gain adds 1 to the state.
    let event = "if (m->t >= v[7] - 1e-12) v[7] += 0.1; e->has_next = 1; e->next = v[7];
        v[0] += v[4] != v[6]; v[6] = v[4]";
    let Some(folder) = with_fmu("0", &[("EVENT", event), ("OUTPUT", "v[2] = v[0]")]) else {
        return;
    };
    for method in ["--method rk4", "--method auto", ""] {
        assert_eq!(
            last_y(&folder, &format!("{EXCHANGE}, params: {{gain: row}}"), method),
            10.0,
            "{method}"
        );
    }
}
