//! The left side of a fold as an expression of LLVM's `PatternMatch.h`.

use std::collections::VecDeque;

use crate::discover::fold::{Fold, Notation, flags_of};
use crate::rules::{BIT, Expr, Pattern};
use crate::term::{Flags, Op};

/// A pattern of up to so many instructions reads well as one expression.
const MAX_NESTED: usize = 4;

/// An operator as LLVM's C++ names have it, as in `m_LShr` and `CreateLShr`. `None` for an intrinsic.
pub fn instruction_name(op: Op) -> Option<&'static str> {
    const NAMES: [&str; 29] = [
        "ZExt", "SExt", "Trunc", "Add", "Sub", "Mul", "UDiv", "SDiv", "URem", "SRem", "Shl", "LShr", "AShr", "And",
        "Or", "Xor", "Select", "SIToFP", "UIToFP", "FPToSI", "FPToUI", "FPExt", "FPTrunc", "BitCast", "FNeg", "FAdd",
        "FSub", "FMul", "FDiv",
    ];
    NAMES.into_iter().find(|name| name.eq_ignore_ascii_case(op.name()))
}

pub fn intrinsic_name(op: Op) -> String {
    format!("Intrinsic::{}", op.name().replace('.', "_"))
}

pub fn predicate_name(predicate: &str) -> String {
    format!("ICmpInst::ICMP_{}", predicate.to_uppercase())
}

/// The matcher that asks for these flags itself, if there is one.
pub fn flag_matcher(term: &Pattern, flags: Flags, is_commuted: bool) -> Option<String> {
    let (op, either) = (term.op()?, if is_commuted { "c_" } else { "" });
    let prefix = match flags {
        Flags::NUW | Flags::NSW if op == Op::Add || !is_commuted => flags.to_string().trim().to_uppercase(),
        Flags::NNEG => "NNeg".into(),
        Flags::DISJOINT => "Disjoint".into(),
        _ => return None,
    };
    Some(format!("m_{either}{prefix}{}", instruction_name(op)?))
}

/// `and` or `or`, if the term is a `select` that stands for it.
pub fn logical_operator(term: &Pattern) -> Option<Op> {
    match &term.args[..] {
        [_, yes, _] if term.width == BIT && term.op() == Some(Op::Select) && yes.number() == Some(-1) => Some(Op::Or),
        [_, _, no] if term.width == BIT && term.op() == Some(Op::Select) && no.number() == Some(0) => Some(Op::And),
        _ => None,
    }
}

/// The instruction into which InstCombine may have turned `term`, if the matcher takes that one too: `or disjoint` for
/// `add`, and `zext nneg` for `sext`. It does so where the fold neither keeps the instruction nor reads its flags.
pub fn canonical_twin(fold: &Fold, term: &Pattern) -> Option<(Op, Flags)> {
    let twin = match term.op()? {
        Op::Add if !is_commuted(fold, term) => (Op::Or, Flags::DISJOINT),
        Op::SExt => (Op::ZExt, Flags::NNEG),
        _ => return None,
    };
    let (rule, required) = (&fold.rule, fold.required_flags());
    let mut flags = required.iter().chain(fold.new_flags.iter().flat_map(|new| &new.given));
    let is_kept = rule.conditions.iter().chain([&rule.right]).any(|it| it.count(term) > 0);
    (*term != rule.left && !term.is_optional() && !is_kept && flags.all(|(owner, _)| owner != term)).then_some(twin)
}

/// Whether the matcher must try both orders of the operands.
pub fn is_commuted(fold: &Fold, term: &Pattern) -> bool {
    let rule = &fold.rule;
    // Two inputs that nothing else in the pattern or its conditions tells apart match either way.
    let is_free = |arg: &Pattern| {
        arg.op().is_none()
            && rule.left.count(arg) == rule.left.count(term)
            && rule.conditions.iter().all(|it| it.count(arg) == 0)
            && rule.inputs().all(|index| !fold.needs_noundef(index))
    };
    let is_symmetric = term.op().is_some_and(Op::is_commutative) && term.args.iter().all(is_free);
    term.op().is_some_and(|op| op.is_commutative() || op.is_comparison())
        && term.args.iter().all(|arg| !rule.is_constant(arg))
        && !is_symmetric
}

pub struct Matcher<'a> {
    fold: &'a Fold,
    /// The C++ name of each input and instruction that the code needs.
    captures: &'a [(Pattern, String)],
    single_use: &'a [&'a Pattern],
    /// Whether the root may have any predicate, which `Pred` then holds.
    binds_predicate: bool,
    /// The terms that have been bound, and how many of them an earlier call of `match` bound.
    seen: Vec<&'a Pattern>,
    settled: usize,
    /// The instructions that get a call of their own.
    postponed: VecDeque<&'a Pattern>,
}

/// The instructions of the left side that are matched by a call of their own, which keeps each call readable. There
/// are none where operands commute, since the choice of an order could then depend on a later call.
pub fn matched_apart(fold: &Fold) -> Vec<&Pattern> {
    let (rule, all) = (&fold.rule, fold.rule.instructions(&fold.rule.left));
    let is_apart = |term: &&Pattern| {
        let is_large = rule.left.args.contains(term) && rule.instructions(term).len() > 1;
        **term != rule.left && (is_large || (rule.exposed().contains(term) && !term.is_optional()))
    };
    let is_split = all.len() > MAX_NESTED && !all.iter().any(|term| is_commuted(fold, term));
    all.iter().copied().filter(|term| is_split && is_apart(term)).collect()
}

impl<'a> Matcher<'a> {
    pub fn new(
        fold: &'a Fold,
        captures: &'a [(Pattern, String)],
        single_use: &'a [&'a Pattern],
        binds_predicate: bool,
    ) -> Matcher<'a> {
        Matcher {
            fold,
            captures,
            single_use,
            binds_predicate,
            seen: Vec::new(),
            settled: 0,
            postponed: VecDeque::new(),
        }
    }

    /// The calls of `match` that must all succeed. `None` if `PatternMatch.h` has no matcher for some part.
    pub fn calls(mut self) -> Option<Vec<String>> {
        let mut calls = vec![format!("match(&I, {})", self.guarded(&self.fold.rule.left)?)];
        while let Some(term) = self.postponed.pop_front() {
            self.settled = self.seen.len();
            calls.push(format!("match({}, {})", self.name(term)?, self.guarded(term)?));
        }
        Some(calls)
    }

    fn name(&self, term: &Pattern) -> Option<String> {
        self.captures.iter().find(|known| known.0 == *term).map(|known| known.1.clone())
    }

    fn constant(&self, term: &Pattern) -> Option<String> {
        let rule = &self.fold.rule;
        // A poison lane does no harm unless it is part of code that the fold moves out of a select's arm.
        let is_strict = rule.exposed().iter().any(|exposed| exposed.count(term) > 0);
        let lenient = if is_strict { "" } else { "AllowPoison" };
        Some(match (&term.expr, is_strict) {
            (&Expr::Variable(index), _) => {
                format!("m_APInt{lenient}({})", Notation { fold: self.fold }.variable(index))
            }
            (Expr::Number(0), false) => "m_ZeroInt()".into(),
            (Expr::Number(1), false) => "m_One()".into(),
            (Expr::Number(-1), false) => "m_AllOnes()".into(),
            (Expr::Number(-1), true) => "m_AllOnesForbidPoison()".into(),
            (Expr::Number(number @ 0..), _) => format!("m_SpecificInt{lenient}({number})"),
            (Expr::Number(number), _) => {
                format!("m_SpecificInt{lenient}(APInt({}, {number}, true))", rule.widths[term.width]?)
            }
            _ => return None,
        })
    }

    fn expression(&mut self, term: &'a Pattern) -> Option<String> {
        let name = self.name(term);
        if self.fold.rule.is_constant(term) {
            return self.constant(term);
        } else if let Some(at) = self.seen.iter().position(|known| *known == term) {
            return Some(format!("m_{}({})", if at < self.settled { "Specific" } else { "Deferred" }, name?));
        }
        self.seen.push(term);
        let is_apart = matched_apart(self.fold).contains(&term);
        if is_apart {
            self.postponed.push_back(term);
        }
        if is_apart || term.op().is_none() {
            return Some(format!("m_Value({})", name.unwrap_or_default()));
        }
        let text = self.guarded(term)?;
        Some(name.map_or(text.clone(), |name| format!("m_Value({name}, {text})")))
    }

    fn guarded(&mut self, term: &'a Pattern) -> Option<String> {
        let text = self.instruction(term.op()?, term)?;
        Some(if self.single_use.contains(&term) { format!("m_OneUse({text})") } else { text })
    }

    fn instruction(&mut self, op: Op, term: &'a Pattern) -> Option<String> {
        let (fold, args) = (self.fold, &term.args);
        let (is_root, is_commuted) = (*term == fold.rule.left, is_commuted(fold, term));
        let (flags, either) = (flags_of(&fold.required_flags(), term), if is_commuted { "c_" } else { "" });
        let is_strict = fold.rule.exposed().iter().any(|exposed| exposed.count(term) > 0);
        let is = |at: usize, number| args[at].number() == Some(number) && !is_strict;
        let (mut head, mut operands): (Vec<String>, Vec<&'a Pattern>) = (Vec::new(), args.iter().collect());
        let name = match (op, Notation { fold }.comparison(term, false), flag_matcher(term, flags, is_commuted)) {
            // This matcher takes `samesign ult` for `slt`, which is wrong once the flag has been dropped.
            (_, Some(_), _) if fold.rule.exposed().contains(&term) && !matches!(op, Op::Eq | Op::Ne) => return None,
            (_, Some(test), _) => {
                let is_bound = is_root && self.binds_predicate;
                head.push(if is_bound { "Pred".into() } else { predicate_name(test.predicate) });
                operands = test.operands.into();
                format!("m_{either}{}ICmp", if is_bound { "" } else { "Specific" })
            }
            (_, _, Some(name)) => name,
            (Op::Xor, ..) if is(1, -1) => return Some(format!("m_Not({})", self.expression(&args[0])?)),
            (Op::Sub, ..) if is(0, 0) => return Some(format!("m_Neg({})", self.expression(&args[1])?)),
            (Op::Select, ..) if is_root && let Some(logical) = logical_operator(term) => {
                operands.remove(if logical == Op::Or { 1 } else { 2 });
                format!("m_Logical{}", instruction_name(logical)?)
            }
            _ if op.is_overflow() => return None,
            _ if canonical_twin(fold, term).is_some() => format!("m_{}Like", instruction_name(op)?),
            _ => match instruction_name(op) {
                Some(name) => format!("m_{either}{name}{}", if term.is_optional() { "OrSelf" } else { "" }),
                None => format!("m_{either}Intrinsic<{}>", intrinsic_name(op)),
            },
        };
        // A matcher that has succeeded never tries its other order, so what can match in only one way goes first.
        if is_commuted && op.is_commutative() {
            let is_ambiguous = |part: &&Pattern| {
                part.op().is_some_and(Op::is_commutative)
                    && part.args.iter().all(|arg| arg.op().is_none() && !fold.rule.is_constant(arg))
            };
            operands.sort_by_key(|operand| operand.subterms().iter().any(is_ambiguous));
        }
        for operand in operands {
            head.push(self.expression(operand)?);
        }
        Some(format!("{name}({})", head.join(", ")))
    }
}
