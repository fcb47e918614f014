//! Shows a simulation in the browser.

use super::Simulation;
use super::tools::stem;
use crate::runtime::sim::Error;
pub(super) use crate::tools::serve::Onlooker;

impl Simulation {
    /// Shows it in a page from now on, with its tree and its blackboard, and returns the page's address.
    /// The page is served until the simulation is dropped. Steps cost little more while it is not open.
    ///
    /// If it `opens_browser`, it waits a few seconds for the page, so that no row is missed.
    pub fn watch(&mut self, opens_browser: bool) -> Result<String, Error> {
        let onlooker = match self.onlooker.take() {
            Some(onlooker) => onlooker,
            None => {
                self.keep_track_of_nodes()?;
                let title = self.run.model.title(&stem(&self.run.model)).to_owned();
                Box::new(Onlooker::start(&mut self.run, &title)?)
            }
        };
        let onlooker = self.onlooker.insert(onlooker);
        // Without a browser, the address is still good.
        if opens_browser && onlooker.server.open_browser().is_ok() {
            onlooker.wait_for_page(&self.run.interrupt());
        }
        Ok(onlooker.server.address())
    }
}
