//! What was proved of a rule, and how, as a file.

use std::fmt;

use super::Rule;
use super::query::{Query, pin};

const FORMAT: &str = "uncast certificate 1";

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
}

impl Method {
    const NAMES: [(Method, &str); 4] = [
        (Method::Symbolic, "symbolic"),
        (Method::BitIndex, "symbolic-bit-index"),
        (Method::Abstracted, "symbolic-abstracted"),
        (Method::Enumerated, "enumerated"),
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
    query: String,
}

impl Certificate {
    /// The claim, not yet proved. `None` if the method does not suit the rule.
    pub(super) fn draft(rule: &Rule, method: Method, cap: u32) -> Option<Certificate> {
        let (hash, query) = (blake3::hash(rule.text.as_bytes()).to_string(), Query::new(rule, cap).differs(method)?);
        Some(Certificate { rule: format!("({} {})", rule.name, rule.text), hash, method, cap, query })
    }

    /// `None` if the text is no certificate.
    pub fn parse(text: &str) -> Option<Certificate> {
        let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim_end);
        let mut lines = lines.filter(|line| !line.is_empty());
        let mut field = |key: &str| lines.next()?.strip_prefix("; ")?.strip_prefix(key);
        field(FORMAT).filter(|rest| rest.is_empty())?;
        let (rule, hash, method) = (field("rule: ")?.into(), field("hash: ")?.into(), field("method: ")?);
        let method = Method::NAMES.into_iter().find(|&(_, name)| name == method)?.0;
        let cap = field("widths: every combination from 1 to ")?.parse().ok()?;
        let query = lines.map(|line| format!("{line}\n")).collect();
        (1..=super::PROVED_WIDTH).contains(&cap).then_some(Certificate { rule, hash, method, cap, query })
    }

    /// Whether it is about this very rule, and its query is the one that the rule gives.
    pub fn is_current(&self, rule: &Rule) -> bool {
        Certificate::draft(rule, self.method, self.cap).as_ref() == Some(self)
    }

    /// The queries that must all be unsatisfiable.
    pub(super) fn queries<'a>(&'a self, rule: &'a Rule) -> impl ExactSizeIterator<Item = String> + 'a {
        let tuples = if self.method == Method::Enumerated { rule.width_tuples(self.cap) } else { vec![Vec::new()] };
        tuples.into_iter().map(|widths| pin(rule, &widths) + &self.query)
    }

    /// A script for any solver, which must answer `unsat` to every `check-sat`.
    pub fn script(&self, rule: &Rule) -> String {
        let queries: Vec<String> =
            self.queries(rule).map(|query| format!("(set-logic QF_BV)\n{query}(check-sat)\n")).collect();
        format!("; {}\n{}", self.rule, queries.join("(reset)\n"))
    }
}

impl fmt::Display for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Certificate { rule, hash, method, cap, query } = self;
        writeln!(f, "; {FORMAT}\n; rule: {rule}\n; hash: {hash}\n; method: {}", method.name())?;
        write!(f, "; widths: every combination from 1 to {cap}\n{query}")
    }
}
