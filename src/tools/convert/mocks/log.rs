//! Writes a test from a robot's log: a model whose tree must do what it did then.

use std::path::{Path, PathBuf};

use super::survey::Survey;
use super::{Draft, MockedModel, Mocks, Trees};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::Warning;
use crate::foundation::syntax::number::exact;
use crate::ir::Clock;
use crate::language::new_sources;
use crate::language::nodes::btcpp::tick_rows;
use crate::language::read::btcpp::log::RobotLog;
use crate::runtime::sim::{Compiled, Error, ErrorKind, Input, Options, Run, on_large_stack};

pub struct LogTest<'a> {
    pub log: &'a Path,
    /// The XML to test, if it is not the log's own.
    pub tree: Option<&'a Path>,
    pub main: Option<&'a str>,
    pub library: &'a [PathBuf],
    /// The time between two ticks, if it is not to be found from the log.
    pub dt: Option<f64>,
}

/// `folder` is where the model will be kept.
pub fn around_log(test: &LogTest, folder: &Path) -> Result<MockedModel, Error> {
    on_large_stack(|| {
        let mut sources = new_sources();
        let ticks = RobotLog::read(test.log, &mut sources).and_then(|log| log.ticks());
        let (ticks, period) =
            ticks.map_err(|error| Error::new(ErrorKind::Input, &error, &sources))?;
        let dt = test.dt.unwrap_or(period);
        let last_tick = tick_rows(&ticks, dt).pop().unwrap_or(0.0);
        let until = exact(Clock::new(dt).time(last_tick));
        let model = |path: &Path, main: Option<&str>, folder: &Path| {
            let trees = Trees::load(path, main, test.library)?;
            let mut survey = Survey::of(&trees.forest, &trees.main);
            survey.mocks.retain(|_, mock| mock.is_guess());
            let solver = format!("{{dt: {}, until: {until}}}", exact(dt));
            let draft =
                Draft { trees: &trees, survey, mocks: Mocks::Helpful, solver, log: Some(test.log) };
            draft.model(path, folder)
        };

        let mut written = model(test.tree.unwrap_or(test.log), test.main, folder)?;
        written.text += &format!(
            "# The run stops at the first action or result that differs from the log.\n\
             expect:\n  - finally: t == {until}\n"
        );
        if let Some(difference) = difference(&model(test.log, None, Path::new(""))?.text)? {
            written.warnings.push(Warning::new(format!(
                "the log's own tree does not repeat the log: {difference}\n\
                 A log holds no blackboard, and none of the logic of your own control nodes and decorators. \
                 Give the model what those depend on, or another `--dt`."
            )));
        }
        Ok(written)
    })
}

/// Why a model's run stops early, if it does.
fn difference(model: &str) -> Result<Option<String>, Error> {
    let model = Compiled::load(Input::Text(model), &Options::new(), &Requests::default())?;
    let ending = Run::start(&model).and_then(|mut run| run.record(u64::MAX, &mut ()));
    Ok(ending.err().map(|error| error.headline()))
}
