//! Ways to spell a constant of the right side in terms of the left side's constants and widths.

use super::sketch::Sketch;
use crate::fragment::ValueId;
use crate::term::{Concrete, Int, Op, mask, meaning};

/// Small numbers have many accidental spellings; the shortest so many are compared.
const MAX_SPELLINGS: usize = 48;

type Symbol = (String, Int);

fn apply(op: Op, args: &[Int]) -> Int {
    meaning::value(&mut Concrete, op, args[0].width, args)
}

fn unary((text, value): &Symbol) -> [Symbol; 9] {
    let (value, number) = (*value, |number| Int::small(number, value.width));
    [
        (format!("(neg {text})"), apply(Op::Sub, &[number(0), value])),
        (format!("(not {text})"), apply(Op::Xor, &[value, number(-1)])),
        (format!("(add {text} 1)"), apply(Op::Add, &[value, number(1)])),
        (format!("(sub {text} 1)"), apply(Op::Sub, &[value, number(1)])),
        (format!("(mask {text})"), Int::new(mask(value.amount(value.width)), value.width)),
        (format!("(shl 1 {text})"), apply(Op::Shl, &[number(1), value])),
        (format!("(shl -1 {text})"), apply(Op::Shl, &[number(-1), value])),
        (format!("(lshr -1 {text})"), apply(Op::LShr, &[number(-1), value])),
        (format!("(cttz {text})"), apply(Op::Cttz, &[value])),
    ]
}

fn binary<'a>(left: &'a [Symbol], right: &'a [Symbol]) -> impl Iterator<Item = Symbol> + 'a {
    use Op::*;
    let pairs = left.iter().flat_map(|a| right.iter().map(move |b| (a, b))).filter(|(a, b)| a.0 != b.0);
    pairs.flat_map(|(a, b)| {
        let ops = [Add, Sub, And, Or, Xor, Shl, LShr, AShr, Mul]
            .into_iter()
            .filter(|op| !op.is_commutative() || a.0 < b.0 || left.len() != right.len());
        ops.map(|op| (format!("({} {} {})", op.name(), a.0, b.0), apply(op, &[a.1, b.1])))
    })
}

impl Sketch<'_> {
    /// The left side's constants and widths as numbers of `width` bits.
    pub fn symbols(&self, width: u32) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        for (name, value) in
            self.variables.iter().filter_map(|(id, name)| Some((name, self.values[id.index()].splat()?)))
        {
            let cast = |cast: &str, op| {
                (format!("({cast} {} {name})", self.width(width)), meaning::value(&mut Concrete, op, width, &[value]))
            };
            match value.width.cmp(&width) {
                std::cmp::Ordering::Equal => symbols.push((name.clone(), value)),
                std::cmp::Ordering::Greater => symbols.push(cast("trunc", Op::Trunc)),
                std::cmp::Ordering::Less => symbols.extend([cast("zext", Op::ZExt), cast("sext", Op::SExt)]),
            }
        }
        symbols.extend(self.widths.iter().map(|(number, name)| (name.clone(), Int::small((*number).into(), width))));
        symbols
    }

    /// Terms of one operator at most over [`Sketch::symbols`].
    pub fn simple_terms(&self, width: u32) -> Vec<Symbol> {
        let symbols = self.symbols(width);
        let named = [("int-min", crate::term::sign_bit(width)), ("int-max", mask(width - 1))]
            .map(|(name, word)| (name.into(), Int::new(word, width)));
        symbols
            .iter()
            .cloned()
            .chain(named)
            .chain(symbols.iter().flat_map(unary))
            .chain(binary(&symbols, &symbols))
            .collect()
    }

    /// Whether widths stand only where a number of bits makes sense, and not as bits to shift or to mask.
    pub fn makes_sense(&self, term: &str) -> bool {
        let misused = |name: &str| {
            let as_first =
                ["shl", "lshr", "ashr", "and", "or", "xor", "mul", "not", "cttz"].map(|op| format!("({op} {name}"));
            let as_second = ["and", "or", "xor", "mul"]
                .iter()
                .any(|op| term.starts_with(&format!("({op} ")) && term.ends_with(&format!(" {name})")));
            as_second || as_first.iter().any(|start| term.contains(start))
        };
        !self.widths.iter().any(|(_, name)| misused(name))
    }

    /// Terms with the value of the constant `id`, the plainest first.
    pub fn spellings(&self, id: ValueId) -> Vec<String> {
        let Some(wanted) = self.values[id.index()].splat() else { return Vec::new() };
        let (symbols, simple) = (self.symbols(wanted.width), self.simple_terms(wanted.width));
        let composed = &simple[symbols.len() + 2..];
        let terms = simple
            .iter()
            .cloned()
            .chain(composed.iter().flat_map(unary))
            .chain(binary(&symbols, composed))
            .chain(binary(composed, &symbols));
        let is_small = (-1..=1).any(|number| wanted == Int::small(number, wanted.width));
        // Nearly any formula gives a small number by accident.
        let terms = terms.take(if is_small { symbols.len() } else { usize::MAX });
        let mut found: Vec<String> = terms
            .filter(|term| term.1 == wanted && wanted.width > 1 && self.makes_sense(&term.0))
            .map(|term| term.0)
            .take(MAX_SPELLINGS)
            .collect();
        if let Some(literal) = self.literal(id) {
            found.insert(if is_small { 0 } else { found.len() }, literal);
        }
        found
    }
}
