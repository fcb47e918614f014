//! Queues, as values and as the ring buffers that variables keep them in.
//!
//! A queue's value has one of two forms. *Written out*, it is its length and then a term for each
//! cell, oldest first, so any node can copy it. *In a ring*, it is a few terms that say where the
//! items are, whatever the capacity. Only an input that is read through [`Gate::Queue`] has that form.
//!
//! [`Gate::Queue`]: super::Gate::Queue

use super::{Behavior, Shape, Target, Type, Value};
use crate::foundation::diagnostic::Result;
use crate::ir::{Effect, Graph, Level, Op, Slot, SlotInfo, Statement, Storage, Term};

/// A value in a ring starts with its length, its array and its head. Items to append follow.
const RING_TERMS: usize = 3;

pub struct Queue {
    whole: Value,
    pub capacity: usize,
    pub item: Type,
    /// The ring's array. It has a spare item at its end, which takes what a full queue drops.
    cells: Option<Slot>,
}

impl Queue {
    pub fn of(g: &Graph, whole: Value) -> Result<Self> {
        let item = whole.ty.item()?;
        let Shape::Queue(capacity, _) = whole.ty.shape else { unreachable!("it has items") };
        Ok(Self {
            capacity,
            item,
            cells: whole.terms.get(1).and_then(|&term| Self::array_in(g, term)),
            whole,
        })
    }

    /// The array, if this term is the one that names a ring's. No other term loads a whole array.
    pub fn array_in(g: &Graph, term: Term) -> Option<Slot> {
        match g.op(term) {
            Op::Load(slot) if g.info(slot).len > 1 => Some(slot),
            _ => None,
        }
    }

    /// Any value, with a term for each element.
    pub fn written_out(g: &Graph, value: Value) -> Value {
        if !matches!(value.ty.shape, Shape::Queue(..)) {
            return value;
        }
        let queue = Self::of(g, value).expect("it is a queue");
        if !queue.is_in_ring() {
            return queue.whole;
        }
        let len = queue.len(g);
        let cells = (0..queue.capacity).flat_map(|position| {
            let position = g.constant(position as f64);
            let is_held = g.lt(position, len);
            queue.at(g, position).map(|term| g.select(is_held, term, 0.0)).terms
        });
        Value::typed(queue.whole.ty, std::iter::once(len).chain(cells))
    }

    pub fn is_in_ring(&self) -> bool {
        self.cells.is_some()
    }

    fn width(&self) -> usize {
        self.item.shape.count()
    }

    /// The items that a ring's value has beyond those in its array.
    fn appended(&self) -> std::slice::Chunks<'_, Term> {
        let terms = if self.is_in_ring() { &self.whole.terms[RING_TERMS..] } else { &[] };
        terms.chunks(self.width())
    }

    pub fn len(&self, g: &Graph) -> Term {
        self.appended().fold(self.whole.terms[0], |len, _| self.longer(g, len))
    }

    fn longer(&self, g: &Graph, len: Term) -> Term {
        g.min(g.add(len, 1.0), self.capacity as f64)
    }

    pub fn is_full(&self, g: &Graph) -> Term {
        g.le(self.capacity as f64, self.len(g))
    }

    /// The type of all its room: a vector or a matrix.
    pub fn room(&self) -> Type {
        let shape = match self.item.shape {
            Shape::Vector(width) => Shape::Matrix(self.capacity, width),
            _ => Shape::Vector(self.capacity),
        };
        Type { shape, ..self.item }
    }

    /// All the room of a queue that is written out.
    pub fn items(&self) -> Value {
        Value::typed(self.room(), self.whole.terms[1..].iter().copied())
    }

    /// Where in a ring the item at this position is.
    fn place(&self, g: &Graph, position: Term) -> Term {
        let place = g.add(self.whole.terms[2], position);
        let capacity = self.capacity as f64;
        g.select(g.lt(place, capacity), place, g.sub(place, capacity))
    }

    /// The cells of the item at a place in the ring.
    fn indices(&self, g: &Graph, place: Term) -> Vec<Term> {
        let first = g.mul(place, self.width() as f64);
        (0..self.width()).map(|at| if at == 0 { first } else { g.add(first, at as f64) }).collect()
    }

    fn array(&self) -> Slot {
        self.cells.expect("the queue is in a ring")
    }

    /// An item of a queue that is in a ring.
    pub fn at(&self, g: &Graph, position: Term) -> Value {
        let element = |(element, index)| {
            let stored = g.load_at(self.array(), index);
            self.appended().enumerate().fold(stored, |rest, (later, item)| {
                let is_here = g.eq(position, g.add(self.whole.terms[0], later as f64));
                g.select(is_here, item[element], rest)
            })
        };
        let indices = self.indices(g, self.place(g, position));
        Value::typed(self.item, indices.into_iter().enumerate().map(element))
    }

    /// A full queue stays as it is.
    pub fn pushed(&self, g: &Graph, item: &Value) -> Value {
        let old = &self.whole.terms;
        let width = self.width();
        if self.is_in_ring() {
            let item = (0..width).map(|element| item.at(element));
            return Value::typed(self.whole.ty, old.iter().copied().chain(item));
        }
        let cells = old[1..].iter().enumerate().map(|(at, &cell)| {
            g.select(g.eq(old[0], (at / width) as f64), item.at(at % width), cell)
        });
        Value::typed(self.whole.ty, std::iter::once(self.longer(g, old[0])).chain(cells))
    }

    /// Takes an item out of a variable: the oldest, or that at `position`, which counts down to 0.
    /// The items before it move up, so this costs no more than finding it did.
    pub fn remove(b: &mut Behavior, target: &Target, position: Option<Slot>) -> Result<()> {
        let g = b.g;
        let mut queue = Self::of(g, target.value(g))?;
        if let Some(position) = position {
            let top = b.label();
            let done = b.label();
            let before = g.sub(position, 1.0);
            b.place(top);
            b.jump_if(g.not(position), done);
            let item = queue.at(g, before);
            let mut effects = queue.put(g, queue.place(g, g.load(position)), &item.terms);
            effects.push(Effect::Store(position, before));
            b.model.code().emit(Statement::Do(effects));
            b.jump(top);
            b.place(done);
        }
        queue.whole.terms[0] = g.sub(queue.len(g), 1.0);
        queue.whole.terms[2] = queue.place(g, g.constant(1.0));
        b.model.write(target, &queue.whole)
    }

    fn put(&self, g: &Graph, place: Term, item: &[Term]) -> Vec<Effect> {
        let cells = self.indices(g, place).into_iter().zip(item);
        cells.map(|(index, &value)| Effect::StoreAt { array: self.array(), index, value }).collect()
    }

    /// The cells of a queue that is written out, as far as they may hold items.
    fn cells_in_use(&self, g: &Graph) -> &[Term] {
        let len = g.literal(self.whole.terms[0]).map_or(self.capacity, |len| len as usize);
        &self.whole.terms[1..][..len.min(self.capacity) * self.width()]
    }

    /// Makes the slots of a ring that starts as this queue: its length, its array and its head.
    pub fn new_ring(&self, g: &Graph, level: Level) -> Vec<Slot> {
        let len = g.slot_from(level, Storage::Changing, self.whole.terms[0]);
        let cells = g.add_slot(SlotInfo {
            len: (self.capacity + 1) * self.width(),
            first_cells: Some(self.cells_in_use(g).into()),
            ..SlotInfo::new(level, Storage::Changing)
        });
        vec![len, cells, g.slot(level)]
    }

    /// The stores that give a ring this value, and the elements that they bring into it.
    pub fn stores(&self, g: &Graph, ring: &[Slot]) -> (Vec<Effect>, Vec<Term>) {
        let &[len, array, head] = ring else { unreachable!("a ring has three slots") };
        let mut effects = vec![Effect::Store(len, self.len(g))];
        if self.cells != Some(array) {
            let queue =
                Self { whole: Self::written_out(g, self.whole.clone()), cells: None, ..*self };
            let cells = queue.cells_in_use(g);
            effects.push(Effect::Store(head, g.constant(0.0)));
            effects.extend(Effect::fill(g, array, cells));
            return (effects, cells.to_vec());
        }
        effects.push(Effect::Store(head, self.whole.terms[2]));
        let mut position = self.whole.terms[0];
        let mut elements = Vec::new();
        for item in self.appended() {
            let spare = self.capacity as f64;
            let fits = g.lt(position, spare);
            effects.extend(self.put(g, g.select(fits, self.place(g, position), spare), item));
            elements.extend(item.iter().map(|&term| g.select(fits, term, 0.0)));
            position = g.add(position, 1.0);
        }
        (effects, elements)
    }
}
