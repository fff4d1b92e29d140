//! Proves a rule about floats. A format cannot be an unknown, so each combination of widths is a query of its own.

use super::prove::{LONG, fresh};
use super::{Bound, Certificate, Expr, Failure, Instance, Method, Pattern, Rule};
use crate::smt::{Answer, Budget, Dag, Term, script, solve_script};
use crate::term::float_meaning::is_nan;
use crate::term::{Algebra, Format, Op};

/// The widths of integers that a rule about floats is proved for.
const USUAL_WIDTHS: [u32; 4] = [8, 16, 32, 64];
/// About half a second. Most combinations take far less, and most others far more.
const PER_TUPLE: Budget = Budget::units(2_000_000);

fn gives_float(term: &Pattern) -> bool {
    match term.expr {
        Expr::Op { op: Op::Select, .. } => term.args[1..].iter().any(gives_float),
        Expr::Op { op, .. } => op.gives_float(),
        _ => false,
    }
}

impl Rule {
    /// Every admitted combination of formats, and of these widths for the integers.
    pub(super) fn tuples_among(&self, integers: &[u32]) -> Vec<Vec<u32>> {
        let mut tuples = vec![Vec::new()];
        for (index, fixed) in self.widths.iter().enumerate() {
            let free = if self.bounds.contains(&Bound::Float(index)) { &Format::WIDTHS[..] } else { integers };
            let choices = fixed.as_ref().map_or(free, std::slice::from_ref);
            tuples =
                tuples.iter().flat_map(|tuple| choices.iter().map(|&width| [&tuple[..], &[width]].concat())).collect();
        }
        tuples.retain(|tuple| self.admits(tuple));
        tuples
    }

    /// The combinations that a certificate can cover, narrow ones first.
    pub(super) fn format_tuples(&self) -> Vec<Vec<u32>> {
        self.tuples_among(&USUAL_WIDTHS)
    }

    /// The widths of the floats and the free ones of integers, as in `f32 i8`.
    pub(super) fn spell_widths(&self, widths: &[u32]) -> String {
        let spelled = |(index, width): (usize, &u32)| match self.bounds.contains(&Bound::Float(index)) {
            true => Some(format!("f{width}")),
            false => self.widths[index].is_none().then(|| format!("i{width}")),
        };
        widths.iter().enumerate().filter_map(spelled).collect::<Vec<_>>().join(" ")
    }

    /// Whether the values of the two sides are equal. If the left side can compute a NaN, any NaN equals it.
    pub(super) fn agree<A: Algebra>(&self, m: &mut A, left: A::Value, right: A::Value) -> A::Value {
        let are_equal = m.eq(left, right);
        let computes_nan = |term: &Pattern| matches!(term.expr, Expr::Op { op, .. } if op.computes_nan());
        if !gives_float(&self.left) || !self.left.has(&computes_nan) {
            return are_equal;
        }
        let [left, right] = [left, right].map(|side| is_nan(m, side));
        let are_nans = m.and(left, right);
        m.or(are_equal, are_nans)
    }

    /// Whether it narrows a product, a quotient or a root, which Z3 cannot finish even from `float` to `half`.
    fn needs_lemma(&self) -> bool {
        let is_hard = |term: &Pattern| matches!(term.op(), Some(Op::FMul | Op::FDiv | Op::Sqrt));
        self.left.op() == Some(Op::FPTrunc) && is_hard(&self.left.args[0])
    }

    /// The conditions at these widths, and last that the sides differ.
    fn assertions_at(&self, method: Method, widths: &[u32]) -> (Dag, Vec<Term>) {
        let mut dag = if method == Method::Lemmas { Dag::default() } else { Dag::literal() };
        let variables: Vec<Term> = self.variables.iter().map(|it| dag.variable(&it.name, widths[it.width])).collect();
        let mut assertions: Vec<Term> =
            self.conditions.iter().map(|it| it.value(&mut dag, widths, &variables)).collect();
        // A lemma knows a term by its form, so the left side has the term that a condition equates with a variable.
        let mut spelled = variables.clone();
        for condition in self.conditions.iter().filter(|it| method == Method::Lemmas && it.op() == Some(Op::Eq)) {
            if let Expr::Variable(index) = condition.args[0].expr {
                spelled[index] = condition.args[1].value(&mut dag, widths, &variables);
            }
        }
        let (left, right) =
            (self.left.value(&mut dag, widths, &spelled), self.right.value(&mut dag, widths, &variables));
        let agree = self.agree(&mut dag, left, right);
        assertions.push(dag.not(agree));
        (dag, assertions)
    }

    /// Unsatisfiable only if the rule holds at these widths.
    pub(super) fn query_at(&self, method: Method, widths: &[u32]) -> String {
        let (dag, assertions) = self.assertions_at(method, widths);
        script(&dag, &assertions)
    }
}

/// Without `patient`, a combination is not tried if a narrower one was too hard.
pub(super) fn prove(rule: &Rule, patient: bool) -> Result<Certificate, Failure> {
    let tuples = rule.format_tuples();
    let can_apply = |widths: &Vec<u32>| {
        let (dag, assertions) = rule.assertions_at(Method::Formats, widths);
        let query = script(&dag, &assertions[..assertions.len() - 1]);
        fresh(|| solve_script(&query, &[], PER_TUPLE)) != Answer::Unsat
    };
    if !tuples.iter().any(can_apply) {
        return Err(Failure::NeverApplies);
    }
    let follows = |widths: &Vec<u32>| {
        fresh(|| solve_script(&rule.query_at(Method::Lemmas, widths), &[], PER_TUPLE)) == Answer::Unsat
    };
    if rule.needs_lemma() && tuples.iter().all(follows) {
        return Certificate::of_formats(rule, Method::Lemmas, &tuples).ok_or(Failure::Unknown);
    }
    let (mut proved, mut too_hard) = (Vec::new(), Vec::<Vec<u32>>::new());
    for widths in tuples {
        if !patient && too_hard.iter().any(|hard| hard.iter().zip(&widths).all(|(hard, width)| hard <= width)) {
            continue;
        }
        let unknowns: Vec<_> = rule.variables.iter().map(|it| (it.name.clone(), widths[it.width])).collect();
        let (query, is_first) = (rule.query_at(Method::Formats, &widths), proved.is_empty() && too_hard.is_empty());
        match fresh(|| solve_script(&query, &unknowns, if patient || is_first { LONG } else { PER_TUPLE })) {
            Answer::Unsat => proved.push(widths),
            Answer::Unknown => too_hard.push(widths),
            Answer::Sat(values) => return Err(Failure::Refuted(Instance { widths, values }.describe(rule))),
        }
    }
    Certificate::of_formats(rule, Method::Formats, &proved).ok_or(Failure::Unknown)
}
