//! Turns the product of a constant matrix and a vector round, so that it runs in SIMD lanes.
//!
//! A sum keeps its bits only if its terms are added in order, so each lane must have a row of its
//! own. `A x` is `x A'`, in which those lanes lie side by side. The transpose is made once, at the start.

use indexmap::IndexMap;

use super::Scheduler;
use super::layout::CELLS_IN_A_LINE;
use crate::ir::{Kernel, ProductShape, SlotInfo, Storage, Transpose};

impl Scheduler<'_> {
    /// Acts on the products that are planned so far. The first values come later, and keep theirs.
    pub fn transpose_constant_matrices(&mut self) {
        let g = self.g;
        let mut transposes = IndexMap::new();
        for kernel in &mut self.kernels {
            let Kernel::Product(product) = kernel else { continue };
            let ProductShape { rows, inner, columns: 1 } = product.shape else { continue };
            let matrix = g.info(product.left);
            let is_one_number = matrix.level.is_none() && matrix.len == 1;
            if rows == 1 || matrix.storage != Storage::Constant || is_one_number {
                continue;
            }
            // Each row of the transpose starts on a cache line.
            let columns = rows.next_multiple_of(CELLS_IN_A_LINE as u32);
            let transposed = *transposes.entry((product.left, inner)).or_insert_with(|| {
                let len = inner as usize * columns as usize;
                g.add_slot(SlotInfo { len, ..SlotInfo::new(None, Storage::Constant) })
            });
            product.left = product.right;
            product.right = transposed;
            product.shape = ProductShape { rows: 1, inner, columns: rows };
        }
        for ((from, row_len), to) in transposes {
            let transpose = Transpose { from, to, row_len: row_len as usize };
            let statement = self.kernel(Kernel::Transpose(transpose));
            self.transposes.push(statement);
        }
    }
}
