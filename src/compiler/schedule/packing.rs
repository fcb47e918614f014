//! Has the product of a constant matrix and a vector run in SIMD lanes.
//!
//! A sum keeps its bits only if its terms are added in order, so each lane must have a row of its
//! own. Those lanes lie side by side in a *packed* copy of the matrix, which is made once, at the start.

use indexmap::IndexMap;

use super::Scheduler;
use crate::ir::{Kernel, Pack, ProductShape, SlotInfo, Storage};

impl Scheduler<'_> {
    /// Acts on the products that are planned so far. The first values come later, and keep theirs.
    pub fn pack_constant_matrices(&mut self) {
        let g = self.g;
        let mut packs = IndexMap::new();
        for kernel in &mut self.kernels {
            let Kernel::Product(product) = kernel else { continue };
            let ProductShape { rows, inner, columns: 1 } = product.shape else { continue };
            let matrix = g.info(product.left);
            let is_one_number = matrix.level.is_none() && matrix.len == 1;
            if rows == 1 || matrix.storage != Storage::Constant || is_one_number {
                continue;
            }
            let pack = packs.entry((product.left, inner)).or_insert_with(|| {
                let [rows, columns] = [rows, inner].map(|len| len as usize);
                let len = rows.next_multiple_of(Pack::ROWS_IN_A_LINE) * columns;
                let to = g.add_slot(SlotInfo { len, ..SlotInfo::new(None, Storage::Constant) });
                Pack { from: product.left, to, rows, columns }
            });
            product.left = pack.to;
            product.is_packed = true;
        }
        for pack in packs.into_values() {
            let statement = self.kernel(Kernel::Pack(pack));
            self.packs.push(statement);
        }
    }
}
