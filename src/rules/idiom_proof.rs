//! Proves an idiom for all integers that meet its conditions, or finds small ones for which it fails.

use std::path::PathBuf;

use z3::ast::Int;
use z3::{Params, SatResult, Solver};

use super::idiom_query::{IdiomQuery, LOGIC, numeral};
use super::idioms::{Definition, Idiom};
use super::prove::fresh;
use super::{Certificate, Failure, Provable, RuleError};
use crate::smt::Budget;

/// For each query. The hardest shipped idiom takes two thirds of the first. With products of unknowns, the time grows
/// much faster than the units.
const SHORT: Budget = Budget::units(1_300_000);
const LONG: Budget = Budget::units(8_000_000);
/// For each of the several queries that look for a counterexample: about a second at the most.
const SEARCH: Budget = Budget::units(400_000);

/// A counterexample is looked for within each of these sizes in turn, and then anywhere.
const READABLE_SIZES: [i128; 4] = [4, 1 << 8, 1 << 16, 1 << 32];
/// How often a counterexample that rests on a wrong value of `and` is ruled out, at each size.
const MAX_CORRECTIONS: usize = 32;

/// An idiom, with the operations that it may name.
pub struct IdiomClaim<'a> {
    pub idiom: &'a Idiom,
    pub definitions: &'a [Definition],
}

enum Answer {
    Unsat,
    /// The decimal value of each term that was asked for.
    Sat(Vec<String>),
    Unknown,
}

impl IdiomClaim<'_> {
    fn cases(&self) -> Vec<IdiomQuery> {
        IdiomQuery::cases(self.idiom, self.definitions)
    }

    /// Not yet proved.
    fn draft(&self) -> Certificate {
        Certificate::of_idiom(self.idiom, IdiomQuery::whole(self.idiom, self.definitions).differs())
    }

    fn check(&self, budget: Budget) -> Result<(), Failure> {
        fresh(|| {
            let cases = self.cases();
            let is_unsat = |query: &str| matches!(solve(query, &[], budget), Answer::Unsat);
            if let Some(open) = cases.iter().find(|case| !is_unsat(&case.differs())) {
                return Err(self.counterexample(open).map_or(Failure::Unknown, Failure::Refuted));
            }
            if cases.iter().all(|case| is_unsat(&case.premises)) { Err(Failure::NeverApplies) } else { Ok(()) }
        })
    }

    fn counterexample(&self, case: &IdiomQuery) -> Option<String> {
        let wanted: Vec<&String> = case.sides.iter().chain(&case.variables).collect();
        let within = |size: i128| -> String {
            let unknowns = case.variables.iter().filter(|name| name.parse::<i128>().is_err());
            unknowns.map(|name| format!("(assert (<= (- {size}) {name} {size}))\n")).collect()
        };
        let mut bounds = READABLE_SIZES.into_iter().map(within).chain([String::new()]);
        let values = bounds.find_map(|bounds| true_model(case, case.differs() + &bounds, &wanted))?;
        let named = self.idiom.variables.iter().zip(&values[2..]);
        let inputs: Vec<String> = named.map(|(name, value)| format!("{} = {value}", &name[1..])).collect();
        let sides = format!("the left side is {}, the right side is {}", values[0], values[1]);
        Some(if inputs.is_empty() { sides } else { format!("{}: {sides}", inputs.join(", ")) })
    }
}

/// The values of `wanted` in a model of the query in which each `and` has its true value.
fn true_model(case: &IdiomQuery, mut query: String, wanted: &[&String]) -> Option<Vec<String>> {
    let terms: Vec<&String> = wanted.iter().copied().chain(case.inexact.iter().flatten()).collect();
    for _ in 0..MAX_CORRECTIONS {
        let Answer::Sat(mut values) = solve(&query, &terms, SEARCH) else { return None };
        let bitwise = values.split_off(wanted.len());
        let numbers: Vec<i128> = bitwise.iter().map(|value| value.parse().ok()).collect::<Option<_>>()?;
        let Some(wrong) = numbers.chunks(3).find(|and| and[0] & and[1] != and[2]) else { return Some(values) };
        let [a, b, both] = [wrong[0], wrong[1], wrong[0] & wrong[1]].map(numeral);
        query += &format!("(assert (= (bit-and {a} {b}) {both}))\n");
    }
    None
}

/// Runs in the thread's current context.
fn solve(query: &str, wanted: &[&String], budget: Budget) -> Answer {
    let probe = |(at, term): (usize, &&String)| format!("(declare-const p{at} Int)\n(assert (= p{at} {term}))\n");
    let text = query.to_owned() + &wanted.iter().enumerate().map(probe).collect::<String>();
    let (solver, mut params) = (Solver::new_for_logic(LOGIC).expect("Z3 knows this logic"), Params::new());
    params.set_u32("rlimit", budget.units);
    params.set_bool("ctrl_c", false);
    solver.set_params(&params);
    solver.from_string(&*text);
    // Z3 passes over what it cannot parse.
    if solver.get_assertions().len() != text.matches("(assert ").count() {
        return Answer::Unknown;
    }
    match solver.check() {
        SatResult::Unsat => Answer::Unsat,
        SatResult::Unknown => Answer::Unknown,
        SatResult::Sat => {
            let model = solver.get_model();
            let value = |at: usize| {
                let numeral = model.as_ref()?.eval(&Int::new_const(format!("p{at}")), true)?.to_string();
                Some(numeral.replace(['(', ' ', ')'], ""))
            };
            (0..wanted.len()).map(value).collect::<Option<_>>().map_or(Answer::Unknown, Answer::Sat)
        }
    }
}

impl Provable for IdiomClaim<'_> {
    fn title(&self) -> String {
        format!("idiom `{}`", self.idiom.name)
    }

    fn file(&self, extension: &str) -> PathBuf {
        PathBuf::from("idioms").join(format!("{}.{extension}", self.idiom.name))
    }

    fn error(&self, message: String, note: Option<String>) -> RuleError {
        self.idiom.error(message, note)
    }

    fn as_rule(&self) -> Option<&super::Rule> {
        None
    }

    fn prove(&self, patient: bool) -> Result<Certificate, Failure> {
        self.check(if patient { LONG } else { SHORT }).map(|()| self.draft())
    }

    fn is_certified_by(&self, certificate: &Certificate) -> bool {
        *certificate == self.draft()
    }

    fn replay(&self, _: &Certificate) -> Result<(), Failure> {
        self.check(LONG)
    }

    fn script(&self, certificate: &Certificate) -> String {
        certificate.script_of(self.cases().iter().map(|case| (LOGIC, case.differs())))
    }
}
