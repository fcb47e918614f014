//! A vector loop: straight code that does the same for many lanes, a vector at a time.
//!
//! The operations are those that every instruction set has. A comparison gives a mask, which has
//! all bits set in the lanes where it holds.

/// How a compiled loop is called. `columns` is the memory as the first lane sees it, and `first` is
/// that lane's id. `count` is a multiple of the vectors' width, and above 0. The scratch starts
/// with a word for each report.
#[cfg(target_arch = "x86_64")]
pub type LoopFunction = unsafe extern "sysv64" fn(
    columns: *mut f64,
    shared: *const f64,
    scratch: *mut f64,
    count: usize,
    active: u64,
    first: usize,
);
#[cfg(not(target_arch = "x86_64"))]
pub type LoopFunction = unsafe extern "C" fn(*mut f64, *const f64, *mut f64, usize, u64, usize);

/// The position of the operation that gives a value.
pub type Vector = usize;

/// Where the first lane's cell is. Those of the other lanes follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    Column(isize),
    Scratch(usize),
}

/// An array of which each lane has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneArray {
    pub first: Address,
    /// How far apart its elements are, in cells.
    pub stride: usize,
}

/// An array that is the same for all lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Table {
    pub first: usize,
    pub len: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OfOne {
    Sqrt,
    Floor,
    Ceil,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OfTwo {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// `a < b ? a : b`.
    Lesser,
    /// `a > b ? a : b`.
    Greater,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
}

/// An index lies within its array in every lane, and is rounded down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    Constant(u64),
    /// A cell that is the same for all lanes.
    Shared(usize),
    /// Each lane's id.
    Id,
    /// The mask of the lanes that take part.
    Active,
    Load(Address),
    LoadAt {
        array: LaneArray,
        index: Vector,
    },
    Lookup {
        table: Table,
        index: Vector,
    },
    Unary(OfOne, Vector),
    Binary(OfTwo, Vector, Vector),
    Compare(Comparison, Vector, Vector),
    Blend {
        mask: Vector,
        then: Vector,
        otherwise: Vector,
    },
    Store(Address, Vector),
    StoreAt {
        array: LaneArray,
        index: Vector,
        value: Vector,
    },
    /// Sets a bit, in the scratch's word of this number, for each lane of a mask.
    Report(usize, Vector),
}

impl VectorOp {
    pub fn operands(mut self) -> impl Iterator<Item = Vector> {
        self.operands_mut().map(|operand| operand.copied()).into_iter().flatten()
    }

    /// The same operation on other operands.
    pub fn with_operands(mut self, replacement: impl Fn(Vector) -> Vector) -> Self {
        for operand in self.operands_mut().into_iter().flatten() {
            *operand = replacement(*operand);
        }
        self
    }

    fn operands_mut(&mut self) -> [Option<&mut Vector>; 3] {
        match self {
            Self::Constant(_) | Self::Shared(_) | Self::Id | Self::Active | Self::Load(_) => {
                [None, None, None]
            }
            Self::Unary(_, a)
            | Self::Store(_, a)
            | Self::Report(_, a)
            | Self::LoadAt { index: a, .. }
            | Self::Lookup { index: a, .. } => [Some(a), None, None],
            Self::Binary(_, a, b)
            | Self::Compare(_, a, b)
            | Self::StoreAt { index: a, value: b, .. } => [Some(a), Some(b), None],
            Self::Blend { mask, then, otherwise } => [Some(mask), Some(then), Some(otherwise)],
        }
    }

    /// Whether it is the same in every turn of the loop.
    pub fn is_invariant(self) -> bool {
        matches!(self, Self::Constant(_) | Self::Shared(_))
    }

    pub fn is_effect(self) -> bool {
        matches!(self, Self::Store(..) | Self::StoreAt { .. } | Self::Report(..))
    }

    pub fn is_indexed(self) -> bool {
        matches!(self, Self::LoadAt { .. } | Self::Lookup { .. } | Self::StoreAt { .. })
    }

    /// The lanes' own cells that it reads or writes. For an array, those of its first element.
    pub fn address(self) -> Option<Address> {
        match self {
            Self::Load(address) | Self::Store(address, _) => Some(address),
            Self::LoadAt { array, .. } | Self::StoreAt { array, .. } => Some(array.first),
            _ => None,
        }
    }

    pub fn uses_scratch(self) -> bool {
        matches!(self, Self::Report(..)) || matches!(self.address(), Some(Address::Scratch(_)))
    }

    /// Roughly what it costs, in additions.
    pub fn cost(self) -> usize {
        const INDEXED: usize = 8;
        if self.is_invariant() {
            0
        } else if self.is_indexed() {
            INDEXED
        } else {
            1
        }
    }
}
