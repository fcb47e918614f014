//! `blocktree bode`.

use std::path::PathBuf;

use super::{
    ExitStatus, Overrides, Pictures, amount, finish_all, print, print_json, split_list, stem, tell,
    tell_warnings,
};
use crate::foundation::syntax::number::{brief, with_exact};
use crate::runtime::sim::Error;
use crate::tools::analysis::{
    Bode, HIGHEST_FREQUENCY, LOWEST_FREQUENCY, Ports, bode, frequencies_between,
};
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
    let Some((from, to)) = text.split_once(':') else {
        return text.split(',').map(|one| amount(one.trim())).collect();
    };
    let from = amount(from)?;
    let to = amount(to)?;
    if LOWEST_FREQUENCY <= from && from < to && to <= HIGHEST_FREQUENCY {
        Ok(frequencies_between(from, to))
    } else {
        Err("give a rising range from 1e-15 to 1e15, such as 0.1:100")
    }
}

fn decibels(magnitude: f64) -> f64 {
    20.0 * magnitude.log10()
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
    let mut push = |separator: char, value: f64| {
        text.push(separator);
        with_exact(value, |digits| text += digits);
    };
    for (row, &omega) in omega.iter().enumerate() {
        push('\n', omega);
        for channel in responses {
            push(',', channel.magnitude[row]);
            push(',', decibels(channel.magnitude[row]));
            push(',', channel.phase[row]);
        }
    }
    text + "\n"
}

/// A margin as `show` writes it, and the frequency at which it lies.
fn margin_text(margin: Option<f64>, omega: Option<f64>, show: impl Fn(f64) -> String) -> String {
    let Some(margin) = margin else { return "infinite".to_owned() };
    match omega {
        None => show(margin),
        Some(f64::INFINITY) => format!("{} at infinite frequency", show(margin)),
        Some(omega) => format!("{} at {} rad/s", show(margin), brief(omega)),
    }
}

fn summary(Bode { margins, periods, .. }: &Bode) -> String {
    let mut text = String::new();
    if !periods.is_empty() {
        let periods: Vec<_> = periods.iter().copied().map(brief).collect();
        text += &format!("the path is sampled every {}\n", periods.join(" and every "));
    }
    let Some(margins) = margins else { return text };
    let gain = margin_text(margins.gain_margin, margins.phase_crossover, |ratio| {
        format!("{} ({:.2} dB)", brief(ratio), decibels(ratio))
    });
    let phase = margin_text(margins.phase_margin, margins.gain_crossover, |angle| {
        format!("{} degrees", brief(angle))
    });
    let delay = margin_text(margins.delay_margin, None, |time| format!("{} s", brief(time)));
    let verdict = if margins.stable { "stable" } else { "NOT stable" };
    text += &format!("gain_margin   {gain}\nphase_margin  {phase}\ndelay_margin  {delay}\n");
    text + &format!("the closed loop is {verdict}\n")
}

fn write_files(arguments: &Arguments, found: &Bode) -> Result<(), Error> {
    let mut claims = Claims::new(found.inputs.clone());
    let stem = stem(&arguments.model);
    let pictures = &arguments.pictures;
    let csv = match &arguments.csv {
        Some(path) if path.as_os_str() != "-" => path.clone(),
        _ => pictures.out.join(format!("{stem}.bode.csv")),
    };
    let mut outputs = vec![claims.create(&csv)?.holding(table(found).into())];
    let draw = |format| reports::bode(&stem, found, format);
    outputs.extend(pictures.draw(&mut claims, &format!("{stem}.bode"), draw)?);
    if found.margins.is_some() {
        let draw = |format| reports::nyquist(&stem, found, format);
        outputs.extend(pictures.draw(&mut claims, &format!("{stem}.nyquist"), draw)?);
    }
    finish_all(outputs)
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let (document, options) = arguments.overrides.read(&arguments.model)?;
    let ports = match &arguments.signal {
        Some(signal) => Ports::Loop(signal.clone()),
        None => Ports::Between {
            inputs: split_list(&arguments.inputs),
            outputs: split_list(&arguments.outputs),
        },
    };
    let omega = arguments.omega.as_deref().unwrap_or_default();
    let found = bode(document, &options, &ports, arguments.at, omega)?;
    tell_warnings(&found.warnings);
    if arguments.json {
        print_json(&found)?;
    } else if arguments.csv.as_deref() == Some("-".as_ref()) {
        tell(summary(&found).trim_end());
        print(table(&found))?;
        return Ok(ExitStatus::Done);
    } else {
        print(summary(&found))?;
    }
    write_files(arguments, &found)?;
    Ok(ExitStatus::Done)
}
