//! `blocktree bode`.

use std::path::PathBuf;

use super::{
    ExitStatus, Overrides, Pictures, amount, finish_all, print, print_json, split_list, stem, tell,
    tell_warnings,
};
use crate::foundation::syntax::number::{brief, exact};
use crate::runtime::sim::Error;
use crate::tools::analysis::{Bode, Ports, bode, frequencies_between};
use crate::tools::trace::Claims;
use crate::tools::view::reports;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("ports").required(true))]
pub struct Arguments {
    /// A YAML or JSON file
    model: PathBuf,
    /// The signals, variables or params to which a small sine is added
    #[arg(long, value_name = "A,B", requires = "outputs", group = "ports")]
    inputs: Vec<String>,
    /// The signals whose response is wanted
    #[arg(long, value_name = "Y,Z", requires = "inputs")]
    outputs: Vec<String>,
    /// Opens the loop at this signal, and gives its margins
    #[arg(long = "loop", value_name = "SIGNAL", group = "ports", conflicts_with = "outputs")]
    signal: Option<String>,
    /// The model runs to this time first
    #[arg(long, value_name = "TIME", value_parser = amount, allow_negative_numbers = true, conflicts_with = "until")]
    at: Option<f64>,
    /// The frequencies in rad/s: a list as 1,2,5 or a range as FROM:TO
    #[arg(long, value_name = "FREQUENCIES", value_parser = frequencies)]
    omega: Option<Frequencies>,
    /// Writes the table here instead; `-` prints it and writes no files
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pictures: Pictures,
    #[command(flatten)]
    overrides: Overrides,
}

type Frequencies = Vec<f64>;

fn frequencies(text: &str) -> Result<Frequencies, &'static str> {
    match text
        .split_once(':')
        .map(|(from, to)| Ok::<_, &str>((amount(from)?, amount(to)?)))
        .transpose()?
    {
        Some((from, to)) if 1e-15 <= from && from < to && to <= 1e15 => {
            Ok(frequencies_between(from, to))
        }
        Some(_) => Err("give a rising range from 1e-15 to 1e15, such as 0.1:100"),
        None => text.split(',').map(|one| amount(one.trim())).collect(),
    }
}

fn table(Bode { omega, responses, .. }: &Bode) -> String {
    let mut text = "omega".to_owned();
    for channel in responses {
        let prefix = if responses.len() > 1 {
            format!("{}/{}.", channel.output, channel.input)
        } else {
            String::new()
        };
        text += &format!(",{prefix}magnitude,{prefix}db,{prefix}phase");
    }
    for (row, &omega) in omega.iter().enumerate() {
        let cells = responses.iter().flat_map(|channel| {
            [channel.magnitude[row], 20.0 * channel.magnitude[row].log10(), channel.phase[row]]
        });
        text += &format!(
            "\n{}",
            std::iter::once(omega).chain(cells).map(exact).collect::<Vec<_>>().join(",")
        );
    }
    text + "\n"
}

fn summary(Bode { margins, period, .. }: &Bode) -> String {
    let mut text = period
        .map_or(String::new(), |period| format!("the path is sampled every {}\n", brief(period)));
    let Some(margins) = margins else { return text };
    let at = |omega: Option<f64>| match omega {
        None => String::new(),
        Some(f64::INFINITY) => " at infinite frequency".to_owned(),
        Some(omega) => format!(" at {} rad/s", brief(omega)),
    };
    let or_infinite =
        |margin: Option<f64>, show: &dyn Fn(f64) -> String| margin.map_or("infinite".into(), show);
    let gain = or_infinite(margins.gain_margin, &|ratio| {
        format!("{} ({:.2} dB)", brief(ratio), 20.0 * ratio.log10())
    });
    text += &format!("gain_margin   {gain}{}\n", at(margins.phase_crossover));
    text += &format!(
        "phase_margin  {}{}\n",
        or_infinite(margins.phase_margin, &|angle| format!("{} degrees", brief(angle))),
        at(margins.gain_crossover)
    );
    text += &format!(
        "delay_margin  {}\n",
        or_infinite(margins.delay_margin, &|time| format!("{} s", brief(time)))
    );
    text + if margins.stable {
        "the closed loop is stable\n"
    } else {
        "the closed loop is NOT stable\n"
    }
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let (document, options) = arguments.overrides.read(&arguments.model)?;

    let between = || Ports::Between {
        inputs: split_list(&arguments.inputs),
        outputs: split_list(&arguments.outputs),
    };
    let ports = arguments.signal.clone().map_or_else(between, Ports::Loop);
    let found = bode(
        document,
        &options,
        &ports,
        arguments.at,
        arguments.omega.as_deref().unwrap_or_default(),
    )?;
    tell_warnings(&found.warnings);
    if arguments.csv.as_deref() == Some("-".as_ref()) && !arguments.json {
        tell(summary(&found).trim_end());
        return print(table(&found)).map(|()| ExitStatus::Done);
    }
    if arguments.json { print_json(&found) } else { print(summary(&found)) }?;
    let mut claims = Claims::new(found.inputs.clone());
    let stem = stem(&arguments.model);
    let pictures = &arguments.pictures;
    let csv = arguments.csv.clone().filter(|path| path.as_os_str() != "-");
    let mut outputs = vec![
        claims
            .create(&csv.unwrap_or_else(|| pictures.out.join(format!("{stem}.bode.csv"))))?
            .holding(table(&found).into()),
    ];
    outputs.extend(pictures.draw(&mut claims, &format!("{stem}.bode"), |format| {
        reports::bode(&stem, &found, format)
    })?);
    if found.margins.is_some() {
        outputs.extend(pictures.draw(&mut claims, &format!("{stem}.nyquist"), |format| {
            reports::nyquist(&stem, &found, format)
        })?);
    }
    finish_all(outputs).map(|()| ExitStatus::Done)
}
