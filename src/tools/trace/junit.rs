//! Test results in the JUnit form that CI services read.

use crate::foundation::syntax::xml::escaped;

/// One check of a model, or its failure to load or run.
pub struct Case {
    pub name: String,
    pub problem: Option<Problem>,
}

pub struct Problem {
    /// The model did not get as far as its checks.
    pub is_error: bool,
    pub text: String,
}

pub struct Suite {
    pub name: String,
    pub seconds: f64,
    pub cases: Vec<Case>,
}

fn counts<'a>(cases: impl Iterator<Item = &'a Case>) -> String {
    let mut tests = 0;
    let mut failures = 0;
    let mut errors = 0;
    for case in cases {
        tests += 1;
        match case.problem {
            Some(Problem { is_error: true, .. }) => errors += 1,
            Some(_) => failures += 1,
            None => {}
        }
    }
    format!(r#"tests="{tests}" failures="{failures}" errors="{errors}""#)
}

pub fn xml(suites: &[Suite]) -> String {
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n",
        counts(suites.iter().flat_map(|suite| &suite.cases))
    );
    for Suite { name, seconds, cases } in suites {
        let name = escaped(name);
        xml += &format!(
            "  <testsuite name=\"{name}\" {} time=\"{seconds:.3}\">\n",
            counts(cases.iter())
        );
        for case in cases {
            xml += &format!("    <testcase classname=\"{name}\" name=\"{}\"", escaped(&case.name));
            let Some(Problem { is_error, text }) = &case.problem else {
                xml += "/>\n";
                continue;
            };
            let tag = if *is_error { "error" } else { "failure" };
            let message = escaped(text.lines().next().unwrap_or("").trim_start_matches("error: "));
            let text = escaped(text);
            xml +=
                &format!(">\n      <{tag} message=\"{message}\">{text}</{tag}>\n    </testcase>\n");
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
