//! What was proved of a rule or an idiom, and how, as a file.

use std::fmt;

use super::Rule;
use super::idioms::Idiom;
use super::query::{RuleQuery, pin};
use crate::smt::logic;
use crate::term::MAX_CONVERTED_WIDTH;

const FORMAT: &str = "uncast certificate 1";
const EVERY_COMBINATION: &str = "every combination from 1 to ";
const UNBOUNDED: &str = "unbounded";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// One query, with the widths as unknowns.
    Symbolic,
    /// The same, naming one bit in which the sides would differ.
    BitIndex,
    /// The same, with multipliers and dividers replaced by laws of arithmetic.
    Abstracted,
    /// One query for each combination of widths.
    Enumerated,
    /// For a rule about floats: one query for each combination of formats and usual widths.
    Formats,
    /// The same, after the prover's lemmas on rounding twice have been applied. The solver takes those on trust.
    Lemmas,
    /// For an idiom: arithmetic of integers, with one query for each amount of its shifts.
    Integers,
}

impl Method {
    const NAMES: [(Method, &str); 7] = [
        (Method::Symbolic, "symbolic"),
        (Method::BitIndex, "symbolic-bit-index"),
        (Method::Abstracted, "symbolic-abstracted"),
        (Method::Enumerated, "enumerated"),
        (Method::Formats, "formats"),
        (Method::Lemmas, "formats-with-lemmas"),
        (Method::Integers, "integers"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    rule: String,
    hash: String,
    pub method: Method,
    /// Every admitted combination of free widths from 1 to this was proved.
    pub cap: u32,
    /// For a rule about floats only these were, each spelled as in `f32 i8`. The query is that of the first.
    pub covered: Vec<String>,
    query: String,
}

impl Certificate {
    /// The claim, not yet proved. `None` if the method does not suit the rule.
    pub(super) fn draft(rule: &Rule, method: Method, cap: u32) -> Option<Certificate> {
        let (hash, query) =
            (blake3::hash(rule.text.as_bytes()).to_string(), RuleQuery::new(rule, cap).differs(method)?);
        Some(Certificate {
            rule: format!("({} {})", rule.name, rule.text),
            hash,
            method,
            cap,
            covered: Vec::new(),
            query,
        })
    }

    /// The claim for some combinations of widths of a rule about floats.
    pub(super) fn of_formats(rule: &Rule, method: Method, tuples: &[Vec<u32>]) -> Option<Certificate> {
        Some(Certificate {
            rule: format!("({} {})", rule.name, rule.text),
            hash: blake3::hash(rule.text.as_bytes()).to_string(),
            method,
            cap: MAX_CONVERTED_WIDTH,
            covered: tuples.iter().map(|widths| rule.spell_widths(widths)).collect(),
            query: rule.query_at(method, tuples.first()?),
        })
    }

    /// An idiom has no widths, so its certificate covers all that there is.
    pub(super) fn of_idiom(idiom: &Idiom, query: String) -> Certificate {
        Certificate {
            rule: format!("(idiom {} {})", idiom.name, idiom.text),
            hash: blake3::hash(idiom.text.as_bytes()).to_string(),
            method: Method::Integers,
            cap: super::PROVED_WIDTH,
            covered: Vec::new(),
            query,
        }
    }

    fn covered_tuples(&self, rule: &Rule) -> Vec<Vec<u32>> {
        rule.format_tuples().into_iter().filter(|widths| self.covered.contains(&rule.spell_widths(widths))).collect()
    }

    /// Whether it covers all that its rule is meant to be proved for.
    pub fn is_complete(&self, rule: &Rule) -> bool {
        match self.method {
            Method::Formats | Method::Lemmas => self.covered.len() == rule.format_tuples().len(),
            _ => self.cap == super::PROVED_WIDTH,
        }
    }

    /// `None` if the text is no certificate.
    pub fn parse(text: &str) -> Option<Certificate> {
        let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim_end);
        let mut lines = lines.filter(|line| !line.is_empty());
        let mut field = |key: &str| lines.next()?.strip_prefix("; ")?.strip_prefix(key);
        field(FORMAT).filter(|rest| rest.is_empty())?;
        let (rule, hash, method) = (field("rule: ")?.into(), field("hash: ")?.into(), field("method: ")?);
        let method = Method::NAMES.into_iter().find(|&(_, name)| name == method)?.0;
        let (cap, covered) = match (method, field("widths: ")?) {
            (Method::Formats | Method::Lemmas, list) => {
                (MAX_CONVERTED_WIDTH, list.split(", ").map(String::from).collect())
            }
            (Method::Integers, UNBOUNDED) => (super::PROVED_WIDTH, Vec::new()),
            (_, bound) => (bound.strip_prefix(EVERY_COMBINATION)?.parse().ok()?, Vec::new()),
        };
        let query = lines.map(|line| format!("{line}\n")).collect();
        (1..=super::PROVED_WIDTH).contains(&cap).then_some(Certificate { rule, hash, method, cap, covered, query })
    }

    /// Whether it is about this very rule, and its query is the one that the rule gives.
    pub fn is_current(&self, rule: &Rule) -> bool {
        let draft = match (rule.has_floats(), self.method) {
            (true, Method::Formats | Method::Lemmas) => {
                Certificate::of_formats(rule, self.method, &self.covered_tuples(rule))
            }
            (false, Method::Formats | Method::Lemmas) | (true, _) => None,
            (false, _) => Certificate::draft(rule, self.method, self.cap),
        };
        draft.as_ref() == Some(self)
    }

    /// The queries that must all be unsatisfiable.
    pub(super) fn queries<'a>(&'a self, rule: &'a Rule) -> impl ExactSizeIterator<Item = String> + 'a {
        let tuples = match self.method {
            Method::Enumerated => rule.width_tuples(self.cap),
            Method::Formats | Method::Lemmas => self.covered_tuples(rule),
            _ => vec![Vec::new()],
        };
        let query = |widths: Vec<u32>| {
            if rule.has_floats() { rule.query_at(self.method, &widths) } else { pin(rule, &widths) + &self.query }
        };
        tuples.into_iter().map(query)
    }

    /// A script for any solver, which must answer `unsat` to every `check-sat`.
    pub fn script(&self, rule: &Rule) -> String {
        self.script_of(self.queries(rule).map(|query| (logic(&query), query)))
    }

    /// Each query comes with its logic.
    pub(super) fn script_of(&self, queries: impl Iterator<Item = (&'static str, String)>) -> String {
        let queries: Vec<String> =
            queries.map(|(logic, query)| format!("(set-logic {logic})\n{query}(check-sat)\n")).collect();
        format!("; {}\n{}", self.rule, queries.join("(reset)\n"))
    }
}

impl fmt::Display for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Certificate { rule, hash, method, cap, covered, query } = self;
        writeln!(f, "; {FORMAT}\n; rule: {rule}\n; hash: {hash}\n; method: {}", method.name())?;
        let widths = match method {
            Method::Integers => UNBOUNDED.into(),
            _ if covered.is_empty() => format!("{EVERY_COMBINATION}{cap}"),
            _ => covered.join(", "),
        };
        write!(f, "; widths: {widths}\n{query}")
    }
}
