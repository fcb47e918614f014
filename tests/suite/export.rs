//! Exported C compiles cleanly, and gives the simulator's trace.

use proptest::prelude::*;

use crate::generate::{self, METHODS};
use crate::support::{Folder, has_program, project, seeded};

const STRICT: &str = "-Wall -Wextra -pedantic -Werror";

fn build(folder: &Folder, flags: &str) {
    folder.call(&format!("export m.yaml --to c -o . {flags}")).is(0, &[]);
    folder.shell(&format!("cc -std=c99 {STRICT} m.c m_main.c -lm -o m")).is(0, &[]);
}

/// Without a function of the C library that may round otherwise, the text must be the same.
fn agrees(text: &str) {
    if !has_program("cc") {
        return;
    }
    let folder = Folder::with_model(text);
    build(&folder, "");
    let own = folder.call("run m.yaml --csv - --engine interpreter");
    let theirs = folder.shell("./m");
    assert_eq!(own.code == 3, theirs.code == 3, "{text}\n{}{}", own.err, theirs.err);
    let source = folder.read("m.c");
    assert!(!source.contains("goto "), "{source}");
    if !["sin(", "cos(", "tan(", "tanh(", "atan2(", "exp(", "log(", "pow("]
        .iter()
        .any(|call| source.contains(call))
    {
        return assert_eq!(own.out, theirs.out, "{text}");
    }
    let cells = |csv: &str| csv.split([',', '\n']).map(str::to_owned).collect::<Vec<_>>();
    assert_eq!(cells(&own.out).len(), cells(&theirs.out).len());
    for (own, theirs) in
        cells(&own.out).into_iter().zip(cells(&theirs.out)).filter(|pair| pair.0 != pair.1)
    {
        approx::assert_relative_eq!(
            own.parse::<f64>().unwrap(),
            theirs.parse().unwrap(),
            epsilon = 1e-9,
            max_relative = 1e-9
        );
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn random_loops_match_the_interpreter(text in generate::with_loops()) {
        agrees(&text);
    }

    #[test]
    fn random_behaviors_match_the_interpreter(text in generate::with_behaviors(METHODS)) {
        agrees(&text);
    }
}

#[test]
fn small_whole_powers_give_the_same_bits() {
    if !has_program("cc") {
        return;
    }
    let folder = Folder::with_model(
        "solver: {method: rk4, dt: 0.05, until: 5}
params: {n: 7}
signals:
  x: integrator(1 - x^3 - 0.1 * x^n, initial=0.3)
  y: x^-5 + (-x)^13 + (x + 1)^16 + x^0 + x^floor(3 * t - 7)",
    );
    build(&folder, "");
    assert_eq!(folder.call("run m.yaml --csv -").is(0, &[]).out, folder.shell("./m").out);
}

#[test]
fn every_method_gives_the_same_bits() {
    for method in METHODS {
        agrees(&format!(
            "solver: {{dt: 0.125, until: 3, method: {method}}}
params: {{a: [[0, 1], [-4, -0.3]], far: 1e17}}
signals:
  x: integrator(dot(a, x) - x * abs(x), initial=[1, 0])
  y: 1 + x.x - 0.5 * y
  late: delay(min(x.x, 0) % 0.3, steps=3) * 1e-6
  big: far * t
  drawn: random(0, 1)"
        ));
    }
}

/// Long vectors: a stencil, a product, a sum, a delay, a limit, and params as numbers and as formulas.
fn long_vectors(method: &str, len: usize) -> String {
    let gains: Vec<_> = (0..len).map(|at| 1.0 + (at % 7) as f64 / 8.0).collect();
    format!(
        "solver: {{dt: 0.125, until: 0.5, method: {method}}}
params:
  gains: {gains:?}
  weights: fill(fill(1, {len}), {len})
  places: linspace(0, 1, {len})
signals:
  push: places * t
  bend: concat(0, x[:-2] - 2 * x[1:-1] + x[2:], 0)
  x: integrator(gains * bend + push - x * abs(x), initial=places, upper=0.9)
  mixed: dot(weights, delay(x, steps=2)) / {len}
  spread: max(x) - min(x) + sum(mixed)
record: [x, mixed, spread, 'x[floor(8 * t)]']"
    )
}

#[test]
fn long_vectors_give_the_same_bits() {
    for method in ["euler", "rk4"] {
        agrees(&long_vectors(method, 300));
    }
}

#[test]
fn an_implicit_method_solves_long_vectors() {
    agrees(
        "solver: {dt: 0.25, until: 0.5, method: trapezoid}
params: {k: 'linspace(1, 9, 2100)'}
signals: {x: 'integrator(-k * x * abs(x), initial=fill(1, 2100))'}",
    );
}

#[test]
fn the_code_does_not_grow_with_a_vector() {
    let lines = |len: usize| {
        let text = long_vectors("rk4", len).replace("gains * bend", "bend");
        // Plain numbers would be a table of defaults.
        let text = text.replace("places: linspace(0, 1,", "top: 1\n  places: linspace(0, top,");
        let folder = Folder::with_model(&text);
        folder.call("export m.yaml --to c -o . --inputs push --outputs x,mixed").is(0, &[]);
        assert!(folder.read("m.h").contains(&format!("double weights[{}];", len * len)));
        ["m.h", "m.c", "m_main.c"].map(|name| folder.read(name).lines().count())
    };
    assert_eq!(lines(400), lines(500));
}

#[test]
fn a_host_writes_long_inputs_and_params() {
    if !has_program("cc") {
        return;
    }
    let folder = Folder::with_model(
        "solver: {dt: 1, until: 2}
params: {a: 'fill(fill(1, 300), 300)', b: 'range(300)'}
signals: {u: 'linspace(0, 299, 300) * t', y: 'dot(a, u) + b'}",
    );
    build(&folder, "--inputs u --outputs y");
    folder.call("run m.yaml --record u --csv u.csv --no-plots").is(0, &[]);
    assert_eq!(folder.shell("./m u.csv").out, folder.call("run m.yaml --record y --csv -").out);
    folder.write(
        "host.c",
        r#"#include <stdio.h>
#include "m.h"
int main(void) {
    static m_model m;
    m_defaults(&m);
    m.params.a[2 * 300 + 299] = 5, m.inputs.u[299] = 3, m.params.b[1] = 0.5;
    m_start(&m);
    printf("%g and %g", m.outputs.y[1], m.outputs.y[2]);
}"#,
    );
    folder.shell("cc m.c host.c -lm -o host").is(0, &[]);
    folder.shell("./host").is(0, &["3.5 and 17"]);
}

#[test]
fn an_fmu_of_long_vectors_repeats_the_model() {
    if !has_program("cc") {
        return;
    }
    let folder = Folder::with_model(
        "solver: {dt: 0.125, until: 1, method: rk4}
signals:
  x: integrator(if(x > 0.5, -1, -x), initial=linspace(0, 1, 256))
  last: x[255]",
    );
    folder.call("export m.yaml --to fmu --outputs last -o m.fmu").is(0, &[]);
    // The last element falls to 0.5 by t = 0.5, and decays from there.
    for (interface, method, tolerance) in
        [("model_exchange", "rk45", 1e-5), ("co_simulation", "rk4", 0.02)]
    {
        folder.write(
            "host.yaml",
            format!(
                "solver: {{dt: 0.125, until: 1, method: {method}}}
signals: {{plant: {{fmu: m.fmu, interface: {interface}}}}}
expect: [{{finally: abs(plant.last - 0.5 * exp(-0.5)) < {tolerance}}}]"
            ),
        );
        folder.call("test host.yaml").is(0, &[]);
    }
}

#[test]
fn users_text_stays_text() {
    let text = "title: '*/ \"??/ @TITLE@ \\ é'
solver: {dt: 1, until: 2}
params: {int: 2, NAN: 3, größe: [1, 2, 3, 4]}
symbols: [class, idle]
signals: {while: int * t + NAN, m: größe * t, errno: 'if(t > 0, class, ''a,\"b'')'}
record: [while, m, errno, while + 1]";
    agrees(text);
    let folder = Folder::with_model(text);
    folder.call("export m.yaml --to c -o .").is(0, &[]);
    if has_program("c++") {
        folder.shell(&format!("c++ -x c++ -O2 {STRICT} -c m.c m_main.c")).is(0, &[]);
    }
}

#[test]
fn a_controller_leaves_its_plant_behind_and_repeats_its_own_trace() {
    let folder =
        Folder::with_model(&std::fs::read_to_string(project("models/thermostat.yaml")).unwrap());
    if has_program("cc") {
        build(&folder, "--inputs temp --outputs heater,heat.successes");
        assert!(!folder.read("m.h").contains("outside") && !folder.read("m.c").contains("state["));
        folder.call("run m.yaml --record temp --csv temp.csv --no-plots").is(0, &[]);
        assert_eq!(
            folder.shell("./m temp.csv").out,
            folder.call("run m.yaml --record heater,heat.successes --csv -").out
        );
    }
    if has_program("arm-none-eabi-gcc") {
        folder
            .shell(&format!(
                "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -Os -std=c99 {STRICT} -c m.c"
            ))
            .is(0, &[]);
        let sizes = folder.shell("arm-none-eabi-size m.o").out;
        let sizes: Vec<u32> =
            sizes.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        assert!(sizes[0] < 2000 && sizes[1..3] == [0, 0], "{sizes:?}");
    }
}

#[test]
fn a_host_sets_params_supplies_calls_and_hears_of_faults() {
    let folder = Folder::with_model(
        "params: {k: 2}\nvariables: {u: 0}\ntree: {name: got, call: twice, args: [k * u]}\nrecord: [got]",
    );
    folder.call("export m.yaml --to c -o . --inputs u").is(0, &[]);
    folder.write("host.c", r#"#include <math.h>
#include <stdio.h>
#include "m.h"
double m_call_twice(m_model *m, const double *arguments, int count) { return 2 * arguments[count - 1] + m->fault; }
int main(void) {
    m_model m;
    m_defaults(&m);
    m.params.k = 5, m.inputs.u = 3;
    m_start(&m);
    m.inputs.u = NAN;
    printf("%g, %s", m.outputs.got, m_fault_text(m_step(&m)));
}"#);
    if has_program("cc") {
        folder.shell("cc m.c host.c -lm -o host").is(0, &[]);
        folder.shell("./host").is(0, &["30, the input `u` is not finite"]);
    }
    folder.call("export m.yaml --to fmu").is(2, &["no host", "m.yaml:3"]);
}

#[test]
fn what_cannot_go_is_refused_with_its_place() {
    let folder =
        Folder::with_model("solver: {method: auto}\nparams: {k: 1}\nsignals: {x: integrator(k)}");
    folder.call("export m.yaml --to c").is(2, &["error control", "m.yaml:1"]);
    folder.call("export m.yaml --to c --method rk4 --inputs k").is(2, &["cannot be an input"]);
    folder.call("export m.yaml --to c --method rk4 --inputs xx").is(2, &["`x`"]);
    folder.write("m.yaml", "agents:\n  crowd: {count: 2, signals: {x: t}}");
    folder.call("export m.yaml --to c").is(2, &["agents", "m.yaml:2"]);
}

#[test]
fn an_implicit_step_of_long_vectors_may_hold_an_algebraic_loop() {
    agrees(
        "solver: {dt: 0.25, until: 0.5, method: backward_euler}
signals:
  gain: 0.3 * sin(gain) + x[0]
  x: integrator(gain * concat(x[1:], 0) - x, initial=linspace(1, 2, 256))
record: [gain, 'x[9]']",
    );
}

#[test]
fn an_implicit_step_of_many_chattering_states_keeps_its_factors() {
    agrees(
        "solver: {dt: 0.05, until: 0.5, method: backward_euler}
signals:
  push: integrator(sign(0.2 - x), lower=-0.4, upper=0.15)
  x: integrator(2 * tanh(push) - x + 0.1 * concat(x[1:], 0), initial=linspace(-0.8, 0.9, 257))
record: [sum(x), 'x[160]']",
    );
}

#[test]
fn the_code_has_the_models_names_and_sources() {
    let folder = Folder::with_model(
        "params: {period: 0.1, kp: 2, taps: 3}
variables: {on: 0}
signals:
  error: 1 - lowpass(duty)
  duty: on * sampled(pid(error, kp, ki=1), period) + delay(error, steps=taps)
tree: {sequence: [{name: warm_up, wait: 1}, {action: {on: 1}}]}",
    );
    folder.call("export m.yaml --to c -o .").is(0, &["fixed", "period, taps"]);
    let code = folder.read("m.h") + &folder.read("m.c");
    for part in [
        "own.duty_integral ",
        "own.warm_up_kept",
        "/* m.yaml:4: error = 1 - lowpass(duty) */",
        "/* m.yaml:6: action: {on: 1} */",
    ] {
        assert!(code.contains(part), "{part} is not in {code}");
    }
    assert!(!code.contains("_2") && !code.contains("v1"), "{code}");
}

#[test]
fn the_test_program_takes_its_columns_by_name() {
    if !has_program("cc") {
        return;
    }
    let folder = Folder::with_model(
        "solver: {dt: 1, until: 1}\nsignals: {a: 0, b: '[0, 0]', y: a - 10 * b.y + b.x}",
    );
    build(&folder, "--inputs a,b --outputs y");
    folder.write("in.csv", "b.y,note,a,t,b.x\r\n1,\"x,y\",2,0,0.5\r\n3,,4,1,0\r\n");
    assert_eq!(folder.shell("./m in.csv").out, "t,y\n0,-7.5\n1,-26\n");
    folder.write("in.csv", "t,a,b.x\n0,1,2\n");
    folder.shell("./m in.csv").is(2, &["no column for the input `b.y`"]);
}
