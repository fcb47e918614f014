//! `blocktree sweep`.

mod find;

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::progress::Progress;
use super::{ExitStatus, Overrides, assignment, catch_interrupt, quoted, stem, tell};
use crate::foundation::diagnostic::{FileCache, counted};
use crate::foundation::syntax::number::rounded;
use crate::language::read::files::solver_flag;
use crate::runtime::sim::{Error, Input, Options};
use crate::tools::sweep::{
    CaseRow, Cases, Plan, Summary, Sweep, TableWriter, Values, WarningDigest,
};
use crate::tools::trace::{Claims, Output};
use crate::tools::view::overview;

#[derive(clap::Args)]
pub struct Arguments {
    /// A YAML or JSON file
    model: PathBuf,
    /// The values of a param: a list as 1,2,5 or a range as FROM:TO:STEP
    #[arg(long, value_name = "NAME=VALUES", value_parser = assignment)]
    vary: Vec<(String, String)>,
    /// Draws N combinations of the varied params, in place of all; a range then needs no step
    #[arg(long, value_name = "N")]
    sample: Option<u64>,
    /// A CSV file with a column for each param, and a row for each case
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// Runs each combination with N seeds, from the model's on
    #[arg(long, value_name = "N")]
    seeds: Option<u64>,
    /// Adds each run's first failed check and its least margin to the table
    #[arg(long)]
    margins: bool,
    /// Lists the nodes that no run has run, or seen succeed or fail, and the transitions that none has taken
    #[arg(long, conflicts_with_all = ["find", "resume"])]
    coverage: bool,
    /// Searches the ranges and seeds for a failure, with at most N runs; exits with 1 if it finds one
    #[arg(long, value_name = "N", conflicts_with_all = ["sample", "resume", "shard"])]
    find: Option<u64>,
    /// The folder for STEM.sweep.csv and STEM.sweep.png
    #[arg(long, value_name = "FOLDER", default_value = "output")]
    out: PathBuf,
    /// Writes the table here instead; `-` prints it and writes no files
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Draws no picture
    #[arg(long)]
    no_plots: bool,
    /// Goes on where the same sweep was stopped
    #[arg(long)]
    resume: bool,
    /// Runs only the Ith of N parts, counted from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<Shard>,
    #[command(flatten)]
    overrides: Overrides,
}

#[derive(Clone, Copy)]
struct Shard {
    /// Counted from 1.
    own: u64,
    all: u64,
}

fn shard(text: &str) -> Result<Shard, &'static str> {
    if let Some((own, all)) = text.split_once('/')
        && let Ok(own) = own.parse()
        && let Ok(all) = all.parse()
        && (1..=all).contains(&own)
    {
        return Ok(Shard { own, all });
    }
    Err("write it as I/N, with I from 1 to N")
}

impl Arguments {
    fn plan(&self) -> Result<Plan, Error> {
        let varied = self.vary.iter().map(|(name, text)| Ok((name.clone(), Values::parse(text)?)));
        Ok(Plan {
            cases: self.cases.as_deref().map(Cases::read).transpose()?,
            varied: varied.collect::<Result<_, Error>>()?,
            sample: self.sample,
            seeds: self.seeds,
            margins: self.margins,
            coverage: self.coverage,
            find: self.find,
        })
    }

    fn runs(&self, count: u64) -> Range<u64> {
        let Some(Shard { own, all }) = self.shard else { return 0..count };
        let end_of = |part: u64| (u128::from(count) * u128::from(part) / u128::from(all)) as u64;
        end_of(own - 1)..end_of(own)
    }

    /// The path of an output in the folder `--out`.
    fn beside(&self, ending: &str) -> PathBuf {
        let job = if self.find.is_some() { "find" } else { "sweep" };
        let mut name = format!("{}.{job}", stem(&self.model));
        if let Some(Shard { own, all }) = self.shard {
            // Leading zeros keep the files in order.
            let width = all.to_string().len();
            name += &format!(".{own:0width$}-of-{all}");
        }
        self.out.join(format!("{name}.{ending}"))
    }

    /// The command that repeats one run.
    fn command_for(&self, sweep: &Sweep, options: &Options, row: &CaseRow) -> String {
        // Only `test` compares traces.
        let compares = sweep.model.design.expect.iter().any(|check| check.file.is_some());
        let job = if compares { "test" } else { "run" };
        let mut command = format!("blocktree {job} {}", quoted(&self.model.display().to_string()));
        let mut add = |flag: &str, value: &str| command += &format!(" {flag} {}", quoted(value));
        let seed_at = sweep.inputs.len() - 1;
        for (name, value) in &options.params {
            add("--set", &format!("{name}={value}"));
        }
        for (name, value) in sweep.inputs[..seed_at].iter().zip(row) {
            add("--set", &format!("{name}={value}"));
        }
        for (key, value) in options.solver.iter().filter(|(key, _)| *key != "seed") {
            add(&solver_flag(key), value);
        }
        add("--seed", &row[seed_at].text());
        if let Some(state) = &options.from {
            add("--from", &state.display().to_string());
        }
        command
    }

    fn report_warnings(&self, sweep: &Sweep, options: &Options, warned: &WarningDigest) {
        for example in &warned.at_load {
            let warning = &example.text;
            let command = self.command_for(sweep, options, &example.row);
            tell(format_args!("{warning}\nthe first case with this warning was\n  {command}\n"));
        }
        if warned.has_more_at_load {
            tell("later cases have further warnings, which are not shown");
        }
        if let Some(first) = &warned.first {
            tell(format_args!(
                "{} gave warnings; the first was\n  {}\n{}",
                counted(warned.count, "run"),
                self.command_for(sweep, options, &first.row),
                first.text
            ));
        }
    }

    fn report(&self, sweep: &Sweep, options: &Options, summary: &Summary, warned: &WarningDigest) {
        let Summary { runs, passed, failed, errors, .. } = *summary;
        let errors =
            if errors == 0 { String::new() } else { format!(", {errors} ended in an error") };
        if summary.has_checks {
            let percent = rounded(100.0 * passed as f64 / runs.max(1) as f64, 4);
            tell(format_args!("{passed} of {runs} passed ({percent}%), {failed} failed{errors}"));
        } else {
            tell(format_args!("{}, with no `expect`s to pass{errors}", counted(runs, "run")));
        }
        self.report_warnings(sweep, options, warned);
        if let Some(row) = &summary.first_failure {
            let error = row[sweep.verdict_column() + 1].text();
            if !error.is_empty() {
                tell(format_args!("the first failure: {error}"));
            }
            tell(format_args!(
                "to repeat the first failure:\n  {}",
                self.command_for(sweep, options, row)
            ));
        }
    }
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let options = arguments.overrides.options();
    let input = Input::File(&arguments.model);
    let sweep = Sweep::load(FileCache::default(), input, &options, arguments.plan()?)?;
    for warning in sweep.warnings() {
        tell(format_args!("{warning}\n"));
    }
    let path = arguments.csv.clone().unwrap_or_else(|| arguments.beside("csv"));
    let picture = arguments.beside("png");
    let mut inputs = sweep.model.inputs();
    inputs.extend(arguments.cases.clone());
    let mut claims = Claims::new(inputs);
    claims.claim(&path)?;
    claims.claim(&TableWriter::partial(&path))?;
    claims.claim(&picture)?;

    catch_interrupt(&options.interrupt);
    if let Some(budget) = arguments.find {
        return find::main(arguments, &sweep, &options, budget, &path);
    }
    let runs = arguments.runs(sweep.count);
    let mut table = TableWriter::open(&path, &sweep, &runs, arguments.resume)?;
    if table.starts_over {
        tell("starting over, since another version of blocktree made the rows that are there");
    }
    let first = table.next.min(runs.end);
    let ahead: Vec<_> = table.ahead.keys().copied().collect();
    let mut done = first - runs.start + ahead.len() as u64;
    let resumed = done;
    if done > 0 {
        tell(format_args!("resuming after {}", counted(done, "run")));
    }
    let mut progress = Progress::new(runs.end - runs.start);
    let mut warned = WarningDigest::default();
    let outcome = sweep.run(
        first..runs.end,
        |run| ahead.binary_search(&run).is_ok(),
        |finished| {
            done += finished.count() as u64;
            progress.set(done);
            for run in &finished.warned {
                warned.add(run);
            }
            table.take(finished)
        },
    );
    progress.clear();
    let prints = path == Path::new("-");
    if let Err(error) = outcome {
        if !prints && !error.is_closed_pipe() {
            tell(format_args!(
                "kept {} in {}; go on with `--resume`",
                counted(table.summary.runs, "row"),
                TableWriter::partial(&path).display()
            ));
        }
        options.check_interrupt()?;
        return Err(error);
    }
    let (path, summary) = table.finish()?;
    tell(format_args!("swept in {:.3} s", progress.started.elapsed().as_secs_f64()));
    arguments.report(&sweep, &options, &summary, &warned);
    if arguments.coverage {
        tell(sweep.coverage().report().trim_end());
        if resumed > 0 {
            tell(format_args!(
                "that leaves out the {} from before; sweep again for all",
                counted(resumed, "run")
            ));
        }
    }
    let mut written = path.display().to_string();
    let draws = !arguments.no_plots && !prints && summary.runs > 0;
    if draws && let Some(png) = overview(&summary, sweep.model.title(&stem(&arguments.model))) {
        if !summary.left_out.is_empty() {
            let names = summary.left_out.join(", ");
            tell(format_args!("warning: the picture has no room for {names}"));
        }
        let picture = Output::create(&picture)?.whole(png?)?;
        written += &format!(", {}", picture.display());
    }
    tell(format_args!("wrote {} to {written}", counted(summary.runs, "row")));
    Ok(ExitStatus::Done)
}
