//! Parses expressions, by precedence climbing.
//!
//! Operators of one rank form a flat chain, so the length of a sum costs no depth.

use super::document::Text;
use super::lexer::{Token, tokenize};
use super::{DEEPEST, too_deep};
use crate::foundation::diagnostic::{Diagnostic, Result, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

/// How tightly an operator binds, from loose to tight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
}

impl Operator {
    pub fn spelled(mark: &str) -> Option<Self> {
        use Operator::*;
        let all = [
            Or,
            And,
            Less,
            LessOrEqual,
            Greater,
            GreaterOrEqual,
            Equal,
            NotEqual,
            Add,
            Subtract,
            Multiply,
            Divide,
            Remainder,
            Power,
        ];
        all.into_iter().find(|operator| operator.spelling() == mark)
    }

    pub fn spelling(self) -> &'static str {
        match self {
            Self::Or => "or",
            Self::And => "and",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::Power => "^",
        }
    }

    pub fn rank(self) -> Rank {
        match self {
            Self::Or => Rank::Or,
            Self::And => Rank::And,
            Self::Less
            | Self::LessOrEqual
            | Self::Greater
            | Self::GreaterOrEqual
            | Self::Equal
            | Self::NotEqual => Rank::Comparison,
            Self::Add | Self::Subtract => Rank::Sum,
            Self::Multiply | Self::Divide | Self::Remainder => Rank::Product,
            Self::Power => Rank::Power,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Expression {
    pub span: Span,
    pub form: ExpressionForm,
}

#[derive(Clone, Debug)]
pub enum ExpressionForm {
    Number(f64),
    Name(Text),
    Quoted(Text),
    Vector(Vec<Expression>),
    /// The element, and then the variable and the sequence of each `for`.
    Comprehension(Box<Expression>, Vec<(Text, Expression)>),
    Member(Box<Expression>, Text),
    Index(Box<Expression>, Box<Expression>),
    /// The start, the stop and the step, each of which may be left out.
    Slice(Box<Expression>, Box<[Option<Expression>; 3]>),
    /// An index or a slice that picks among a matrix's columns, and not its rows.
    OfColumns(Box<Expression>),
    Call(Text, Vec<(Option<Text>, Expression)>),
    Negate(Box<Expression>),
    Not(Box<Expression>),
    /// Operands with one operator between each two.
    Chain(Vec<Expression>, Vec<Operator>),
}

impl Expression {
    /// The expressions right below this one, in the order of the text.
    pub fn operands(&self) -> Vec<&Expression> {
        match &self.form {
            ExpressionForm::Number(_) | ExpressionForm::Name(_) | ExpressionForm::Quoted(_) => {
                Vec::new()
            }
            ExpressionForm::Vector(all) | ExpressionForm::Chain(all, _) => all.iter().collect(),
            ExpressionForm::Comprehension(element, clauses) => {
                let sequences = clauses.iter().map(|(_, sequence)| sequence);
                std::iter::once(&**element).chain(sequences).collect()
            }
            ExpressionForm::Member(inner, _)
            | ExpressionForm::OfColumns(inner)
            | ExpressionForm::Negate(inner)
            | ExpressionForm::Not(inner) => vec![inner],
            ExpressionForm::Index(base, index) => vec![base, index],
            ExpressionForm::Slice(base, bounds) => {
                std::iter::once(&**base).chain(bounds.iter().flatten()).collect()
            }
            ExpressionForm::Call(_, arguments) => {
                arguments.iter().map(|(_, value)| value).collect()
            }
        }
    }
}

pub fn parse(text: &Text) -> Result<Expression> {
    // YAML's own spellings of infinity.
    if let Some((sign @ ("" | "+" | "-"), "inf" | "Inf" | "INF")) = text.as_str().split_once('.') {
        let value = if sign == "-" { f64::NEG_INFINITY } else { f64::INFINITY };
        return Ok(Expression { span: text.span, form: ExpressionForm::Number(value) });
    }
    let mut parser = Parser { tokens: tokenize(text)?, position: 0, depth: 0 };
    let expression = parser.ranked(Rank::Or)?;
    match parser.peek() {
        Token::End => Ok(expression),
        _ => Err(parser.unexpected("an operator")),
    }
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, Span)>,
    position: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    fn ahead(&self, distance: usize) -> Token<'a> {
        match self.tokens.get(self.position + distance) {
            Some(&(token, _)) => token,
            None => Token::End,
        }
    }

    /// The place of the next token.
    fn span(&self) -> Span {
        let (_, span) = self.tokens[self.position];
        span
    }

    /// From `start` to the end of the last token that was taken.
    fn span_from(&self, start: Span) -> Span {
        let (_, last) = self.tokens[self.position - 1];
        start.to(last)
    }

    /// Moves past the next token if it is `mark`, and tells whether it was.
    fn take(&mut self, mark: &'static str) -> bool {
        let is_next = self.peek() == Token::Mark(mark);
        if is_next {
            self.position += 1;
        }
        is_next
    }

    fn finish(&self, start: Span, form: ExpressionForm) -> Expression {
        Expression { span: self.span_from(start), form }
    }

    fn check_depth(&self, depth: usize) -> Result<()> {
        if depth > DEEPEST {
            let hint = "give inner parts a name of their own under `signals`";
            return Err(too_deep(self.span()).hint(hint));
        }
        Ok(())
    }

    fn nested(&mut self, rank: Rank) -> Result<Expression> {
        self.depth += 1;
        self.check_depth(self.depth)?;
        let inner = self.ranked(rank);
        self.depth -= 1;
        inner
    }

    /// An expression whose operators bind at least as tightly as `loosest`.
    fn ranked(&mut self, loosest: Rank) -> Result<Expression> {
        let start = self.span();
        let mut left = self.prefixed(loosest)?;
        while let Some(first) = self.operator()
            && first.rank() >= loosest
        {
            let rank = first.rank();
            let mut operands = vec![left];
            let mut operators = Vec::new();
            while let Some(operator) = self.operator()
                && operator.rank() == rank
            {
                self.position += 1;
                operators.push(operator);
                operands.push(match rank {
                    Rank::Or => self.ranked(Rank::And)?,
                    Rank::And => self.ranked(Rank::Not)?,
                    Rank::Comparison => self.ranked(Rank::Sum)?,
                    Rank::Sum => self.ranked(Rank::Product)?,
                    Rank::Product => self.ranked(Rank::Sign)?,
                    _ => self.nested(Rank::Sign)?,
                });
            }
            left = self.finish(start, ExpressionForm::Chain(operands, operators));
        }
        Ok(left)
    }

    fn operator(&self) -> Option<Operator> {
        let Token::Mark(mark) = self.peek() else { return None };
        Operator::spelled(mark)
    }

    fn prefixed(&mut self, loosest: Rank) -> Result<Expression> {
        let start = self.span();
        // `not(child=x)` is a call, since brackets cannot hold a `=`.
        if self.peek() == Token::Mark("not") && self.ahead(3) == Token::Mark("=") {
            self.position += 1;
            return self.call(Text::new("not", start));
        }
        let form = if self.take("not") {
            ExpressionForm::Not(self.nested(loosest.max(Rank::Not))?.into())
        } else if self.take("-") {
            match self.nested(Rank::Sign)? {
                Expression { form: ExpressionForm::Number(value), .. } => {
                    ExpressionForm::Number(-value)
                }
                operand => ExpressionForm::Negate(operand.into()),
            }
        } else if self.take("+") {
            return self.nested(Rank::Sign);
        } else {
            return self.postfixed();
        };
        Ok(self.finish(start, form))
    }

    fn postfixed(&mut self) -> Result<Expression> {
        let start = self.span();
        let mut base = self.atom()?;
        for depth in self.depth.. {
            self.check_depth(depth)?;
            let form = if self.take(".") {
                let Token::Name(name) = self.peek() else { return Err(self.unexpected("a name")) };
                let name = Text::new(name, self.span());
                self.position += 1;
                ExpressionForm::Member(base.into(), name)
            } else if self.take("[") {
                self.subscript(base)?
            } else {
                break;
            };
            base = self.finish(start, form);
        }
        Ok(base)
    }

    /// What follows the `[` after `base`: an index or a slice, and for a matrix perhaps another.
    fn subscript(&mut self, base: Expression) -> Result<ExpressionForm> {
        let start = base.span;
        let mut form = self.index_or_slice(base)?;
        if self.take(",") {
            let is_one_row = matches!(form, ExpressionForm::Index(..));
            let rows = self.finish(start, form);
            form = self.index_or_slice(rows)?;
            if !is_one_row {
                form = ExpressionForm::OfColumns(self.finish(start, form).into());
            }
        }
        self.close("]")?;
        Ok(form)
    }

    fn index_or_slice(&mut self, base: Expression) -> Result<ExpressionForm> {
        let mut bounds = [None, None, None];
        if self.peek() != Token::Mark(":") {
            let index = self.nested(Rank::Or)?;
            if self.peek() != Token::Mark(":") {
                return Ok(ExpressionForm::Index(base.into(), index.into()));
            }
            bounds[0] = Some(index);
        }
        for bound in &mut bounds[1..] {
            if self.take(":") && !matches!(self.peek(), Token::Mark(":" | "]" | ",") | Token::End) {
                *bound = Some(self.nested(Rank::Or)?);
            }
        }
        Ok(ExpressionForm::Slice(base.into(), bounds.into()))
    }

    fn atom(&mut self) -> Result<Expression> {
        let (token, start) = self.tokens[self.position];
        if matches!(token, Token::End | Token::Mark(_)) && !matches!(token, Token::Mark("(" | "["))
        {
            return Err(self.unexpected("a value"));
        }
        self.position += 1;
        let form = match token {
            Token::Number(value) => ExpressionForm::Number(value),
            Token::Quoted(text) => ExpressionForm::Quoted(Text::new(text, start)),
            Token::Name(name) if let Some(name) = self.callee(name, start) => {
                return self.call(name);
            }
            Token::Name(name) => ExpressionForm::Name(Text::new(name, start)),
            Token::Mark("[") => self.list()?,
            _ => {
                let inner = self.nested(Rank::Or)?;
                self.close(")")?;
                return Ok(inner);
            }
        };
        Ok(self.finish(start, form))
    }

    /// What follows a `[` that starts a value. `for` and `in` are words only here, where no name
    /// can stand, so they remain free as names.
    fn list(&mut self) -> Result<ExpressionForm> {
        if self.take("]") {
            return Ok(ExpressionForm::Vector(Vec::new()));
        }
        let first = self.nested(Rank::Or)?;
        let mut clauses = Vec::new();
        let depth = self.depth;
        while self.peek() == Token::Name("for") {
            self.depth += 1;
            clauses.push(self.clause()?);
        }
        self.depth = depth;
        if !clauses.is_empty() {
            if self.peek() == Token::Name("if") {
                let hint = "a vector's length is fixed, so nothing can be filtered out; write \
                            `[if(condition, x, 0) for x in v]`";
                return Err(self.unexpected("`]`").hint(hint));
            }
            self.close("]")?;
            return Ok(ExpressionForm::Comprehension(first.into(), clauses));
        }
        let mut items = vec![first];
        if self.take(",") {
            items.extend(self.separated("]", |parser| parser.nested(Rank::Or))?);
        } else {
            self.close("]")?;
        }
        Ok(ExpressionForm::Vector(items))
    }

    /// `for name in sequence`.
    fn clause(&mut self) -> Result<(Text, Expression)> {
        let hint = "write `[2 * x for x in v]`, or for several vectors `[a[i] * b[i] for i in \
                    range(len(a))]`";
        self.position += 1;
        let Token::Name(name) = self.peek() else {
            return Err(self.unexpected("a name").hint(hint));
        };
        let variable = Text::new(name, self.span());
        self.position += 1;
        if self.peek() != Token::Name("in") {
            return Err(self.unexpected("`in`").hint(hint));
        }
        self.position += 1;
        Ok((variable, self.nested(Rank::Or)?))
    }

    /// The name before a `(`. No kind has one with dots, such as `np.sin`, but it earns a hint.
    fn callee(&mut self, first: &str, start: Span) -> Option<Text> {
        let mut parts = vec![first];
        let mut length = 0;
        while let (Token::Mark("."), Token::Name(part)) =
            (self.ahead(length), self.ahead(length + 1))
        {
            parts.push(part);
            length += 2;
        }
        if self.ahead(length) != Token::Mark("(") {
            return None;
        }
        self.position += length;
        Some(Text::new(&parts.join("."), self.span_from(start)))
    }

    fn call(&mut self, name: Text) -> Result<Expression> {
        self.take("(");
        let arguments = self.separated(")", |parser| {
            let mut label = None;
            if let (Token::Name(name), Token::Mark("=")) = (parser.peek(), parser.ahead(1)) {
                label = Some(Text::new(name, parser.span()));
                parser.position += 2;
            }
            Ok((label, parser.nested(Rank::Or)?))
        })?;
        Ok(self.finish(name.span, ExpressionForm::Call(name, arguments)))
    }

    /// Items with commas between them, up to and with `closer`. A last comma is allowed.
    fn separated<T>(
        &mut self,
        closer: &'static str,
        item: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(closer) {
            items.push(item(self)?);
            if !self.take(",") {
                self.close(closer)?;
                break;
            }
        }
        Ok(items)
    }

    fn close(&mut self, closer: &'static str) -> Result<()> {
        if self.take(closer) { Ok(()) } else { Err(self.unexpected(&format!("`{closer}`"))) }
    }

    /// The error for the next token, with a hint for the habits of other languages.
    fn unexpected(&self, wanted: &str) -> Diagnostic {
        let before = self.position.checked_sub(1).map(|index| self.tokens[index].0);
        let found = match self.peek() {
            Token::Number(_) => "a number".to_owned(),
            Token::Name(text) | Token::Mark(text) => format!("`{text}`"),
            Token::Quoted(text) => format!("'{text}'"),
            Token::End => "the end of the expression".to_owned(),
        };
        let hint = match (before, self.peek(), self.ahead(1)) {
            (Some(Token::Number(_)), Token::Mark(","), Token::Number(_)) => {
                "write decimals with a point, as in 0.5, and a vector in brackets, as in [1, 2]"
            }
            (Some(Token::Mark(".")), Token::Mark("*" | "/" | "^"), _) => {
                "leave out the point: `*`, `/` and `^` go element by element"
            }
            (Some(Token::Mark("/")), Token::Mark("/"), _) => {
                "for `a // b` write `floor(a / b)`; a comment starts with `#`"
            }
            (Some(Token::Mark("<")), Token::Mark(">"), _) => "write `!=` for `<>`",
            (_, Token::Name("if"), _) => "to choose between values write `if(condition, a, b)`",
            (_, Token::Mark(":"), _) => {
                "a slice is `v[start:stop:step]`, and a run of numbers is `range(start, stop)`; \
                 to choose between values write `if(condition, a, b)`"
            }
            (_, Token::Name("for"), _) => {
                "a comprehension has one element and its own brackets, and YAML needs quotes \
                 around it: \"[2 * x for x in v]\""
            }
            (_, Token::Name("mod"), _) => "write `a % b`",
            (_, Token::Name(_) | Token::Number(_), _) if wanted == "`]`" => {
                "put commas between elements, as in [1, 2], or an operator, as in `2 * x`"
            }
            (_, Token::Mark(","), _) => "a vector is written in brackets, as in [1, 2]",
            (_, Token::Mark("="), _) => "compare with `==`; assign with `set: {name: value}`",
            (_, Token::Mark(")" | "]"), _) | (_, Token::End, _) if wanted != "a value" => {
                "check that the brackets match"
            }
            (_, Token::Name(_) | Token::Number(_) | Token::Mark("("), _) => {
                "put an operator between two values, as in `2 * x`"
            }
            _ => "an operator needs a value on each side",
        };
        Diagnostic::error(self.span(), format!("expected {wanted}, found {found}")).hint(hint)
    }
}

/// Whether an expression needs brackets before a dot or an index can follow it.
pub fn has_outer_operator(text: &str) -> bool {
    let mut depth = 0;
    for character in text.trim().chars() {
        match character {
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            _ if depth == 0 && " +-*/%^<>=!".contains(character) => return true,
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(written: &str) -> Result<Expression> {
        parse(&Text::new(written, Span::new(0, 0, written.len())))
    }

    /// The expression with brackets around each operation.
    fn bracketed(expression: &Expression) -> String {
        match &expression.form {
            ExpressionForm::Number(value) => value.to_string(),
            ExpressionForm::Name(name) => name.as_str().to_owned(),
            ExpressionForm::Member(owner, name) => {
                format!("({}.{})", bracketed(owner), name.as_str())
            }
            ExpressionForm::Index(array, index) => {
                format!("({}[{}])", bracketed(array), bracketed(index))
            }
            ExpressionForm::Negate(operand) => format!("(-{})", bracketed(operand)),
            ExpressionForm::Not(operand) => format!("(not {})", bracketed(operand)),
            ExpressionForm::Chain(operands, operators) => {
                let rest = operators.iter().zip(&operands[1..]);
                let rest =
                    rest.map(|(op, operand)| format!(" {} {}", op.spelling(), bracketed(operand)));
                format!("({}{})", bracketed(&operands[0]), rest.collect::<String>())
            }
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn operators_bind_as_in_mathematics() {
        for (written, meant) in [
            ("a - b * c + d", "(a - (b * c) + d)"),
            ("-2^2", "(-(2 ^ 2))"),
            ("a^b^-c", "(a ^ (b ^ (-c)))"),
            ("not a < b or c and d", "((not (a < b)) or (c and d))"),
            ("-a.b[i + 1]", "(-((a.b)[(i + 1)]))"),
        ] {
            assert_eq!(bracketed(&parsed(written).unwrap()), meant);
        }
    }

    #[test]
    fn depth_is_limited_and_length_is_not() {
        assert!(parsed(&vec!["x"; 10 * DEEPEST].join(" + ")).is_ok());
        let deep = parsed(&format!("{}x", "-".repeat(DEEPEST + 1))).unwrap_err();
        assert!(deep.message.contains("nested deeper"));
    }

    #[test]
    fn an_unfinished_expression_is_refused_with_a_place() {
        for written in ["a +", "(a", "a b", "f(a,,)", "a[1"] {
            assert!(parsed(written).unwrap_err().span.is_some(), "{written}");
        }
    }
}
