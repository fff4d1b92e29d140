//! Reads the forms `define`, `idiom`, `instruction` and `move`.

use std::ops::Range;

use super::super::expand::{Mistake, mistake};
use super::super::{MAX_TERMS, Source};
use super::{
    Condition, Definition, Head, Idiom, Idioms, Instruction, LaneType, Move, MoveCost, Needs, Reading, Term, is_capital,
};
use crate::term::Op;
use crate::text::sexp::{self, Sexp};

const ARCHITECTURES: [&str; 2] = ["x86-64", "aarch64"];
/// Each variable multiplies the ways to match a commutative pattern.
const MAX_VARIABLES: usize = 8;

const DEFINE: &str = "expected `(define (NAME ?x…) TERM)`";
const IDIOM: &str = "expected `(idiom NAME LEFT => RIGHT)` or `(idiom NAME LEFT => RIGHT if CONDITION…)`";
const INSTRUCTION: &str = "expected `(instruction MNEMONIC (TARGET FEATURE…) COST (TYPE… -> TYPE) TERM)`";
const MOVE: &str = "expected `(move KIND (TARGET FEATURE…) COST)`";

fn is_word(sexp: &Sexp, word: &str) -> bool {
    sexp::atom(sexp) == Some(word)
}

fn words(items: &[Sexp]) -> Option<Vec<String>> {
    items.iter().map(|item| sexp::atom(item).map(String::from)).collect()
}

impl Idioms {
    /// Whether the form is one of the four. A rule on bit-vectors may have any name, and has its `=>` after one term.
    pub fn reads(form: &Sexp) -> bool {
        matches!(sexp::call(form), Some(("define" | "idiom" | "instruction" | "move", rest))
            if !rest.get(1).is_some_and(|second| is_word(second, "=>")))
    }

    /// Only a shipped table may name an intrinsic, since no proof can check what one does.
    pub(in crate::rules) fn read(
        &mut self,
        form: &Sexp,
        source: &Source,
        span: Range<usize>,
        is_shipped: bool,
    ) -> Result<(), Mistake> {
        match sexp::call(form) {
            Some(("define", [pattern, body])) => self.define(pattern, body)?,
            Some(("define", _)) => return Err(mistake(form, DEFINE.into())),
            Some(("instruction", parts)) => {
                let instruction = self.instruction(form, parts)?;
                if instruction.intrinsic.is_some() && !is_shipped {
                    let message = "only the shipped tables may name an intrinsic, since no proof checks what it does";
                    return Err(Mistake { word: "intrinsic".into(), message: message.into() });
                }
                self.instructions.push(instruction);
            }
            Some(("move", [kind, needs, cost, names @ ..])) if is_shipped || names.is_empty() => {
                let known = Move::NAMES.iter().find(|(name, _)| is_word(kind, name));
                let &(_, what) = known.ok_or_else(|| mistake(kind, "there is no such kind of move".into()))?;
                let intrinsic = words(names).ok_or_else(|| mistake(form, MOVE.into()))?;
                self.moves.push(MoveCost { what, intrinsic, needs: read_needs(needs)?, cost: read_cost(cost)? });
            }
            Some(("move", _)) => return Err(mistake(form, MOVE.into())),
            _ => self.idioms.push(self.idiom(form, source, span)?),
        }
        if !is_shipped {
            self.added += &sexp::show(form);
        }
        Ok(())
    }

    fn define(&mut self, pattern: &Sexp, body: &Sexp) -> Result<(), Mistake> {
        let usage = || mistake(pattern, DEFINE.into());
        let (name, parameters) = sexp::call(pattern).ok_or_else(usage)?;
        let mut variables = words(parameters).ok_or_else(usage)?;
        if !(1..=3).contains(&variables.len()) || !variables.iter().all(|variable| variable.starts_with('?')) {
            return Err(mistake(pattern, "an operation has from one to three operands, each a variable".into()));
        }
        if (1..variables.len()).any(|at| variables[..at].contains(&variables[at])) {
            return Err(mistake(pattern, "each operand needs a name of its own".into()));
        }
        if ["signed", "unsigned", "sum"].contains(&name) || Head::SPELLINGS.iter().any(|known| known.0 == name) {
            return Err(mistake(pattern, format!("`{name}` is built in")));
        }
        let body = self.term(body, &mut variables, false)?;
        self.definitions.push(Definition { name: name.into(), arity: variables.len(), body });
        Ok(())
    }

    fn idiom(&self, form: &Sexp, source: &Source, span: Range<usize>) -> Result<Idiom, Mistake> {
        let usage = || mistake(form, IDIOM.into());
        let Some((_, [name, parts @ ..])) = sexp::call(form) else { return Err(usage()) };
        let (left, right, conditions) = match parts {
            [left, arrow, right] if is_word(arrow, "=>") => (left, right, &[][..]),
            [left, arrow, right, word, rest @ ..] if is_word(arrow, "=>") && is_word(word, "if") => (left, right, rest),
            _ => return Err(usage()),
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let name = sexp::atom(name).filter(|name| name.chars().all(is_plain) && !name.starts_with('.'));
        let name = name.ok_or_else(|| mistake(form, "a name has only letters, digits, `-`, `_` and `.`".into()))?;
        let mut variables = Vec::new();
        let pattern = self.term(left, &mut variables, true)?;
        if pattern.head().is_none() {
            return Err(mistake(left, "the left side must start with an operator".into()));
        }
        let mut idiom = Idiom {
            name: name.into(),
            text: parts.iter().map(sexp::show).collect::<Vec<_>>().join(" "),
            left: pattern,
            right: self.term(right, &mut variables, false)?,
            conditions: Vec::new(),
            variables: Vec::new(),
            source: source.clone(),
            span: Some(source.find(&span, name)).filter(|found| !found.is_empty()).unwrap_or(span),
        };
        for condition in conditions {
            self.condition(condition, &mut variables, &mut idiom.conditions)?;
        }
        Ok(Idiom { variables, ..idiom })
    }

    fn condition(&self, form: &Sexp, variables: &mut Vec<String>, all: &mut Vec<Condition>) -> Result<(), Mistake> {
        let mut term = |sexp| self.term(sexp, variables, false);
        let of_type = |sexp: &Sexp| match sexp::atom(sexp).and_then(LaneType::parse) {
            Some(LaneType { reading: Reading::Unsigned, width }) => Ok((width, false)),
            Some(LaneType { reading: Reading::Signed, width }) => Ok((width, true)),
            _ => Err(mistake(sexp, "expected a type such as `u8` or `s16`".into())),
        };
        match sexp::call(form) {
            Some((word @ ("fits" | "exceeds"), [value, ty])) => {
                let (value, (bits, signed)) = (term(value)?, of_type(ty)?);
                all.push(if word == "fits" { Condition::Fits } else { Condition::Exceeds }(value, bits, signed));
            }
            Some(("invariant", [value])) => all.push(Condition::Invariant(term(value)?)),
            Some(("<=", chain @ [_, _, ..])) => {
                for pair in chain.windows(2) {
                    all.push(Condition::AtMost(term(&pair[0])?, term(&pair[1])?));
                }
            }
            Some(("=", [a, b])) => {
                let (a, b) = (term(a)?, term(b)?);
                all.extend([Condition::AtMost(a.clone(), b.clone()), Condition::AtMost(b, a)]);
            }
            _ => return Err(mistake(form, "a condition is `fits`, `exceeds`, `invariant`, `<=` or `=`".into())),
        }
        Ok(())
    }

    /// Only with `binds` may it name a variable that is not in `variables` yet.
    fn term(&self, form: &Sexp, variables: &mut Vec<String>, binds: bool) -> Result<Term, Mistake> {
        if let Some(word) = sexp::atom(form) {
            return leaf(word, variables, binds).map_err(|message| mistake(form, message));
        }
        let (name, args) = sexp::call(form).ok_or_else(|| mistake(form, "expected `(OPERATOR OPERAND…)`".into()))?;
        let defined = self.definitions.iter().rposition(|definition| definition.name == name);
        let (head, arity, args) = match (name, args) {
            ("signed" | "unsigned", [bits, rest @ ..]) => {
                let bits = sexp::atom(bits).and_then(|bits| bits.parse().ok()).filter(|bits| (1..=64).contains(bits));
                let bits = bits.ok_or_else(|| mistake(form, format!("`{name}` needs a width from 1 to 64 first")))?;
                (Head::Wrap { bits, signed: name == "signed" }, 1, rest)
            }
            ("+", [_, _, ..]) => (Head::Add, args.len(), args),
            _ if let Some(index) = defined => (Head::Named(index), self.definitions[index].arity, args),
            _ => match Head::SPELLINGS.iter().find(|known| known.0 == name) {
                Some(&(_, head, arity)) => (head, arity, args),
                None => return Err(mistake(form, format!("there is no operator `{name}` on unbounded integers"))),
            },
        };
        if args.len() != arity {
            return Err(mistake(form, format!("`{name}` takes {arity} operands, not {}", args.len())));
        }
        let term =
            Term::Apply(head, args.iter().map(|arg| self.term(arg, variables, binds)).collect::<Result<_, _>>()?);
        if term.size(&self.definitions) > MAX_TERMS {
            return Err(mistake(form, format!("spelled out, this has more than {MAX_TERMS} terms")));
        }
        Ok(term)
    }

    fn instruction(&self, form: &Sexp, parts: &[Sexp]) -> Result<Instruction, Mistake> {
        let usage = || mistake(form, INSTRUCTION.into());
        let [mnemonic, needs, cost, Sexp::List(types), computed, options @ ..] = parts else { return Err(usage()) };
        let [operands @ .., arrow, result] = &types[..] else { return Err(usage()) };
        let lane_type = |ty: &Sexp| {
            let known = sexp::atom(ty).and_then(LaneType::parse).filter(|ty| [8, 16, 32, 64].contains(&ty.width));
            known.ok_or_else(|| mistake(ty, "expected `i`, `u`, `s` or `n`, and a width of 8, 16, 32 or 64".into()))
        };
        let (outer, group, lane) = self.grouping(computed)?;
        let mut variables = Vec::new();
        let lane = self.term(lane, &mut variables, true)?;
        let is_flat = match &lane {
            Term::Apply(_, args) => args.iter().cloned().eq((0..args.len()).map(Term::Variable)),
            leaf => *leaf == Term::Variable(0) && group > 1,
        };
        if !is_word(arrow, "->") || !is_flat || variables.len() != operands.len() {
            return Err(mistake(computed, "expected one operator on variables, and a type for each of those".into()));
        }
        let mut instruction = Instruction {
            mnemonic: sexp::atom(mnemonic).ok_or_else(usage)?.into(),
            needs: read_needs(needs)?,
            cost: read_cost(cost)?,
            operands: Vec::new(),
            result: lane_type(result)?,
            inner: lane.head(),
            group,
            outer,
            op: None,
            intrinsic: None,
        };
        for (ty, variable) in operands.iter().zip(&variables) {
            let (lane, result) = (lane_type(ty)?, instruction.result.width);
            if lane.width * group != result && (group > 1 || (lane.width != 2 * result && 2 * lane.width != result)) {
                return Err(mistake(
                    ty,
                    "an operand fills as many registers as the result, or half or twice that".into(),
                ));
            }
            instruction.operands.push((lane, is_capital(variable)));
        }
        for option in options {
            match sexp::call(option) {
                Some(("ir", [op])) if let Some(op) = sexp::atom(op).and_then(Op::named) => {
                    let widths: Vec<u32> = instruction.operands.iter().map(|operand| operand.0.width).collect();
                    if group > 1 || op.arity() != widths.len() || !op.accepts(instruction.result.width, &widths) {
                        return Err(mistake(option, "`ir` names an operator that takes and gives these types".into()));
                    }
                    instruction.op = Some(op);
                }
                Some(("intrinsic", names)) if let Some(names) = words(names) => instruction.intrinsic = Some(names),
                _ => return Err(mistake(option, "expected `(ir OPERATOR)` or `(intrinsic NAME…)`".into())),
            }
        }
        Ok(instruction)
    }

    /// Takes `(OUTER (sum GROUP LANE))` or `(sum GROUP LANE)` apart. Any other term is a lane in a group of one.
    fn grouping<'a>(&self, form: &'a Sexp) -> Result<(Option<Head>, u32, &'a Sexp), Mistake> {
        match sexp::call(form) {
            Some(("sum", [group, lane])) => match sexp::atom(group).and_then(|group| group.parse().ok()) {
                Some(count @ (2 | 4 | 8)) => Ok((None, count, lane)),
                _ => Err(mistake(group, "an instruction adds 2, 4 or 8 neighbouring lanes".into())),
            },
            Some((name, [inner])) if matches!(sexp::call(inner), Some(("sum", _))) => {
                let index = self.definitions.iter().rposition(|known| known.name == name && known.arity == 1);
                let index = index.ok_or_else(|| mistake(form, "expected a defined operation of one operand".into()))?;
                let (_, group, lane) = self.grouping(inner)?;
                Ok((Some(Head::Named(index)), group, lane))
            }
            _ => Ok((None, 1, form)),
        }
    }
}

fn leaf(word: &str, variables: &mut Vec<String>, binds: bool) -> Result<Term, String> {
    if !word.starts_with('?') {
        let number = word.parse::<i64>().map_err(|_| format!("`{word}` is neither a variable nor a decimal number"))?;
        return Ok(Term::Number(number.into()));
    }
    if let Some(index) = variables.iter().position(|known| known == word) {
        return Ok(Term::Variable(index));
    }
    if !binds {
        return Err(format!("`{word}` is not on the left side"));
    }
    if variables.len() == MAX_VARIABLES {
        return Err(format!("an idiom has at most {MAX_VARIABLES} variables"));
    }
    variables.push(word.into());
    Ok(Term::Variable(variables.len() - 1))
}

fn read_needs(form: &Sexp) -> Result<Needs, Mistake> {
    match sexp::call(form) {
        Some((name, features))
            if ARCHITECTURES.contains(&name)
                && let Some(features) = words(features) =>
        {
            Ok(Needs { architecture: name.into(), features })
        }
        _ => Err(mistake(form, "expected `(x86-64 FEATURE…)` or `(aarch64 FEATURE…)`".into())),
    }
}

fn read_cost(form: &Sexp) -> Result<f32, Mistake> {
    let cost = sexp::atom(form).and_then(|word| word.parse().ok()).filter(|cost| (0.0..=1000.0).contains(cost));
    cost.ok_or_else(|| mistake(form, "a cost is a number from 0 to 1000".into()))
}
