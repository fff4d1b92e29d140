//! Whether a rule that holds for values also holds under LLVM's poison.
//!
//! The optimizer does not need that, since it proves each change anew. Someone who takes the rule to LLVM does.

use fastrand::Rng;

use super::{Expr, Instance, Pattern, Rule};
use crate::term::Op;

/// A `select` hides poison for half of its conditions, so a few hundred instances show it.
const SAMPLES: usize = 1000;
/// Small widths meet the conditions most often. The second is for rules about bytes and floats.
const WIDTHS: [u32; 2] = [4, 16];

impl Rule {
    /// Whether `term` is poison if the variable `poison` is.
    fn is_poison(&self, term: &Pattern, instance: &Instance, poison: usize) -> bool {
        let below = |arg: &Pattern| self.is_poison(arg, instance, poison);
        match (&term.expr, &term.args[..]) {
            (&Expr::Variable(index), _) => index == poison,
            (Expr::Op { op: Op::Freeze, .. }, _) => false,
            (Expr::Op { op: Op::Select, .. }, [condition, yes, no]) => {
                below(condition) || below(if instance.value(self, condition).is_true() { yes } else { no })
            }
            (_, args) => args.iter().any(below),
        }
    }

    /// In words, an instance in which one poison input makes the right side poison and not the left. `None` if sampling
    /// finds none.
    pub fn poison_counterexample(&self) -> Option<String> {
        let inputs = || (0..self.variables.len()).filter(|&index| !self.variables[index].constant);
        let can_hide = self.left.has(&|term| matches!(term.op(), Some(Op::Select | Op::Freeze)));
        let tuples =
            WIDTHS.into_iter().filter(|_| can_hide).map(|cap| self.width_tuples(cap)).find(|it| !it.is_empty())?;
        let mut rng = Rng::with_seed(0);
        let instances =
            tuples.iter().rev().cycle().take(SAMPLES).map(|widths| Instance::random(self, widths, &mut rng));
        instances.filter(|instance| instance.satisfies(self)).find_map(|instance| {
            let is_exposed =
                |&at: &usize| self.is_poison(&self.right, &instance, at) && !self.is_poison(&self.left, &instance, at);
            let poison = inputs().find(is_exposed)?;
            let named = self.variables.iter().zip(&instance.values).enumerate().map(|(at, (variable, value))| {
                let shown = if at == poison { "poison".into() } else { value.to_string() };
                format!("{} = i{} {shown}", variable.name, value.width)
            });
            Some(format!("with {} only the right side is poison", Vec::from_iter(named).join(", ")))
        })
    }
}
