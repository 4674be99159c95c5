//! Reads the text of a rule. A column's name may hold spaces and signs, so names are matched before anything else.

use super::formula::{Formula, Term};
use super::known::Known;
use crate::Problem;
use crate::table::{find_column, list_first_few};

/// A longer rule could nest deeply enough to exhaust the stack.
const MAX_LENGTH: usize = 2000;
const MAX_DEPTH: usize = 50;

const COMPARISONS: [&str; 9] = ["<=", ">=", "==", "!=", "≤", "≥", "<", ">", "="];
const FUNCTIONS: [(&str, Term); 4] =
    [("sqrt(", Term::Sqrt), ("log(", Term::Log), ("exp(", Term::Exp), ("abs(", Term::Abs)];

/// One side of a comparison.
pub enum Side {
    Formula(Formula),
    /// The missing values of a cell.
    Missing(usize),
    /// A category in quotes.
    Label(String),
}

/// A rule as it was written.
pub struct Statement {
    /// The cell before `if`, which has a value only where the comparisons hold.
    pub applies: Option<usize>,
    /// Two or more sides.
    pub sides: Vec<Side>,
    /// The comparison between each two: `<`, `<=`, `>`, `>=`, `==` or `!=`.
    pub comparisons: Vec<&'static str>,
}

struct Parser<'a> {
    rest: &'a str,
    names: Vec<String>,
    terms: Vec<Term>,
    depth: usize,
}

pub fn parse(text: &str, known: &[Known]) -> Problem<Statement> {
    if text.len() > MAX_LENGTH {
        return Err(format!("it is past the limit of {MAX_LENGTH} characters. Shorten it"));
    }
    let names = known.iter().map(|column| column.field.name.clone()).collect();
    let mut parser = Parser { rest: text, names, terms: Vec::new(), depth: 0 };
    let applies = parser.name().ok().filter(|_| parser.take("if "));
    parser.rest = if applies.is_some() { parser.rest } else { text };
    let mut statement = Statement { applies, sides: vec![parser.side()?], comparisons: Vec::new() };
    while let Some(sign) = COMPARISONS.into_iter().find(|sign| parser.take(sign)) {
        statement.comparisons.push(match sign {
            "≤" => "<=",
            "≥" => ">=",
            "=" => "==",
            sign => sign,
        });
        statement.sides.push(parser.side()?);
    }
    match parser.rest.trim() {
        "" if !statement.comparisons.is_empty() => Ok(statement),
        _ => Err(parser.expected("`=`, `<` or another sign")),
    }
}

impl Parser<'_> {
    /// Moves past this `text`, if it comes next.
    fn take(&mut self, text: &str) -> bool {
        self.rest.trim_start().strip_prefix(text).inspect(|rest| self.rest = rest).is_some()
    }

    fn expected(&self, what: &str) -> String {
        let place =
            if self.rest.trim().is_empty() { "at its end".into() } else { format!("at `{}`", self.rest.trim()) };
        format!("{what} was expected {place}. Write it like `total = price * count` or `births if sex == \"female\"`")
    }

    fn close(&mut self) -> Problem<()> {
        if self.take(")") { Ok(()) } else { Err(self.expected("`)`")) }
    }

    /// The text up to the next of the `mark` that has just been taken.
    fn quoted(&mut self, mark: &str) -> Problem<String> {
        let (inside, rest) =
            self.rest.split_once(mark).ok_or_else(|| format!("a {mark} is not closed. Add the other"))?;
        self.rest = rest;
        Ok(inside.to_owned())
    }

    /// The cell with the longest name that comes next, in any letter case, or that stands in backticks.
    fn name(&mut self) -> Problem<usize> {
        if self.take("`") {
            let name = self.quoted("`")?;
            return find_column(&self.names, &name)
                .map_err(|problem| problem.replacen("it has no", "there is no modelled", 1));
        }
        let (rest, is_in_word) = (self.rest.trim_start(), |it: char| it.is_alphanumeric() || it == '_');
        let comes_next = |name: &&String| {
            let next = rest.split_at_checked(name.len()).filter(|(_, after)| !after.starts_with(is_in_word));
            next.is_some_and(|(own, _)| own.to_lowercase() == name.to_lowercase()) && name.parse::<f64>().is_err()
        };
        let found = self.names.iter().enumerate().filter(|(_, name)| comes_next(name));
        let Some((cell, name)) = found.max_by_key(|(_, name)| (name.len(), rest.starts_with(name.as_str()))) else {
            return Err(match rest.split(|it| !is_in_word(it)).next().unwrap_or_default() {
                "" => self.expected("a column or a number"),
                word => format!(
                    "`{word}` is no modelled column. Those are {}. Put a category in quotes",
                    list_first_few(&self.names)
                ),
            });
        };
        self.rest = &rest[name.len()..];
        Ok(cell)
    }

    fn side(&mut self) -> Problem<Side> {
        if let Some(mark) = ["\"", "'"].into_iter().find(|mark| self.take(mark)) {
            return self.quoted(mark).map(Side::Label);
        }
        if self.take("missing(") {
            let cell = self.name()?;
            return self.close().map(|()| Side::Missing(cell));
        }
        self.operations(0)?;
        Ok(Side::Formula(Formula(std::mem::take(&mut self.terms))))
    }

    /// An operand, and the operations after it of at least this precedence.
    fn operations(&mut self, least: u8) -> Problem<()> {
        // Each operator with its precedence, and the least that its right side may have.
        const OPERATORS: [(&str, Term, [u8; 2]); 6] = [
            ("^", Term::Power, [4, 3]),
            ("**", Term::Power, [4, 3]),
            ("*", Term::Multiply, [2, 3]),
            ("/", Term::Divide, [2, 3]),
            ("+", Term::Add, [1, 2]),
            ("-", Term::Subtract, [1, 2]),
        ];
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("it is past the limit of {MAX_DEPTH} brackets within each other. Simplify it"));
        }
        self.operand()?;
        while let Some((_, term, [_, right])) =
            OPERATORS.into_iter().find(|(sign, _, [own, _])| *own >= least && self.take(sign))
        {
            self.operations(right)?;
            self.terms.push(term);
        }
        self.depth -= 1;
        Ok(())
    }

    fn operand(&mut self) -> Problem<()> {
        let before = self.rest;
        let unknown = match self.name() {
            Ok(cell) => {
                self.terms.push(Term::Cell(cell));
                return Ok(());
            }
            Err(problem) => problem,
        };
        self.rest = before.trim_start();
        if self.take("-") {
            self.operations(3)?;
            self.terms.push(Term::Negate);
            return Ok(());
        }
        let function = FUNCTIONS.into_iter().find(|(name, _)| self.take(name));
        if function.is_some() || self.take("(") {
            self.operations(0)?;
            self.terms.extend(function.map(|(_, term)| term));
            return self.close();
        }
        let number = |end: usize| Some((self.rest.get(..end)?.parse().ok().filter(|it: &f64| it.is_finite())?, end));
        let (number, end) = (1..=self.rest.len().min(40)).rev().find_map(number).ok_or(unknown)?;
        self.terms.push(Term::Number(number));
        self.rest = &self.rest[end..];
        Ok(())
    }
}
