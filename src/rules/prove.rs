//! Proves a rule for as many widths as Z3 can.

use super::query::RuleQuery;
use super::{Certificate, Instance, Method, Provable, Rule, RuleError};
use crate::smt::{Answer, Budget, solve_script};
use crate::term::Int;

/// Rules are proved for every combination of widths up to this.
pub const PROVED_WIDTH: u32 = 128;
/// No rule passes without a proof up to this.
pub(super) const LEAST_WIDTH: u32 = 8;

/// From about a second to about a minute.
const SHORT: Budget = Budget::units(4_000_000);
const MEDIUM: Budget = Budget::units(30_000_000);
pub(super) const LONG: Budget = Budget::units(150_000_000);
/// For each of up to 16,384 combinations of two widths. Three widths have too many.
const PER_TUPLE: Budget = Budget::units(300_000);
const MAX_ENUMERATED_WIDTHS: usize = 2;

#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    /// With the counterexample in words.
    Refuted(String),
    NeverApplies,
    Unknown,
}

impl Failure {
    pub fn error(&self, subject: &dyn Provable) -> RuleError {
        let is_idiom = subject.as_rule().is_none();
        let (what, note) = match self {
            Failure::Refuted(example) => ("does not hold", example.as_str()),
            Failure::NeverApplies if is_idiom => ("can never apply", "its conditions contradict each other"),
            Failure::Unknown if is_idiom => (
                "could not be proved",
                "the solver ran out of its budget, or knows too few laws of `and`, `or` and `xor`; \
                 try `--patient`, or narrower conditions",
            ),
            Failure::NeverApplies => ("can never apply", "its conditions contradict each other at every width"),
            Failure::Unknown => ("could not be proved", "the solver ran out of its budget; try splitting the rule"),
        };
        subject.error(format!("{} {what}", subject.title()), Some(note.into()))
    }
}

/// With `patient` unset, only the methods that take seconds are tried before settling for small widths.
pub fn prove_rule(rule: &Rule, patient: bool) -> Result<Certificate, Failure> {
    if rule.has_floats() {
        return super::formats::prove(rule, patient);
    }
    check_applies(rule)?;
    // Small counterexamples are the readable ones.
    attempt(rule, Method::Symbolic, LEAST_WIDTH / 2, SHORT)?;
    let least = attempt(rule, Method::Symbolic, LEAST_WIDTH, LONG)?.ok_or(Failure::Unknown)?;
    let symbolic = |budget| [Method::Abstracted, Method::BitIndex, Method::Symbolic].map(|method| (method, budget));
    let mut plan = [&symbolic(SHORT)[..], &symbolic(MEDIUM), &[(Method::Enumerated, PER_TUPLE)]].concat();
    if patient {
        plan.extend(symbolic(LONG));
    }
    for (method, budget) in plan {
        if let Some(certificate) = attempt(rule, method, PROVED_WIDTH, budget)? {
            return Ok(certificate);
        }
    }
    let mut best = least;
    for cap in [16, 32, 64] {
        let Some(wider) = attempt(rule, Method::Symbolic, cap, if patient { MEDIUM } else { SHORT })? else { break };
        best = wider;
    }
    Ok(best)
}

/// Solves a certificate's queries again.
pub fn replay(rule: &Rule, certificate: &Certificate) -> Result<(), Failure> {
    match solve_all(rule, certificate, Budget::units(4 * LONG.units), &[]) {
        Answer::Unsat => Ok(()),
        Answer::Sat(_) => Err(Failure::Refuted("the certificate's query is satisfiable".into())),
        Answer::Unknown => Err(Failure::Unknown),
    }
}

fn check_applies(rule: &Rule) -> Result<(), Failure> {
    for cap in [LEAST_WIDTH, 32, PROVED_WIDTH] {
        match fresh(|| solve_script(&RuleQuery::new(rule, cap).applies(), &[], LONG)) {
            Answer::Sat(_) => return Ok(()),
            Answer::Unknown => return Err(Failure::Unknown),
            Answer::Unsat => {}
        }
    }
    Err(Failure::NeverApplies)
}

pub(super) fn fresh<T: Send + Sync>(run: impl FnOnce() -> T + Send + Sync) -> T {
    z3::with_z3_config(&z3::Config::new(), run)
}

/// The first answer that is not "unsat". The widest combinations come first, since they fail first.
fn solve_all(rule: &Rule, certificate: &Certificate, budget: Budget, wanted: &[(String, u32)]) -> Answer {
    /// A context grows with the queries that it has seen.
    const QUERIES_PER_CONTEXT: usize = 256;
    let queries: Vec<String> = certificate.queries(rule).collect();
    let per_context = if rule.has_floats() { 1 } else { QUERIES_PER_CONTEXT };
    let solve = |chunk: &[String]| {
        fresh(|| {
            chunk.iter().rev().map(|query| solve_script(query, wanted, budget)).find(|answer| *answer != Answer::Unsat)
        })
    };
    queries.rchunks(per_context).find_map(solve).unwrap_or(Answer::Unsat)
}

/// `None` if this attempt settles nothing.
pub(super) fn attempt(rule: &Rule, method: Method, cap: u32, budget: Budget) -> Result<Option<Certificate>, Failure> {
    if method == Method::Enumerated
        && rule.widths.iter().filter(|fixed| fixed.is_none()).count() > MAX_ENUMERATED_WIDTHS
    {
        return Ok(None);
    }
    let Some(certificate) = Certificate::draft(rule, method, cap) else { return Ok(None) };
    match (solve_all(rule, &certificate, budget, &RuleQuery::new(rule, cap).unknowns), method) {
        (Answer::Unsat, _) => Ok(Some(certificate)),
        (Answer::Sat(numbers), Method::Symbolic | Method::BitIndex) => {
            Err(Failure::Refuted(instance(rule, &numbers).describe(rule)))
        }
        (Answer::Sat(_), Method::Enumerated) => {
            Err(Failure::Refuted("it fails at some combination of large widths".into()))
        }
        _ => Ok(None),
    }
}

fn instance(rule: &Rule, numbers: &[Int]) -> Instance {
    let mut numbers = numbers.iter();
    let mut next = || *numbers.next().expect("a number for each unknown");
    let widths: Vec<u32> =
        rule.widths.iter().map(|fixed| fixed.unwrap_or_else(|| next().amount(PROVED_WIDTH).max(1))).collect();
    let values = rule.variables.iter().map(|variable| Int::new(next().word, widths[variable.width])).collect();
    Instance { widths, values }
}

/// A counterexample with free widths up to `cap`, if there is one. An error if a second is not enough to tell.
pub fn refute(rule: &Rule, cap: u32) -> Result<Option<Instance>, Failure> {
    let (unknowns, query) =
        (RuleQuery::new(rule, cap).unknowns, RuleQuery::new(rule, cap).differs(Method::Symbolic).unwrap_or_default());
    match fresh(|| solve_script(&query, &unknowns, SHORT)) {
        Answer::Unsat => Ok(None),
        Answer::Sat(numbers) => Ok(Some(instance(rule, &numbers))),
        Answer::Unknown => Err(Failure::Unknown),
    }
}

/// Whether the rule holds for all free widths up to `cap`, if the methods that take seconds can tell.
pub fn holds_up_to(rule: &Rule, cap: u32) -> Option<bool> {
    let plan =
        [(Method::Abstracted, SHORT), (Method::BitIndex, SHORT), (Method::Symbolic, Budget::units(2 * SHORT.units))];
    let verdict = |(method, budget)| attempt(rule, method, cap, budget).transpose();
    plan.into_iter().find_map(verdict).map(|verdict| verdict.is_ok())
}
