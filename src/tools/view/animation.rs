//! The world as a GIF.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axes::{Drawn, PlotArea, fitted, write};
use super::canvas::{Canvas, blank, units};
use super::style::{self, HEADING_SIZE, INK, tint};
use super::world::{World, WorldFrame};
use crate::foundation::syntax::number::brief;
use crate::runtime::sim::{Compiled, Error, Recorder, Run};

const WIDTH: f64 = 880.0;
const TITLE_HEIGHT: f64 = 40.0;
const MOST_AGENTS: usize = 20_000;
const MOST_FRAMES: usize = 240;
/// In hundredths of a second.
const FRAME_DELAY: u16 = 5;
const LAST_DELAY: u16 = 150;
const TINTS: usize = 20;

pub struct Animation {
    title: String,
    world: World,
}

/// Everything is drawn in a few colours on white, so their tints make the palette.
struct Palette {
    colours: Vec<[u8; 3]>,
    nearest: rustc_hash::FxHashMap<[u8; 3], u8>,
}

impl Palette {
    fn new() -> Self {
        let bases = (0..10).map(style::series).chain([INK, style::MUTED]);
        let tints = bases
            .flat_map(|base| (1..=TINTS).map(move |step| tint(base, step as f64 / TINTS as f64)));
        Self {
            colours: [WHITE, style::GRID]
                .into_iter()
                .chain(tints)
                .map(|RGBColor(r, g, b)| [r, g, b])
                .collect(),
            nearest: Default::default(),
        }
    }

    fn index(&mut self, pixel: &[u8]) -> u8 {
        let colour = [pixel[0], pixel[1], pixel[2]];
        let gap = |known: &[u8; 3]| {
            known.iter().zip(colour).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum::<u32>()
        };
        *self.nearest.entry(colour).or_insert_with(|| {
            (0..self.colours.len()).min_by_key(|&at| gap(&self.colours[at])).unwrap_or(0) as u8
        })
    }
}

impl Animation {
    pub fn new(model: &Compiled, title: &str) -> Self {
        Self {
            title: title.to_owned(),
            world: World::new(model, |_| true, MOST_AGENTS, MOST_FRAMES),
        }
    }

    pub fn gif(&self, model: &Compiled) -> Result<Vec<u8>, Error> {
        let cannot = |why: String| Error::input(format!("cannot draw the animation: {why}"));
        let extents = self.world.extents();
        let mut palette = Palette::new();
        let count = self.world.all_frames().count();
        let height = (TITLE_HEIGHT
            + 96.0
            + (WIDTH - 124.0) * (extents[1].width() / extents[0].width()).clamp(0.15, 0.85))
        .round();
        let mut encoder = gif::Encoder::new(
            Vec::new(),
            WIDTH as u16,
            height as u16,
            palette.colours.as_flattened(),
        )
        .map_err(|error| cannot(error.to_string()))?;
        encoder.set_repeat(gif::Repeat::Infinite).map_err(|error| cannot(error.to_string()))?;
        let unchanged = palette.colours.len() as u8;
        let mut shown = Vec::new();
        for (index, WorldFrame { time, places, shut, .. }) in self.world.all_frames().enumerate() {
            let mut pixmap = blank(WIDTH, height);
            let draw = |root: PlotArea| -> Drawn {
                write(
                    &root,
                    &fitted(&self.title, HEADING_SIZE, WIDTH - 40.0),
                    (WIDTH / 2.0, TITLE_HEIGHT / 2.0 + 4.0),
                    HEADING_SIZE,
                    INK,
                    HPos::Center,
                )?;
                let area = root.margin(units(TITLE_HEIGHT), 0, 0, 0);
                let title = format!("t = {}", brief(*time));
                let mut chart = self.world.stage(&area, (model, *shut), Some(&title), extents)?;
                super::site::draw_names(&mut chart, model)?;
                self.world.draw_agents(&mut chart, places)
            };
            draw(Canvas::Pixels(&mut pixmap).into_drawing_area())
                .map_err(|error| cannot(error.to_string()))?;
            let pixels: Vec<_> =
                pixmap.data().chunks(4).map(|pixel| palette.index(pixel)).collect();
            // Pixels that stay as they are compress to almost nothing when they are left clear.
            let changes = pixels
                .iter()
                .enumerate()
                .map(|(at, &pixel)| if shown.get(at) == Some(&pixel) { unchanged } else { pixel });
            let mut frame = gif::Frame::from_indexed_pixels(
                WIDTH as u16,
                height as u16,
                changes.collect::<Vec<_>>(),
                Some(unchanged),
            );
            frame.delay = if index + 1 == count { LAST_DELAY } else { FRAME_DELAY };
            frame.dispose = gif::DisposalMethod::Keep;
            encoder.write_frame(&frame).map_err(|error| cannot(error.to_string()))?;
            shown = pixels;
        }
        encoder.into_inner().map_err(|error| cannot(error.to_string()))
    }
}

impl Recorder for Animation {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        self.world.row(run);
        Ok(())
    }
}
