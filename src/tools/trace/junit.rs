//! Test results in the JUnit form that CI services read.

use crate::foundation::syntax::xml::escaped;

/// One check of a model, or its failure to load or run.
pub struct Case {
    pub name: String,
    pub problem: Option<JunitProblem>,
}

pub struct JunitProblem {
    /// The model did not get as far as its checks.
    pub is_error: bool,
    pub text: String,
}

pub struct Suite {
    pub name: String,
    pub seconds: f64,
    pub cases: Vec<Case>,
}

fn counts<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> String {
    let with = |is_error: bool| {
        cases
            .clone()
            .filter(|case| {
                case.problem.as_ref().is_some_and(|problem| problem.is_error == is_error)
            })
            .count()
    };
    format!(
        r#"tests="{}" failures="{}" errors="{}""#,
        cases.clone().count(),
        with(false),
        with(true)
    )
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
            xml += &case.problem.as_ref().map_or(
                "/>\n".to_owned(),
                |JunitProblem { is_error, text }| {
                    let tag = if *is_error { "error" } else { "failure" };
                    let first = text.lines().next().unwrap_or("");
                    format!(
                        ">\n      <{tag} message=\"{}\">{}</{tag}>\n    </testcase>\n",
                        escaped(first.trim_start_matches("error: ")),
                        escaped(text)
                    )
                },
            );
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
