//! The world as a GIF.

use rustc_hash::FxHashMap;

use super::axes::{FRAME_HEIGHT, FRAME_WIDTH};
use super::scene::{Rect, Scene, Text, fitted};
use super::site;
use super::style::{GRID, HEADING_SIZE, INK, MUTED, SERIES, WHITE};
use super::ticks::Extent;
use super::world::{Limits, Snapshot, World};
use crate::foundation::syntax::number::brief;
use crate::runtime::sim::{Compiled, Error, Recorder, Run};

const WIDTH: f64 = 880.0;
const TITLE_HEIGHT: f64 = 40.0;
const LIMITS: Limits = Limits { agents: 20_000, frames: 240 };
/// In hundredths of a second.
const FRAME_DELAY: u16 = 5;
const LAST_DELAY: u16 = 150;
/// So many tints of twelve colours fit a GIF's palette of 256.
const TINTS: usize = 20;

pub struct Animation {
    title: String,
    world: World,
}

/// Everything is drawn in a few colours on white, so their tints make the palette.
struct Palette {
    colours: Vec<[u8; 3]>,
    nearest: FxHashMap<[u8; 3], u8>,
}

impl Palette {
    fn new() -> Self {
        let mut colours = vec![WHITE.rgb, GRID.rgb];
        for base in SERIES.into_iter().chain([INK, MUTED]) {
            colours.extend((1..=TINTS).map(|step| base.tint(step as f64 / TINTS as f64).rgb));
        }
        Self { colours, nearest: FxHashMap::default() }
    }

    /// The index that stands for a clear pixel.
    fn clear(&self) -> u8 {
        self.colours.len() as u8
    }

    fn index(&mut self, colour: [u8; 3]) -> u8 {
        let distance = |&at: &usize| {
            let channels = self.colours[at].into_iter().zip(colour);
            channels.map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum::<u32>()
        };
        let search = || (0..self.colours.len()).min_by_key(distance).unwrap_or(0) as u8;
        *self.nearest.entry(colour).or_insert_with(search)
    }
}

impl Animation {
    pub fn new(model: &Compiled, title: &str) -> Self {
        Self { title: title.to_owned(), world: World::new(model, |_| true, LIMITS) }
    }

    fn scene(
        &self,
        model: &Compiled,
        snapshot: &Snapshot,
        view: Rect,
        extents: [Extent; 2],
    ) -> Scene {
        let mut scene = Scene::default();
        let title = fitted(&self.title, HEADING_SIZE, WIDTH - 40.0);
        scene.text(Text::new(title, (WIDTH / 2.0, TITLE_HEIGHT / 2.0 + 4.0), HEADING_SIZE, INK));
        let area = Rect { top: TITLE_HEIGHT, height: view.height - TITLE_HEIGHT, ..view };
        let time = format!("t = {}", brief(snapshot.time));
        let mut axes = self.world.frame(Some(&time), extents).draw(&mut scene, area);
        site::draw(&mut axes, model, snapshot.shut);
        site::draw_names(&mut axes, model);
        self.world.draw_agents(&mut axes, snapshot);
        scene
    }

    fn encode(&self, model: &Compiled) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
        let extents @ [x, y] = self.world.extents();
        let aspect = (y.width() / x.width()).clamp(0.15, 0.85);
        let height = (TITLE_HEIGHT + FRAME_HEIGHT + (WIDTH - FRAME_WIDTH) * aspect).round();
        let view = Rect::between((0.0, 0.0), (WIDTH, height));
        let mut palette = Palette::new();
        let colours = palette.colours.as_flattened();
        let mut encoder = gif::Encoder::new(Vec::new(), WIDTH as u16, height as u16, colours)?;
        encoder.set_repeat(gif::Repeat::Infinite)?;

        let clear = palette.clear();
        let mut shown = vec![clear; (WIDTH * height) as usize];
        let snapshots = self.world.snapshots();
        for (at, snapshot) in snapshots.iter().enumerate() {
            let pixmap = self.scene(model, snapshot, view, extents).pixels(view, 1.0);
            // Pixels that stay as they are compress to almost nothing when they are left clear.
            let mut changes = Vec::with_capacity(shown.len());
            for (pixel, old) in pixmap.pixels().iter().zip(&mut shown) {
                let new = palette.index([pixel.red(), pixel.green(), pixel.blue()]);
                changes.push(if new == *old { clear } else { new });
                *old = new;
            }
            let mut frame =
                gif::Frame::from_indexed_pixels(WIDTH as u16, height as u16, changes, Some(clear));
            frame.delay = if at + 1 == snapshots.len() { LAST_DELAY } else { FRAME_DELAY };
            frame.dispose = gif::DisposalMethod::Keep;
            encoder.write_frame(&frame)?;
        }
        Ok(encoder.into_inner()?)
    }

    pub fn gif(&self, model: &Compiled) -> Result<Vec<u8>, Error> {
        self.encode(model).map_err(|why| Error::input(format!("cannot draw the animation: {why}")))
    }
}

impl Recorder for Animation {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        self.world.row(run);
        Ok(())
    }
}
