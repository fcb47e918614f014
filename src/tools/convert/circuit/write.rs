//! Writes a circuit's terms as signals. A cell that is read before it is written becomes a `delay`.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::unroll::Cell;
use super::{Circuit, Output};
use crate::foundation::diagnostic::Result;
use crate::foundation::syntax::document::{Item, MapEntry, Text};
use crate::foundation::syntax::number::exact;
use crate::ir::walk::postorder;
use crate::ir::{Binary, DrawTerms, Op, Slot, Term, Unary};
use crate::language::nodes::Shape;
use crate::tools::convert::{NOWHERE, text};

/// A formula that is read once stands in its reader, unless it is longer than this.
const LONGEST_INLINE: usize = 48;

pub struct Written {
    pub signals: Vec<MapEntry>,
    /// For the names whose statuses or inner names are read.
    pub defines: Vec<MapEntry>,
}

/// An expression, and whether it needs brackets beside an operator.
#[derive(Clone)]
struct Spelt {
    text: String,
    has_operator: bool,
}

impl Spelt {
    fn atom(text: impl Into<String>) -> Self {
        Self { text: text.into(), has_operator: false }
    }

    fn operation(text: String) -> Self {
        Self { text, has_operator: true }
    }

    fn operand(&self) -> String {
        if self.has_operator { format!("({})", self.text) } else { self.text.clone() }
    }
}

fn number(value: f64) -> Spelt {
    match value {
        _ if value.is_nan() => Spelt::operation("0 / 0".to_owned()),
        _ => Spelt { text: exact(value), has_operator: value.is_sign_negative() },
    }
}

fn scalar(formula: &str) -> Item {
    Item::Scalar(text(formula))
}

struct Writer<'a> {
    circuit: &'a Circuit,
    new_name: &'a mut dyn FnMut(&str) -> Text,
    spelt: FxHashMap<Term, Spelt>,
    tables: FxHashMap<Slot, Text>,
    signals: Vec<MapEntry>,
}

impl Circuit {
    /// The cell whose value at the start of the row a term is, if it is that.
    fn as_cell(&self, term: Term) -> Option<Cell> {
        let g = &self.g;
        match g.op(term) {
            _ if self.names.contains_key(&term) => None,
            Op::Load(slot) => Some((slot, 0)),
            Op::LoadAt(array) if g.info(array).data.is_none() => {
                Some((array, g.literal(g.operand(term, 0))? as usize))
            }
            _ => None,
        }
    }

    /// The terms from which one is written.
    fn parts(&self, term: Term) -> Vec<Term> {
        match DrawTerms::of(&self.g, term) {
            _ if self.names.contains_key(&term) || self.as_cell(term).is_some() => Vec::new(),
            Some(draw) => vec![draw.number],
            None => self.g.operands(term).to_vec(),
        }
    }

    /// Each term that the outputs need, with how often it is read.
    pub(super) fn needed(&self) -> FxHashMap<Term, usize> {
        let mut waiting: Vec<_> =
            self.outputs.iter().flat_map(|output| output.terms.clone()).collect();
        let mut reads = FxHashMap::default();
        while let Some(term) = waiting.pop() {
            let count = reads.entry(term).or_insert(0);
            *count += 1;
            if *count == 1 {
                waiting.extend(self.parts(term));
                waiting.extend(self.as_cell(term).map(|cell| self.next_value(cell)));
            }
        }
        reads
    }

    /// The slots whose values are delayed.
    pub(super) fn delayed(&self) -> impl Iterator<Item = Slot> {
        self.needed().into_keys().filter_map(|term| Some(self.as_cell(term)?.0))
    }

    pub fn write(&self, new_name: &mut dyn FnMut(&str) -> Text) -> Result<Written> {
        let mut writer = Writer {
            circuit: self,
            new_name,
            spelt: FxHashMap::default(),
            tables: FxHashMap::default(),
            signals: Vec::new(),
        };
        let reads = self.needed();
        // Operands have lower numbers.
        let mut terms: Vec<_> = reads.keys().copied().collect();
        terms.sort_unstable();
        let mut delays = Vec::new();
        for term in terms {
            let spelt = match self.as_cell(term) {
                Some(cell) => {
                    let name = (writer.new_name)(&self.stem_of(cell.0));
                    delays.push((cell, name.clone()));
                    writer.delayed(cell, &name)
                }
                None => {
                    let spelt = writer.spell(term, false)?;
                    let is_short = reads[&term] == 1 && spelt.text.len() <= LONGEST_INLINE;
                    let is_leaf = self.parts(term).is_empty();
                    if is_short || is_leaf { spelt } else { writer.signal("tree", &spelt.text) }
                }
            };
            writer.spelt.insert(term, spelt);
        }
        for (cell, name) in delays {
            writer.delay(cell, name)?;
        }
        let defines = writer.outputs();
        Ok(Written { signals: writer.signals, defines })
    }
}

impl Writer<'_> {
    fn signal(&mut self, stem: &str, formula: &str) -> Spelt {
        let name = (self.new_name)(stem);
        self.signals.push((name.clone(), scalar(formula)));
        Spelt::atom(name.as_str())
    }

    /// A `delay` holds only finite numbers, so there the greatest stands for infinity.
    fn delayed(&mut self, cell: Cell, name: &Text) -> Spelt {
        let name = name.as_str();
        if !self.circuit.may_be_infinite.contains(&cell.0) {
            return Spelt::atom(name);
        }
        self.signal("tree", &format!("if(abs({name}) == {}, 2 * {name}, {name})", exact(f64::MAX)))
    }

    fn delay(&mut self, cell: Cell, name: Text) -> Result<()> {
        let circuit = self.circuit;
        let mut next = self.spelt[&circuit.next_value(cell)].text.clone();
        let mut first = self.first_value(circuit.first_value(cell))?;
        if circuit.may_be_infinite.contains(&cell.0) {
            let finite =
                |value: &str| format!("clamp({value}, {}, {})", exact(f64::MIN), exact(f64::MAX));
            next = finite(&next);
            if first != "0" {
                first = finite(&first);
            }
        }
        let formula = if first == "0" {
            format!("delay({next})")
        } else {
            format!("delay({next}, initial={first})")
        };
        self.signals.push((name, scalar(&formula)));
        Ok(())
    }

    /// A first value is one expression, since a signal's draws are not those of first values.
    fn first_value(&mut self, root: Term) -> Result<String> {
        let circuit = self.circuit;
        let on_rows = std::mem::take(&mut self.spelt);
        let is_whole =
            |term| circuit.params.contains_key(&term) || DrawTerms::of(&circuit.g, term).is_some();
        for term in postorder(&circuit.g, [root], |term| !is_whole(term)) {
            let spelt = self.spell(term, true)?;
            self.spelt.insert(term, spelt);
        }
        Ok(std::mem::replace(&mut self.spelt, on_rows).remove(&root).expect("it is spelt").text)
    }

    fn spell(&mut self, term: Term, is_first: bool) -> Result<Spelt> {
        let circuit = self.circuit;
        let g = &circuit.g;
        if let Some(name) = if is_first { &circuit.params } else { &circuit.names }.get(&term) {
            return Ok(Spelt::atom(name));
        }
        if let Some(DrawTerms { key, number, row }) = DrawTerms::of(g, term) {
            if row != if is_first { g.constant(-1.0) } else { circuit.row } {
                return Err(circuit.refusal("a draw inside `sampled`", g.origin_of(term)));
            }
            let number = g.literal(number).map_or_else(|| self.spelt[&number].text.clone(), exact);
            return Ok(Spelt::atom(format!("draw({key}, {number})")));
        }
        let terms = g.operands(term);
        let operands: Vec<_> = terms.iter().map(|operand| self.spelt[operand].clone()).collect();
        Ok(match (g.op(term), &operands[..]) {
            (Op::Constant(bits), _) => number(f64::from_bits(bits)),
            (Op::Unary(op), [x]) => unary(op, x),
            (Op::Binary(op), [a, b]) if op != Binary::Random => binary(op, a, b),
            (Op::Select, [when, then, otherwise]) => {
                let is = |term: Term, value: f64| term == g.constant(value);
                if is(terms[2], 0.0) && g.is_truth(terms[1]) {
                    Spelt::operation(format!("{} and {}", when.operand(), then.operand()))
                } else if is(terms[1], 1.0) && g.is_truth(terms[2]) {
                    Spelt::operation(format!("{} or {}", when.operand(), otherwise.operand()))
                } else {
                    Spelt::atom(format!("if({}, {}, {})", when.text, then.text, otherwise.text))
                }
            }
            (Op::LoadAt(array), [index]) if let Some(data) = g.info(array).data => {
                let table = self.table(array, &data);
                Spelt::atom(format!("{table}[clamp(floor({}), 0, {})]", index.text, data.len() - 1))
            }
            _ => {
                return Err(
                    circuit.refusal("a tree that asks about walls or areas", g.origin_of(term))
                );
            }
        })
    }

    fn table(&mut self, array: Slot, data: &[f64]) -> String {
        if !self.tables.contains_key(&array) {
            let numbers: Vec<_> = data.iter().map(|&value| number(value).text).collect();
            let name = self.signal("table", &format!("[{}]", numbers.join(", ")));
            self.tables.insert(array, text(&name.text));
        }
        self.tables[&array].as_str().to_owned()
    }

    fn output(&self, output: &Output) -> String {
        let symbols =
            || self.circuit.symbols.iter().map(|symbol| format!("'{symbol}'")).collect::<Vec<_>>();
        let mut elements = Vec::new();
        for term in &output.terms {
            let value = &self.spelt[term].text;
            elements.push(if output.ty.is_symbol {
                format!("[{}][{value}]", symbols().join(", "))
            } else {
                value.clone()
            });
        }
        let list = |items: &[String]| format!("[{}]", items.join(", "));
        let value = match output.ty.shape {
            Shape::Single => elements.concat(),
            Shape::Matrix(_, columns) => {
                list(&elements.chunks(columns).map(list).collect::<Vec<_>>())
            }
            _ => list(&elements),
        };
        // What a tree writes stays as it is while the solver steps.
        if self.circuit.keeps_signals() { format!("hold({value})") } else { value }
    }

    /// Adds a signal for each name of the model. Returns the defines of those that have members.
    fn outputs(&mut self) -> Vec<MapEntry> {
        let circuit = self.circuit;
        let mut members = indexmap::IndexMap::<&str, Vec<MapEntry>>::new();
        let mut wholes = IndexSet::new();
        for output in &circuit.outputs {
            match output.name.split_once('.') {
                Some((name, member)) => members
                    .entry(name)
                    .or_default()
                    .push((text(member), scalar(&self.output(output)))),
                None => drop(wholes.insert((output.name.as_str(), self.output(output)))),
            }
        }
        let mut defines = Vec::new();
        for (name, value) in wholes {
            let Some(own) = members.swap_remove(name) else {
                self.signals.push((text(name), scalar(&value)));
                continue;
            };
            let kind = (self.new_name)(&format!("{name}_node"));
            let entries =
                [(text("signals"), Item::Map(NOWHERE, own.into())), (text("node"), scalar(&value))];
            self.signals.push((text(name), scalar(&format!("{}()", kind.text))));
            defines.push((kind, Item::Map(NOWHERE, entries.into())));
        }
        defines
    }
}

fn unary(op: Unary, x: &Spelt) -> Spelt {
    match op {
        Unary::Negate => Spelt::operation(format!("-{}", x.operand())),
        Unary::IsZero => Spelt::operation(format!("{} == 0", x.operand())),
        Unary::IsNonZero => Spelt::operation(format!("{} != 0", x.operand())),
        Unary::IsNotFinite => {
            Spelt::operation(format!("{0} != {0} or abs({1}) == inf", x.operand(), x.text))
        }
        // The other operations have the names of their blocks.
        _ => Spelt::atom(format!("{}({})", format!("{op:?}").to_lowercase(), x.text)),
    }
}

fn binary(op: Binary, a: &Spelt, b: &Spelt) -> Spelt {
    let sign = match op {
        Binary::Add => "+",
        Binary::Subtract => "-",
        Binary::Multiply => "*",
        Binary::Divide => "/",
        Binary::Remainder => "%",
        Binary::Power => "^",
        Binary::Less => "<",
        Binary::LessOrEqual => "<=",
        Binary::Equal => "==",
        Binary::NotEqual => "!=",
        Binary::Outweighs => return Spelt::operation(format!("abs({}) > abs({})", a.text, b.text)),
        Binary::Min | Binary::Max | Binary::Atan2 | Binary::Random => {
            return Spelt::atom(format!(
                "{}({}, {})",
                format!("{op:?}").to_lowercase(),
                a.text,
                b.text
            ));
        }
    };
    Spelt::operation(format!("{} {sign} {}", a.operand(), b.operand()))
}
