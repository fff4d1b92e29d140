//! Finds numbers for the widths, constants and inputs of a rule, for tests of the rule and of its patch.

use fastrand::Rng;

use crate::rules::{Expr, Instance, Rule};
use crate::sample::random_int;
use crate::term::{Int, Op, mask};

/// Small widths meet the corner cases, and large ones the rules that hold only by a small width's accident.
const WIDTHS: [u32; 16] = [1, 2, 3, 4, 4, 5, 6, 7, 8, 8, 13, 16, 16, 32, 64, 128];
/// Enough draws to meet a few combinations even where the rule fixes the ratio of its widths.
const WIDTH_DRAWS: usize = 1500;

/// Combinations of widths that the rule admits, beginning with `own`.
pub fn width_samples(rule: &Rule, own: &[u32]) -> Vec<Vec<u32>> {
    let mut rng = Rng::with_seed(0);
    let mut draw =
        || rule.widths.iter().map(|fixed| fixed.unwrap_or_else(|| WIDTHS[rng.usize(..WIDTHS.len())])).collect();
    let drawn = (0..WIDTH_DRAWS).map(|_| draw()).filter(|widths: &Vec<u32>| rule.admits(widths));
    [own.to_vec()].into_iter().chain(drawn).collect()
}

/// A source of instances that are likely to meet a rule's conditions. It gives the same ones in every run.
pub struct Draw<'a> {
    rule: &'a Rule,
    /// An instance that does meet them.
    witness: &'a Instance,
    rng: Rng,
}

impl<'a> Draw<'a> {
    pub fn new(rule: &'a Rule, witness: &'a Instance) -> Draw<'a> {
        Draw { rule, witness, rng: Rng::with_seed(0) }
    }

    /// Any values, corner cases among them.
    pub fn any(&mut self, widths: &[u32]) -> Instance {
        self.instance(widths, random_int)
    }

    /// With the constants that a person would put into a test: small numbers, masks and single bits.
    pub fn readable(&mut self, widths: &[u32]) -> Instance {
        self.instance(widths, |rng, width| {
            let bits = rng.u32(1..=width);
            match rng.u8(..8) {
                0..2 => Int::small(rng.i64(2..8), width),
                2 => Int::small(rng.i64(-20..50), width),
                3 => Int::small(bits.into(), width),
                4 => Int::new(mask(bits), width),
                5 => Int::new(!mask(bits - 1), width),
                6 => Int::new(mask(bits) ^ mask(bits - 1), width),
                _ => Int::small(rng.i64(2..300), width),
            }
        })
    }

    /// Each constant is the witness's or a new one. One that a condition defines then gets that value.
    fn instance(&mut self, widths: &[u32], constant: impl Fn(&mut Rng, u32) -> Int) -> Instance {
        let (rule, rng) = (self.rule, &mut self.rng);
        let values = rule.variables.iter().zip(&self.witness.values).map(|(variable, known)| {
            let width = widths[variable.width];
            match rng.u8(..5) {
                0..2 => Int::new(known.extended(), width),
                _ if variable.constant => constant(rng, width),
                _ => random_int(rng, width),
            }
        });
        let mut instance = Instance { widths: widths.into(), values: values.collect() };
        define_constants(rule, &mut instance);
        instance
    }
}

/// Gives each variable that a condition defines the value of its definition.
pub fn define_constants(rule: &Rule, instance: &mut Instance) {
    for definition in rule.conditions.iter().filter(|condition| condition.op() == Some(Op::Eq)) {
        if let Expr::Variable(index) = definition.args[0].expr {
            instance.values[index] = instance.value(rule, &definition.args[1]);
        }
    }
}
