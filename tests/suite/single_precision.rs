//! Exported C in single precision stays near the simulator, keeps its clock, and needs no `double`.

use crate::support::{Folder, has_program, project};

const STRICT: &str =
    "-std=c99 -Wall -Wextra -Wdouble-promotion -Wfloat-conversion -pedantic -Werror";

/// The greatest gap between the numbers of two tables.
fn greatest_gap(a: &str, b: &str) -> f64 {
    let numbers = |text: &str| -> Vec<f64> {
        text.split([',', '\n']).filter_map(|cell| cell.parse().ok()).collect()
    };
    assert_eq!(numbers(a).len(), numbers(b).len());
    assert!(numbers(a).len() > 10, "{a}");
    numbers(a).iter().zip(numbers(b)).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

/// Each of these goes wrong if the time is one `float`.
const CLOCKS: &str = "solver: {method: rk4, dt: 0.0001, until: 0.3}
params: {pause: 0.003, cycle: 0.0007}
variables: {phase: 0, began: 0}
signals:
  samples: sampled(delay(samples) + 1, period=0.001)
  wave: sine(frequency=50)
  smooth: lowpass(wave, tau=0.01)
  blink: pulse(period=cycle, duty=3 / 7)
  saw: (t + 0.00005) % 0.25
  ramp: rate_limit(phase, rate=100)
  slope: derivative(wave) / 1000
  idle: since(phase == 0)
  age: 100 * (t - began)
  drawn: random(0, 1) + noise(std=0.1)
tree:
  repeat: forever
  do: {sequence: [{set: {phase: 1 - phase, began: t}}, {wait: pause}]}
record: [samples, wave, smooth, blink, saw, ramp, slope, idle, age, drawn, phase]";

#[test]
fn the_clock_is_right_after_a_year() {
    if !has_program("cc") {
        return;
    }
    let folder = Folder::with_model(CLOCKS);
    folder.write(
        "host.c",
        r#"#include <stdio.h>
#include "m.h"
int main(void) {
    static m_model m;
    m_defaults(&m);
    m_start(&m);
    m.own.row += 315360000000;
    for (int row = 0; row < 3000; row++) {
        if (m_step(&m) != 0) return 1;
        if (row < 1000) continue;
        printf("%g,%g,%g,%g,", m.outputs.samples, m.outputs.wave, m.outputs.smooth, m.outputs.blink);
        printf("%g,%g,%g,%g,", m.outputs.saw, m.outputs.slope, m.outputs.idle, m.outputs.age);
        printf("%g,%g\n", m.outputs.drawn, m.outputs.phase);
    }
}"#,
    );
    let [single, double] = [32, 64].map(|bits| {
        folder.call(&format!("export m.yaml --to c -o . --float {bits}")).is(0, &[]);
        folder.shell("cc m.c host.c -lm -o host").is(0, &[]);
        folder.shell("./host").is(0, &[]).out
    });
    assert!(greatest_gap(&single, &double) < 2e-3, "{}", greatest_gap(&single, &double));
}

#[test]
fn a_moving_mean_keeps_its_accuracy() {
    if !has_program("cc") {
        return;
    }
    let folder = Folder::with_model(
        "solver: {method: euler, dt: 0.0001, until: 0.01}
signals:
  x: 12
  level: moving_mean(x, window=0.001)
  y: sampled(pid(level, kp=2), period=0.0002)",
    );
    // The input is a sawtooth of one window, so its mean is 12.45 on every row.
    folder.write(
        "host.c",
        r#"#include <math.h>
#include "m.h"
int main(void) {
    static m_model m;
    m_defaults(&m);
    m_start(&m);
    for (long row = 1; row < 200000; row++) {
        m.inputs.x = 12 + (row % 10) / 10.0;
        if (m_step(&m) != 0) return 1;
        if (row > 10 && fabs(m.outputs.y - 2 * 12.45) > 1e-4) return 2;
    }
}"#,
    );
    folder.call("export m.yaml --to c -o . --float 32 --inputs x --outputs y").is(0, &[]);
    folder.shell("cc m.c host.c -lm -o host").is(0, &[]);
    folder.shell("./host").is(0, &[]);
    // What follows the mean is no time, so it stays a plain `float`.
    assert!(!folder.read("m.h").contains("m_wide y"));
}

#[test]
fn the_report_is_the_gap_between_the_traces() {
    if !has_program("cc") {
        return;
    }
    let folder = Folder::with_model(CLOCKS);
    let report = folder.call("export m.yaml --to c -o . --float 32").is(0, &["up to t = 0.3"]).err;
    folder.shell(&format!("cc {STRICT} m.c m_main.c -lm -o m")).is(0, &[]);
    let gap = greatest_gap(&folder.shell("./m").out, &folder.call("run m.yaml --csv -").out);
    let reported = report.lines().filter_map(|line| line.split_whitespace().nth(1)?.parse().ok());
    approx::assert_relative_eq!(reported.fold(0.0, f64::max), gap, max_relative = 0.05);
    assert!(gap < 1e-4, "{report}");
}

#[test]
fn equations_are_solved_to_what_a_float_can_hold() {
    if !has_program("cc") {
        return;
    }
    let folder = Folder::with_model(
        "solver: {method: trapezoid, dt: 0.1, until: 2}
signals:
  y: guess(cos(y) + x[0])
  x: integrator(concat(x[1:], y) - 50 * x * abs(x), initial=linspace(0, 1, 256))
record: [y, 'x[250]']",
    );
    folder.call("export m.yaml --to c -o . --float 32").is(0, &[]);
    folder.shell(&format!("cc {STRICT} m.c m_main.c -lm -o m")).is(0, &[]);
    let gap = greatest_gap(&folder.shell("./m").out, &folder.call("run m.yaml --csv -").out);
    assert!(gap < 1e-5, "{gap}");
}

#[test]
fn a_fault_that_only_single_precision_has_is_told() {
    let folder = Folder::with_model("solver: {dt: 1, until: 200}\nsignals: {y: 'exp(t)'}");
    if has_program("cc") {
        folder.call("export m.yaml --to c --float 32").is(0, &["fails at t = 89", "`y`"]);
    }
    folder.call("export m.yaml --to fmu --float 32").is(2, &["`double`"]);
}

#[test]
fn a_cortex_m4_calls_no_routine_for_double() {
    if !has_program("arm-none-eabi-gcc") {
        return;
    }
    let drive = std::fs::read_to_string(project("models/motor_drive.yaml")).unwrap();
    for (model, cut) in
        [(&*drive, "--inputs speed,current --outputs duty,mode --until 0.01"), (CLOCKS, "")]
    {
        let folder = Folder::with_model(model);
        folder.call(&format!("export m.yaml --to c -o . --float 32 {cut}")).is(0, &[]);
        let target = "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16";
        // This links in the compiler's own routines, since some for integers work in `double`.
        folder
            .shell(&format!("arm-none-eabi-gcc {target} -Os {STRICT} -r m.c -lgcc -o m.o"))
            .is(0, &[]);
        let symbols = folder.shell("arm-none-eabi-nm m.o").is(0, &["m_step"]).out;
        let is_for_double = |name: &&str| name.starts_with("__aeabi_d") || name.ends_with("2d");
        assert_eq!(symbols.split_whitespace().find(is_for_double), None);
        assert!(!folder.read("m.c").contains("double") && !folder.read("m.h").contains("double"));
    }
}
