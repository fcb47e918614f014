//! Writes as C what the engine hands to Rust: the solver's updates, Newton's method, loops, sums and
//! products of long vectors, and calls of the host.

use super::expression::CExpression;
use super::memory::Location;
use super::names::{identifier, literal};
use super::procedure::FunctionWriter;
use super::source::WORK_VECTORS;
use super::source::{filled, for_loop};
use super::types::CType;
use crate::foundation::diagnostic::Result;
use crate::ir::{
    Binary, Exit, Fold, ImplicitStep, Instruction, Kernel, Origin, Outgoing, Product, Reduce, Slot,
    Solve,
};
use crate::numerics::solver::linear::LARGEST_DENSE;
use crate::numerics::solver::runge_kutta::Update;
use crate::numerics::solver::theta;

/// As [`Update::apply`], for the state `i`. The first two scratch vectors hold the saved states and the sum.
fn update_lines(update: Update) -> Vec<String> {
    let state = "m->own.state[i]";
    let rate = "m->own.rate[i]";
    let saved = "m->own.scratch[0][i]";
    let sum = "m->own.scratch[1][i]";
    let kept = |stage: usize| format!("m->own.scratch[{}][i]", 2 + stage);
    match update {
        Update::Finish { .. } => unreachable!("an exported step has no supervisor"),
        Update::Keep { stage } => vec![format!("{} = {rate};", kept(stage))],
        Update::AddKept { stage, step } => {
            vec![format!("{state} += {} * {};", literal(step), kept(stage))]
        }
        Update::Combine { weight, step, is_first, is_last } => {
            let weighted = if weight == 1.0 {
                rate.to_owned()
            } else {
                format!("({} * {rate})", literal(weight))
            };
            let step = literal(step);
            match (is_first, is_last) {
                (true, true) => vec![format!("{state} += {step} * {weighted};")],
                (true, false) => vec![
                    format!("{saved} = {state};"),
                    format!("{sum} = {weighted};"),
                    format!("{state} += {step} * {rate};"),
                ],
                (false, true) => {
                    vec![format!("{state} = {saved} + {step} * ({sum} + {weighted});")]
                }
                (false, false) => vec![
                    format!("{sum} += {weighted};"),
                    format!("{state} = {saved} + {step} * {rate};"),
                ],
            }
        }
    }
}

impl FunctionWriter<'_> {
    /// Lays the unknowns, the residuals and the matrix of each system of equations side by side.
    pub(super) fn place_equations(&mut self) {
        let program = &self.model.program;
        for instruction in program.procedures.iter().flat_map(|procedure| &procedure.code) {
            if let Instruction::Kernel(kernel) = *instruction
                && let Kernel::Solve(solve) = &program.kernels[kernel]
                && !self.layout.is_placed(solve.unknowns[0])
            {
                self.place_system(solve);
            }
        }
    }

    fn place_system(&mut self, solve: &Solve) {
        let count = solve.unknowns.len();
        let array = self.layout.add_member(
            &[format!("{} equations", self.model.name_of(solve.origin))],
            CType::Real,
            count * (count + 2),
            &format!("unknowns, residuals and slopes; {}", self.model.source_of(solve.origin)),
        );
        let mut place = |slot: Slot, index: usize| {
            self.layout.assign(slot, Location::Scalar(array.at(&index.to_string())));
        };
        for (index, &slot) in solve.unknowns.iter().chain(&solve.residuals).enumerate() {
            place(slot, index);
        }
        for &(row, column, slot) in &solve.jacobian {
            place(slot, (2 + row) * count + column);
        }
        self.most_unknowns = self.most_unknowns.max(count);
    }

    fn fallback_pointer(&mut self, fallback: Option<Slot>) -> String {
        match fallback {
            Some(slot) => format!("&{}", self.layout.element(slot, "i")),
            None => "0".into(),
        }
    }

    fn solve(&mut self, solve: &Solve) -> Result<String> {
        self.uses_newton = true;
        let residuals =
            self.function_of_equations(solve.compute_residuals, solve.origin, "residuals")?.name;
        let slopes =
            self.function_of_equations(solve.compute_jacobian, solve.origin, "slopes")?.name;
        let fallback = self.fallback_pointer(solve.fallback);
        let status = self.layout.element(solve.status, "i");
        let first = self.layout.scalar(solve.unknowns[0]);
        Ok(format!(
            "{status} = (double)solve_equations(m, &{first}, {}, {residuals}, {slopes}, {}, {fallback}, m->own.newton_work, 0);",
            solve.unknowns.len(),
            u8::from(solve.is_linear)
        ))
    }

    /// The step of an implicit method whose states are long vectors that read each other.
    fn implicit_step(&mut self, step: &ImplicitStep) -> Result<String> {
        self.uses_newton = true;
        let count = self.layout.state_count();
        // The rates may solve algebraic loops, so the step cannot share their room to work in.
        self.layout.members.push(format!(
            "double implicit_base[{count}], implicit[{}], implicit_work[{}]; /* of the implicit step */",
            count * (count + 2),
            count * (count + WORK_VECTORS)
        ));
        // A small system takes new slopes on each iteration, and so gives the simulator's bits.
        let mut has_factors = "0";
        if count > LARGEST_DENSE {
            self.layout.members.push("int has_factors; /* left from an earlier step */".into());
            has_factors = "&m->own.has_factors";
        }
        let rates = self.function(step.rates)?.name;
        let [first_weight, last_weight] = theta::weights(step.theta, step.dt);
        let base = if first_weight == 0.0 {
            "m->own.state[i]".to_owned()
        } else {
            format!("m->own.state[i] + {} * m->own.rate[i]", literal(first_weight))
        };
        let fallback = self.fallback_pointer(step.fallback);
        self.text += &filled(
            include_str!("c/implicit.c.in"),
            &[
                ("RATES", &rates),
                ("WEIGHT", &literal(last_weight)),
                ("BASE", &base),
                ("FALLBACK", &fallback),
                ("HAS_FACTORS", has_factors),
            ],
        );
        let failing = self.failing(step.fault, "(double)fault");
        Ok(format!("if ((fault = implicit_step(m)) != 0) {failing}"))
    }

    fn check_states(&mut self) -> String {
        let program = &self.model.program;
        let mut checks = Vec::new();
        for &(slot, fault) in &program.states {
            let state = self.layout.element(slot, "i");
            let check = format!("if (!isfinite({state})) {}", self.failing(fault, &state));
            match program.place(slot).agents {
                1 => checks.push(check),
                len => checks.push(for_loop("i", len, &[check])),
            }
        }
        checks.join("\n")
    }

    /// Folds from the first element to the last, as the engine does.
    fn reduce(&mut self, reduce: &Reduce) -> String {
        let (op, start) = match reduce.fold {
            // Adding to -0 leaves any number as it is.
            Fold::Sum => (Binary::Add, -0.0),
            Fold::Min => (Binary::Min, f64::INFINITY),
            Fold::Max => (Binary::Max, f64::NEG_INFINITY),
            Fold::Nearest => unreachable!("a whole vector has no distances"),
        };
        let result = CExpression::atom(self.layout.scalar(reduce.to), CType::Real, Vec::new());
        let element =
            CExpression::atom(self.layout.element(reduce.column, "k"), CType::Real, Vec::new());
        let folded = self.arithmetic.binary(op, &result, &element, CType::Real);
        let len = self.model.program.size(Some(reduce.group));
        let fold = for_loop("k", len, &[format!("{} = {};", result.text, folded.text)]);
        format!("{} = {};\n{fold}", result.text, literal(start))
    }

    /// Sums each element from left to right, as the engine does. Matrices are stored row by row.
    fn product(&mut self, product: &Product) -> String {
        let inner = product.shape.inner;
        let columns = product.shape.columns;
        let index = |row: &str| match columns {
            1 => row.to_owned(),
            _ => format!("{row} * {columns} + column"),
        };
        let left = self.layout.locate(product.left).at(&format!("row * {inner} + k"));
        let right = self.layout.locate(product.right).at(&index("k"));
        let result = self.layout.locate(product.to).at(&index("row"));
        let mut body = vec![
            "double sum = -0.0;".to_owned(),
            for_loop("k", inner, &[format!("sum += {left} * {right};")]),
            format!("{result} = sum;"),
        ];
        if columns > 1 {
            body = vec![for_loop("column", columns, &body)];
        }
        for_loop("row", product.shape.rows, &body)
    }

    fn call_host(&mut self, function: usize, arguments: &[Slot], result: Slot) -> String {
        let written = self.model.outputs.host.functions[function].name.as_str();
        if !self.host_functions.contains_key(written) {
            let name = format!("{}_call_{}", self.prefix, identifier(written));
            self.host_functions.insert(written.to_owned(), self.names.new_name(&name));
        }
        let result = self.layout.scalar(result);
        let values: Vec<_> = arguments.iter().map(|&slot| self.layout.scalar(slot)).collect();
        // C has no empty arrays.
        let list = if values.is_empty() { "0.0".into() } else { values.join(", ") };
        let call = format!("{}(m, arguments, {})", self.host_functions[written], values.len());
        format!("{{\n    const double arguments[] = {{{list}}};\n    {result} = {call};\n}}")
    }

    /// The statements of a kernel. They are empty if it does nothing in C.
    pub(super) fn kernel(&mut self, index: usize) -> Result<String> {
        let program = &self.model.program;
        Ok(match &program.kernels[index] {
            Kernel::Update(update) => {
                for vector in update.scratch().into_iter().flatten() {
                    self.scratch_vectors = self.scratch_vectors.max(vector + 1);
                }
                for_loop("i", "STATES", &update_lines(*update))
            }
            Kernel::CheckStates => self.check_states(),
            Kernel::Solve(solve) => self.solve(solve)?,
            Kernel::ImplicitStep(step) => self.implicit_step(step)?,
            Kernel::Each { group, body, .. } => {
                self.loop_function(*body, program.size(Some(*group)))?.call()
            }
            Kernel::Reduce(reduce) => self.reduce(reduce),
            Kernel::Product(product) => self.product(product),
            Kernel::Exit(Exit { what: Outgoing::Call { function, result }, values, .. }) => {
                self.call_host(*function, values, *result)
            }
            Kernel::Exit(Exit { what: Outgoing::Note(_), .. }) => String::new(),
            Kernel::Fmu { call, .. } => {
                let node = self.model.outputs.messages.faults[call.fault.0 as usize].node;
                let origin = node.map_or(Origin::NONE, |node| Origin(node.0));
                return Err(self.refusal(origin, "an FMU"));
            }
            Kernel::Exit(_)
            | Kernel::Spread { .. }
            | Kernel::Greatest { .. }
            | Kernel::Pack(_)
            | Kernel::Grid(_)
            | Kernel::Query(_)
            | Kernel::Deliver(_) => {
                return Err(self.refusal(Origin::NONE, "what acts through agents"));
            }
        })
    }
}
