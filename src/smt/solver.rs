//! Calls Z3. Work is bounded by its resource counter and memory by the size of the query, never by the clock or
//! by what the machine has free.

use std::cell::Cell;

use z3::ast::{BV, Bool, Dynamic};
use z3::{Config, Params, SatResult, Solver, StatisticsValue};

use super::circuit;
use super::claim::Tactics;
use super::dag::{Dag, Node, Term};
use crate::term::{Algebra, Basic, Int, Relation, Word};

/// No query with a larger [circuit](circuit::size) goes to Z3, which keeps a query under 1 GB.
const MAX_CIRCUIT: u64 = 120_000;
/// With a circuit of this size a unit of Z3's work takes twice as long as with a small one, for lack of cache.
const SLOW_CIRCUIT: u64 = 40_000;
/// Building a circuit is hardly counted by Z3, and takes about as long as this many units a gate.
const UNITS_PER_GATE: u64 = 40;
/// Nor does Z3 count making a context and a solver.
const UNITS_PER_QUERY: u64 = 20_000;

/// The queries of a module get up to this, about a tenth of a second. Those of `verify` and of certificates get more.
const MAX_SMALL_BUDGET: u32 = 500_000;

thread_local! {
    /// The units of work that are left to the queries of this thread, inside [`with_allowance`].
    static ALLOWANCE: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Runs `task` with a limit on the work of all its queries together, beside the budget of each.
pub fn with_allowance<T>(units: u32, task: impl FnOnce() -> T) -> T {
    let outer = ALLOWANCE.replace(Some(units.into()));
    let result = task();
    ALLOWANCE.set(outer);
    result
}

/// The units that are left, if there is an allowance, and otherwise the greatest number.
pub fn allowance_left() -> u64 {
    ALLOWANCE.get().unwrap_or(u64::MAX)
}

/// Charges the allowance, if there is one, for work that is done outside Z3. Returns whether any of it is left.
pub fn spend(units: usize) -> bool {
    ALLOWANCE.set(ALLOWANCE.get().map(|left| left.saturating_sub(units as u64)));
    ALLOWANCE.get() != Some(0)
}

/// The units of `budget` for an attempt that comes before Z3's. It must leave most of the allowance, and its memory
/// grows with its work.
pub(super) fn units_before_solving(budget: Budget) -> usize {
    (allowance_left() / 16).min(budget.units.into()) as usize
}

/// How much work one query may take, and on what.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// Z3's `rlimit`. A million units take about a quarter of a second.
    pub units: u32,
    /// Only a query with less arithmetic goes to Z3, which hardly counts the work of building circuits. With zero,
    /// none does.
    pub gates: u64,
    /// The proof has succeeded before within this budget, so no result depends on how it succeeds again.
    pub is_repeat: bool,
    pub tactics: &'static dyn Tactics,
}

impl Budget {
    /// Whether it is meant for easy queries only.
    pub fn is_small(self) -> bool {
        self.units <= MAX_SMALL_BUDGET
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Unsat,
    /// The values of the terms that were asked for.
    Sat(Vec<Int>),
    Unknown,
}

/// Whether the assertions can hold together. The answer depends on nothing but the question.
pub fn solve(dag: &Dag, assertions: &[Term], wanted: &[Term], budget: Budget) -> Answer {
    if is_plainly_unsat(dag, assertions) {
        return Answer::Unsat;
    } else if budget.is_small()
        && let Some(numbers) = budget.tactics.guess(dag, assertions, wanted)
    {
        return Answer::Sat(numbers);
    } else if dag.gates(assertions) >= budget.gates {
        return Answer::Unknown;
    }
    z3::with_z3_config(&Config::new(), || check(dag, assertions, wanted, budget))
}

/// A first try in the thread's own context, which spares making one. What a query costs there, and
/// which model it gives, depends on earlier queries, so only "unsat" within a tenth of the budget counts.
pub(super) fn is_quickly_unsat(dag: &Dag, assertions: &[Term], budget: Budget) -> Option<bool> {
    if is_plainly_unsat(dag, assertions) {
        return Some(true);
    }
    let units = if budget.is_repeat { budget.units } else { budget.units / 10 };
    match check(dag, assertions, &[], Budget { units, ..budget }) {
        Answer::Unknown => None,
        answer => Some(answer == Answer::Unsat),
    }
}

fn is_plainly_unsat(dag: &Dag, assertions: &[Term]) -> bool {
    assertions.iter().any(|&term| dag.constant(term).is_some_and(|known| !known.is_true()))
}

/// The finite-domain solver does less to a query before it starts. That halves the time of easy ones, and
/// can multiply that of hard ones.
fn solver(budget: Budget, logic: &str) -> Solver {
    let logic = if budget.is_small() && logic == "QF_BV" { "QF_FD" } else { logic };
    Solver::new_for_logic(logic).expect("Z3 knows these logics")
}

fn check_within(solver: &Solver, units: u32) -> SatResult {
    let mut params = Params::new();
    params.set_u32("rlimit", units);
    // Z3 would otherwise catch Ctrl-C during a query and answer "unknown".
    params.set_bool("ctrl_c", false);
    solver.set_params(&params);
    solver.check()
}

/// Every query passes here, so the bounds on memory and on the allowance hold for all commands.
fn check_bounded(solver: &Solver, assertions: &[Bool], budget: Budget) -> SatResult {
    let size = circuit::size(assertions);
    if size > MAX_CIRCUIT {
        return SatResult::Unknown;
    }
    let Some(left) = ALLOWANCE.get() else { return check_within(solver, budget.units) };
    // A query that fails leaves a quarter to those that might succeed in its place.
    let affordable = (left / 4 * 3).saturating_sub(size * UNITS_PER_GATE) * SLOW_CIRCUIT / (SLOW_CIRCUIT + size);
    if affordable == 0 {
        return SatResult::Unknown;
    }
    let spent = || match solver.get_statistics().value("rlimit count") {
        Some(StatisticsValue::UInt(units)) => units,
        _ => 0,
    };
    let before = spent();
    let result = check_within(solver, affordable.min(budget.units.into()) as u32);
    let work = u64::from(spent().wrapping_sub(before)) * (SLOW_CIRCUIT + size) / SLOW_CIRCUIT;
    ALLOWANCE.set(Some(left.saturating_sub(work + size * UNITS_PER_GATE + UNITS_PER_QUERY)));
    result
}

fn check(dag: &Dag, assertions: &[Term], wanted: &[Term], budget: Budget) -> Answer {
    // Z3 takes time and memory even to read a query, so one that is plainly too large is not shown to it.
    if dag.gates(assertions) >= budget.gates.min(MAX_CIRCUIT) {
        return Answer::Unknown;
    } else if dag.has_floats(&[assertions, wanted].concat()) {
        return super::floats::solve(dag, assertions, wanted, budget);
    }
    let mut lowered: Vec<Option<Dynamic>> = vec![None; dag.len()];
    for term in dag.reachable(&[assertions, wanted].concat()) {
        lowered[term.index()] = Some(lower(dag, term, &lowered));
    }
    let solver = solver(budget, "QF_BV");
    let assertions: Vec<Bool> = assertions.iter().map(|&term| boolean(&lowered, term)).collect();
    assertions.iter().for_each(|assertion| solver.assert(assertion));
    answer(
        &solver,
        check_bounded(&solver, &assertions, budget),
        wanted.iter().map(|&term| (get(&lowered, term).clone(), dag.width(term))),
    )
}

/// Solves the text of [`script`](super::script()). `wanted` names variables, with their widths.
/// Runs in the thread's current context.
pub fn solve_script(text: &str, wanted: &[(String, u32)], budget: Budget) -> Answer {
    let solver = solver(budget, super::logic(text));
    solver.from_string(text);
    // Z3 passes over what it cannot parse.
    let assertions = solver.get_assertions();
    if assertions.len() != text.matches("(assert ").count() {
        return Answer::Unknown;
    }
    answer(
        &solver,
        check_bounded(&solver, &assertions, budget),
        wanted.iter().map(|(name, width)| (variable(name, *width), *width)),
    )
}

fn answer(solver: &Solver, result: SatResult, wanted: impl Iterator<Item = (Dynamic, u32)>) -> Answer {
    match result {
        SatResult::Unsat => Answer::Unsat,
        SatResult::Unknown => Answer::Unknown,
        SatResult::Sat => {
            let model = solver.get_model();
            let number = |(term, width): (Dynamic, u32)| {
                let text = model.as_ref()?.eval(&term, true)?.to_string();
                let word = text.parse::<bool>().map(Word::from).or_else(|_| text.replace('#', "0").parse()).ok()?;
                Some(Int::new(word, width))
            };
            wanted.map(number).collect::<Option<_>>().map_or(Answer::Unknown, Answer::Sat)
        }
    }
}

fn variable(name: &str, width: u32) -> Dynamic {
    if width == 1 { Bool::new_const(name).into() } else { BV::new_const(name, width).into() }
}

fn get(lowered: &[Option<Dynamic>], term: Term) -> &Dynamic {
    lowered[term.index()].as_ref().expect("operands are lowered first")
}

fn boolean(lowered: &[Option<Dynamic>], term: Term) -> Bool {
    get(lowered, term).as_bool().expect("a term of one bit is a Boolean")
}

fn lower(dag: &Dag, term: Term, lowered: &[Option<Dynamic>]) -> Dynamic {
    let width = dag.width(term);
    let bv = |operand| get(lowered, operand).as_bv().expect("a term of several bits is a bit-vector");
    match *dag.node(term) {
        Node::Variable(ref name) => variable(name, width),
        Node::Constant(word) if width == 1 => Bool::from_bool(word == Word::ONE).into(),
        Node::Constant(word) => match u64::try_from(word) {
            Ok(small) => BV::from_u64(small, width).into(),
            Err(_) => BV::from_str(width, &word.to_string()).expect("a word prints as digits").into(),
        },
        Node::Basic(op, a, b) if width == 1 => {
            let (a, b) = (boolean(lowered, a), boolean(lowered, b));
            Dynamic::from(match op {
                Basic::And => Bool::and(&[a, b]),
                Basic::Or => Bool::or(&[a, b]),
                _ => a.xor(b),
            })
        }
        Node::Basic(op, a, b) => {
            let (a, b) = (bv(a), bv(b));
            Dynamic::from(match op {
                Basic::Add => a.bvadd(b),
                Basic::Sub => a.bvsub(b),
                Basic::Mul => a.bvmul(b),
                Basic::UDiv => a.bvudiv(b),
                Basic::URem => a.bvurem(b),
                Basic::Shl => a.bvshl(b),
                Basic::LShr => a.bvlshr(b),
                Basic::AShr => a.bvashr(b),
                Basic::And => a.bvand(b),
                Basic::Or => a.bvor(b),
                Basic::Xor => a.bvxor(b),
            })
        }
        Node::Relate(Relation::Eq, a, b) => bv(a).eq(bv(b)).into(),
        Node::Relate(Relation::Ult, a, b) => bv(a).bvult(bv(b)).into(),
        Node::Relate(Relation::Slt, a, b) => bv(a).bvslt(bv(b)).into(),
        Node::Choose(c, a, b) => boolean(lowered, c).ite(get(lowered, a), get(lowered, b)),
        Node::Extend(true, a) => bv(a).sign_ext(width - dag.width(a)).into(),
        Node::Extend(false, a) => bv(a).zero_ext(width - dag.width(a)).into(),
        Node::Extract(low, a) if width == 1 => bv(a).extract(low, low).eq(BV::from_u64(1, 1)).into(),
        Node::Extract(low, a) => bv(a).extract(low + width - 1, low).into(),
        Node::Concat(a, b) => bv(a).concat(bv(b)).into(),
        Node::Float(..) => unreachable!("a query with floats goes to Z3 as text"),
    }
}
