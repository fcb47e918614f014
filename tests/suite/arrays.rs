//! Vectors and matrices: linear systems, their derivatives, comprehensions, files and shapes.

use blocktree::Options;
use nalgebra::{DMatrix, DVector};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::convert::keeps_its_trace;
use crate::support::{Folder, bits, last, run, seeded};

fn written(matrix: &DMatrix<f64>) -> String {
    let rows: Vec<Vec<_>> = matrix.row_iter().map(|row| row.iter().copied().collect()).collect();
    format!("{rows:?}")
}

/// Tenths, nearly half of which are 0.
fn matrix(rows: usize, columns: usize) -> impl Strategy<Value = DMatrix<f64>> {
    let entry = prop_oneof![2 => Just(0.0), 3 => (-20..20).prop_map(|n| f64::from(n) / 10.0)];
    vec(entry, rows * columns).prop_map(move |all| DMatrix::from_vec(rows, columns, all))
}

fn scales(n: usize) -> impl Strategy<Value = DMatrix<f64>> {
    let scale = (-15..15).prop_map(|power| 10f64.powi(power));
    vec(scale, n).prop_map(|all| DMatrix::from_diagonal(&DVector::from_vec(all)))
}

fn element(name: &str, len: usize, at: usize) -> String {
    if (2..=3).contains(&len) {
        format!("{name}.{}", ["x", "y", "z"][at])
    } else {
        format!("{name}[{at}]")
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn scaled_systems_agree_with_nalgebra_whether_constant_or_not(
        (a, rows, columns) in (1..7usize).prop_flat_map(|n| (matrix(n, n), scales(n), scales(n))),
    ) {
        let n = a.nrows();
        prop_assume!(a.singular_values().min() > 0.01);
        let b = &rows * &a * DMatrix::from_element(n, 1, 1.0);
        let trace = |factor: &str| run(&format!(
            "solver: {{until: 0}}\nparams: {{scaled: {}, b: {}}}\nsignals:\n  a: scaled * {factor}\n  \
             x: transpose(solve(a, b))[0]\n  y: transpose(dot(inv(a), b))[0]\n  d: det(a)\n",
            written(&(&rows * &a * &columns)), written(&b),
        ), &Options::new());
        let constant = trace("1");
        prop_assert_eq!(bits(&constant), bits(&trace("(1 + t)")));
        for (name, at) in ["x", "y"].into_iter().flat_map(|name| (0..n).map(move |at| (name, at))) {
            prop_assert!((last(&constant, &element(name, n, at)) * columns[(at, at)] - 1.0).abs() < 1e-9);
        }
        let expected = a.determinant() * rows.diagonal().product() * columns.diagonal().product();
        prop_assert!((last(&constant, "d") / expected - 1.0).abs() < 1e-9);
    }

    #[test]
    fn a_product_of_lower_rank_is_singular(
        (tall, wide, rows) in (2..7usize).prop_flat_map(|n| (matrix(n, n - 1), matrix(n - 1, n), scales(n))),
    ) {
        let product = (tall * wide).map(|entry| (entry * 100.0).round() / 100.0);
        let model = format!(
            "params: {{a: {}}}\nsignals: {{flipped: 'inv(a * (1 + t) + det(a))'}}",
            written(&(rows * product)),
        );
        Folder::with_model(&model).call("run m.yaml --csv -").is(3, &["singular", "`flipped`"]);
    }

    #[test]
    fn a_matrix_that_feeds_back_from_0_finds_its_shape(
        (a, b, q) in (1..5usize, 1..5usize).prop_flat_map(|(n, m)| (matrix(n, n), matrix(m, m), matrix(n, m))),
        form in 0..6usize,
        is_split: bool,
    ) {
        type Step<'a> = &'a dyn Fn(&DMatrix<f64>) -> DMatrix<f64>;
        let forms: [(&str, Step); 6] = [
            ("dot(a, p)", &|p| &a * p),
            ("dot(p, b)", &|p| p * &b),
            ("dot(a, p) - dot(p, b)", &|p| &a * p - p * &b),
            ("dot(dot(a, p), b)", &|p| &a * p * &b),
            ("dot(dot(p, transpose(q)), p)", &|p| p * q.transpose() * p),
            ("transpose(dot(b, transpose(p)))", &|p| p * b.transpose()),
        ];
        let (formula, step) = forms[form];
        let signals = match is_split {
            true => format!("  fed: {formula}\n  next: fed + q\n  p: delay(next)\n"),
            false => format!("  p: delay({formula} + q)\n"),
        };
        let [a, b, q_text] = [&a, &b, &q].map(written);
        let model = format!("solver: {{dt: 1, until: 3}}\nparams: {{a: {a}, b: {b}, q: {q_text}}}\nsignals:\n{signals}");
        let trace = run(&model, &Options::new());
        let expected = step(&(step(&q) + &q)) + &q;
        for (row, column) in (0..q.len()).map(|at| (at / q.ncols(), at % q.ncols())) {
            let got = last(&trace, &format!("p[{row}][{column}]"));
            prop_assert!((got - expected[(row, column)]).abs() < 1e-8, "{model}");
        }
    }
}

#[test]
fn every_method_follows_a_system_whose_pivot_changes() {
    // The rate is [-x.x, -2 x.y], however the matrix turns.
    let model = "solver: {dt: 0.002, until: 2}\nsignals:\n  \
        turn: [[cos(3 * t), -sin(3 * t) - x.x], [sin(3 * t) + x.x, cos(3 * t)]]\n  \
        x: integrator(solve(turn, dot(turn, [-1, -2] * x)), initial=[0.5, 1])\n\
        expect: [{finally: 'norm(x - [exp(-2) / 2, exp(-4)]) < 1e-3'}]";
    for method in ["rk4", "backward_euler", "trapezoid", "rk45", "stiff", "auto"] {
        let text = model.replace("{dt", &format!("{{method: {method}, dt"));
        Folder::with_model(&text).call("test m.yaml").is(0, &[]);
    }
}

#[test]
fn a_matrix_that_is_singular_between_rows_is_named() {
    for method in ["rk4", "rk45", "stiff"] {
        let model = format!(
            "solver: {{method: {method}, dt: 1}}\nsignals:\n  \
             share: solve([[1, 2], [2, 3.5 + t]], [1, 1])\n  x: integrator(share)"
        );
        Folder::with_model(&model).call("run m.yaml --csv -").is(3, &["singular", "`share`"]);
    }
}

/// The derivative of a formula of `x`, at 0.
fn slope(formula: &str) -> f64 {
    let folder = Folder::with_model(&format!("signals:\n  x: integrator({formula})"));
    let said = folder.call("linearize m.yaml --json").is(0, &[]);
    serde_json::from_str::<serde_json::Value>(&said.out).unwrap()["A"][0][0].as_f64().unwrap()
}

#[test]
fn derivatives_are_exact_even_of_a_singular_determinant() {
    for (formula, expected) in [
        ("solve([[x, 2], [4, 1]], [2, 1 + x])[0]", 0.25),
        ("inv([[2 + x, 1], [1, 1]])[0][0]", -1.0),
        ("det([[x, 2], [3 * x, 1]])", -5.0),
        ("det([[1, 2, 3], [4, 5 + x, 6], [7, 8, 9]])", -12.0),
        ("det([[0, 1, 2], [x, 3, 4], [2 * x, 5, 7]])", -1.0),
        ("det(x * eye(3))", 0.0),
        ("lookup2(0.5 + x, 1 + 2 * x, [0, 1], [0, 2], [[0, 2], [1, 7]])", 7.0),
        ("sum([k * x for k in linspace(x, 3, 4)[1:]])", 6.0),
    ] {
        approx::assert_abs_diff_eq!(slope(formula), expected, epsilon = 1e-12);
    }
}

#[test]
fn a_loop_through_a_matrix_is_solved() {
    for signals in ["x: solve(m, [4, 1])", "flipped: inv(m)\n  x: dot(flipped, [4, 1])"] {
        let model = format!("signals:\n  m: [[2 + x.x, 1], [0, 1]]\n  {signals}");
        approx::assert_abs_diff_eq!(
            last(&run(&model, &Options::new()), "x.x"),
            1.0,
            epsilon = 1e-12
        );
    }
}

#[test]
fn error_control_locates_the_corners_of_a_map() {
    let model = "solver: {method: rk45, rtol: 1e-3, dt: 4, until: 4}\nsignals:\n  \
        x: integrator(lookup2(t, t, [0.3, 1.3], [2.1, 3.1], [[0, 0], [1, 3]]))";
    approx::assert_abs_diff_eq!(
        last(&run(model, &Options::new()), "x"),
        0.5 + 0.8 + 2.0 + 2.7,
        epsilon = 1e-9
    );
}

#[test]
fn a_sweep_gives_the_bits_of_single_runs() {
    let folder = Folder::with_model(
        "solver: {until: 0.1}\nparams:\n  n: 3\n  k: 1\n  \
         a: '[[sin(k + i * j) + (i == j) for j in range(n)] for i in range(n)]'\n\
         signals: {y: 'sum(solve(a, [lowpass(i, 1) for i in range(n)])) + det(a) + inv(a)[0][1]'}\n\
         record: [y]\nresults: {end: y}",
    );
    let swept = folder.call("sweep m.yaml --vary n=2,5,12 --vary k=0,0.7,3 --csv -").is(0, &[]).out;
    assert_eq!(swept.lines().count(), 10);
    let end = swept.lines().next().unwrap().split(',').position(|name| name == "end").unwrap();
    for cells in swept.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()) {
        let alone =
            folder.call(&format!("run m.yaml --set n={} --set k={} --csv -", cells[0], cells[1]));
        assert!(alone.out.ends_with(&format!(",{}\n", cells[end])), "{cells:?}\n{}", alone.out);
    }
}

#[test]
fn each_element_keeps_its_own_draws_as_the_vector_grows() {
    let model = "params: {n: 4}\nsignals: {x: '[noise() for i in range(n)]'}";
    let short = bits(&run(model, &Options::new()));
    let long = bits(&run(model, &Options::new().set("n", "6")));
    assert_eq!(short[..], long[..short.len()]);
    assert!((1..long.len()).all(|at| long[..at].iter().all(|other| other.1 != long[at].1)));
}

#[test]
fn a_model_may_use_the_new_words_as_its_own_names() {
    let model = "define:\n  solve: {args: [x], node: 2 * x}\n  slice: {args: [x], node: 3 * x}\n  \
        b: {args: [x, outer], node: x + outer}\n\
        params: {range: 1, for: 2, in: [3, 4], matrix: 5}\n\
        signals:\n  diag: {b: 1, outer: 2}\n  \
        y: solve(range) + slice(for) + in[1:][0] + matrix + diag + sum([for * in for in in in])";
    assert_eq!(last(&run(model, &Options::new()), "y"), 2.0 + 6.0 + 4.0 + 5.0 + 3.0 + 14.0);
    keeps_its_trace(model);
}

#[test]
fn the_new_forms_survive_conversion_and_are_drawn() {
    let model = "solver: {dt: 0.25, until: 2}\nparams: {n: 3, i: 7}\n\
        define: {shifted: {args: [by], node: '[by + i for i in range(n)]'}, shaken: {args: [x], node: x + noise()}}\nsignals:\n  \
        rough: '[shaken(x) for x in u]'\n  \
        u: integrator(concat(1, u[:len(u) - 1]) - u[::-1], initial=linspace(0, 1, n))\n  \
        lags: {sequence: [t < 0.6 or t > 1, 'sum([lowpass(x, 1) for x in u])'], restart: true}\n  \
        draws: '[noise() + if(j > 0, u[j - 1], 0) for k in range(1, n) for j in range(k)]'\n  \
        grid: '[[j * k + t * (j == k) for j in range(n)] for k in shifted(i)]'\n  \
        x: solve(eye(n) + outer(u, u), [j + k for k in range(1, 3) for j in range(k)])";
    keeps_its_trace(model);
    let folder = Folder::with_model(model);
    folder.call("draw m.yaml -o m.svg").is(0, &[]);
    assert!(folder.read("m.svg").contains("grid"));
    folder.call("run m.yaml --html").is(0, &[]);
}

#[test]
fn a_matrix_is_read_in_every_saved_form() {
    let folder = Folder::with_model("solver: {until: 0}\nsignals: {m: \"matrix('m.csv')\"}");
    let read = |file: &str| {
        folder.write("m.csv", file);
        folder.call("run m.yaml --csv -")
    };
    for file in [
        "1.5,2\n-3,4",
        "\u{feff}a,b\r\n1.5,2\r\n\r\n-3,4\r\n",
        "Gains, as measured\n\na;b\n[m];[s]\n1,5;2\n# a note\n-3;4\n",
        "\t1.5\t2\t\n\t-3\t4\t\n",
    ] {
        read(file).is(0, &["m[1][1]\n0,1.5,2,-3,4\n"]);
    }
    for file in ["1\n2\n", "gain\n1\n2\n"] {
        read(file).is(0, &["m[1][0]\n0,1,2\n"]);
    }
    read("True,False\n0,1\n").is(0, &["\n0,1,0,0,1\n"]);
    read("gain\n1,5\n2,5\n").is(0, &["two numbers"]);
    read("0,1\n0.5,1.5\n").is(0, &["looks like a header"]);
    read("1,2\n,\n3,4\n").is(0, &["m.csv:2", "left out"]);
    for (file, words) in [
        ("1,2\n3\n", ["m.csv:2", "1 cell"]),
        ("1\n2,3\n", ["m.csv:2", "2 cells"]),
        ("1,2\n3,\n", ["m.csv:2", "missing"]),
        ("1,x\n3,4\n", ["m.csv:1", "not a number"]),
        ("a,b,c\n1,2\n", ["m.csv:2", "header has 3"]),
        ("", ["m.csv", "no row of numbers"]),
    ] {
        read(file).is(2, &words);
    }
}

#[test]
fn mistakes_are_refused_with_a_place_and_a_hint() {
    for (formula, words) in [
        ("v[-4:]", "start -4 is out of range for a vector of 3"),
        ("v[2:1]", "empty"),
        ("v[::0]", "must not be 0"),
        ("v[t:]", "known before the run"),
        ("v[:, 1]", "only a matrix has columns"),
        ("range(0, 1, 0.1)", "linspace"),
        ("range(1, 2, 3, 4)", "1 to 3"),
        ("range(1e300)", "limit"),
        ("[[i for i in range(4000)] for j in range(4000)]", "limit"),
        ("[v[i + 1] for i in range(3)]", "index 3"),
        ("[x for x in 3]", "range(n)"),
        ("[x for x in v if x > 1]", "filtered"),
        ("sum(x for x in v)", "own brackets"),
        ("delay([x for x in concat(y, 1)])", "depends on itself"),
        ("concat(eye(2), v)", "a vector of 3 to a matrix of 2 by 2"),
        ("solve(eye(2), v)", "a matrix of 2 by 2 for a vector of 3"),
        ("integrator(dot(eye(3), y) + eye(2))", "a matrix of 3 by 3 by a matrix of 2 by 2"),
        ("det(outer(v, [1, 2]))", "square"),
        ("inv(outer(v, v))", "in `y`: the matrix handed to `inv` is singular"),
        ("inv(eye(41) * t)", "too large"),
        ("lookup2(0, 0, v, [0, 1], eye(2))", "2 by 2, but the points call for a matrix of 3 by 2"),
        ("lookup2(0, 0, v, -v, eye(3))", "`ys` must be sorted"),
    ] {
        let model = format!("params: {{v: [1, 2, 3]}}\nsignals:\n  y: '{formula}'");
        Folder::with_model(&model).call("check m.yaml").is(2, &[words, "m.yaml:3:", "hint"]);
    }
}
