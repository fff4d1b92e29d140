//! A fold in the notation of LLVM's commit messages and comments: `zext (and (trunc X), Y) --> and X, (zext Y)`.

use super::{Fold, flags_of};
use crate::rules::{BIT, Bound, Expr, Pattern, Shorthand};
use crate::term::{Flags, Op};

/// A name should say what it tests and still be short.
pub(super) const MAX_WORDS: usize = 4;

/// The names of a fold's parts, which its title, its proof, its tests and its C++ share.
pub struct Notation<'a> {
    pub fold: &'a Fold,
}

/// How LLVM writes a comparison: its predicate, and its operands with a constant last.
pub struct Comparison<'a> {
    pub predicate: &'static str,
    pub operands: [&'a Pattern; 2],
}

impl Notation<'_> {
    /// `X`, `Y` and so on, and `C` or `C1`, `C2` for constants.
    pub fn variable(&self, index: usize) -> String {
        let variables = &self.fold.rule.variables;
        let constants = |end: usize| variables[..end].iter().filter(|variable| variable.constant).count();
        match variables[index].constant {
            true if constants(variables.len()) == 1 => "C".into(),
            true => format!("C{}", constants(index) + 1),
            false => "XYZWVUABDE".chars().nth(index - constants(index)).map_or(format!("X{index}"), String::from),
        }
    }

    /// What sets a width apart from the others, as in `NarrowBW` and `NarrowTy`.
    pub fn width_prefix(&self, width: usize) -> String {
        let numbers = &self.fold.witness.widths;
        let (rank, count) = (numbers[1..].iter().filter(|&&other| other < numbers[width]).count(), numbers.len() - 1);
        if width == BIT {
            "Bool".into()
        } else if count == 1 {
            String::new()
        } else if rank == 0 {
            "Narrow".into()
        } else if rank + 1 == count {
            "Wide".into()
        } else if count == 3 {
            "Mid".into()
        } else {
            format!("Mid{rank}")
        }
    }

    pub fn width(&self, width: usize) -> String {
        self.fold.rule.widths[width].map_or_else(|| self.width_prefix(width) + "BW", |fixed| fixed.to_string())
    }

    /// With `swapped`, the operands change places unless one is a constant.
    pub fn comparison<'p>(&self, term: &'p Pattern, swapped: bool) -> Option<Comparison<'p>> {
        let (op, rule) = (term.op().filter(|op| op.is_comparison())?, &self.fold.rule);
        let [a, b] = [&term.args[0], &term.args[1]];
        Some(match !rule.is_constant(b) && (swapped || rule.is_constant(a)) {
            true => Comparison { predicate: op.swapped_name().unwrap_or(op.name()), operands: [b, a] },
            false => Comparison { predicate: op.name(), operands: [a, b] },
        })
    }

    /// A constant as a formula. `nested` asks for parentheses around an infix operator.
    fn formula(&self, term: &Pattern, nested: bool) -> String {
        let group = |text: String| if nested { format!("({text})") } else { text };
        let arg = |at: usize| self.formula(&term.args[at], true);
        match (term.shorthand(), &term.expr) {
            _ if self.fold.rule.is_instruction(term) && self.fold.rule.left.count(term) > 0 => {
                group(self.code(term, &[]))
            }
            (Some((Shorthand::Not, args)), _) if args[0].expr == Expr::SignedMin => "SMax".into(),
            (Some((Shorthand::Not, args)), _) => format!("~{}", self.formula(args[0], true)),
            (Some((Shorthand::Neg, args)), _) => format!("-{}", self.formula(args[0], true)),
            (Some((Shorthand::Mask, args)), _) => format!("lowbits({})", self.formula(args[0], false)),
            (_, &Expr::Variable(index)) => self.variable(index),
            (_, &Expr::Number(number)) if term.width == BIT => (number != 0).to_string(),
            (_, &Expr::Number(number)) => number.to_string(),
            (_, &Expr::Count(width)) => self.width(width),
            (_, &Expr::Op { op, .. }) => match infix(op) {
                Some(symbol) => group(format!("{} {symbol} {}", arg(0), arg(1))),
                None => format!(
                    "{}({})",
                    op.name(),
                    Vec::from_iter(term.args.iter().map(|it| self.formula(it, false))).join(", ")
                ),
            },
            _ => "SMin".into(),
        }
    }

    /// One side of the fold.
    pub fn code(&self, term: &Pattern, flags: &[(Pattern, Flags)]) -> String {
        let rule = &self.fold.rule;
        let Some(op) = term.op().filter(|_| rule.is_instruction(term)) else { return self.formula(term, false) };
        let operand = |arg: &Pattern| match rule.is_instruction(arg) {
            true => format!("({})", self.code(arg, flags)),
            false => self.formula(arg, true),
        };
        let own = flags_of(flags, term);
        let (head, operands) = match self.comparison(term, false) {
            Some(test) => (format!("icmp{own} {}", test.predicate), test.operands.to_vec()),
            None => {
                (format!("{}{}{own}", op.name(), if term.is_optional() { "?" } else { "" }), term.args.iter().collect())
            }
        };
        format!("{head} {}", operands.into_iter().map(operand).collect::<Vec<_>>().join(", "))
    }

    pub fn before(&self) -> String {
        self.code(&self.fold.rule.left, &self.fold.required_flags())
    }

    pub fn after(&self) -> String {
        self.code(&self.fold.rule.right, &self.fold.flags_after(&[]))
    }

    pub fn condition(&self, condition: &Pattern) -> String {
        let say = |term: &Pattern| self.formula(term, false);
        if let Some((shorthand, args)) = condition.shorthand() {
            let (first, last) = (say(args[0]), say(args[args.len() - 1]));
            return match (shorthand, args[0].op(), args[0].shorthand()) {
                (Shorthand::Not, Some(op), _) if op.is_overflow() => {
                    let (name, operands) = (op.name(), &args[0].args);
                    let symbol = if name.contains("add") {
                        '+'
                    } else if name.contains("sub") {
                        '-'
                    } else {
                        '*'
                    };
                    let kind = if name.starts_with('s') { "signed" } else { "unsigned" };
                    format!("{} {symbol} {} has no {kind} overflow", say(&operands[0]), say(&operands[1]))
                }
                (Shorthand::LowMask, _, Some((Shorthand::Not, inner))) => {
                    format!("{} is a mask of high bits", say(inner[0]))
                }
                (Shorthand::LowMask, ..) => format!("{first} is a mask of low bits"),
                (Shorthand::Negative, ..) => format!("{first} is negative"),
                (Shorthand::Nonnegative, ..) => format!("{first} is non-negative"),
                (Shorthand::PowerOfTwo, ..) => format!("{first} is a power of 2"),
                (Shorthand::Subset, ..) => format!("{last} has every bit of {first}"),
                (Shorthand::Disjoint, ..) => format!("{first} and {last} have no common bit"),
                _ => say(condition),
            };
        }
        match (&condition.expr, self.comparison(condition, false)) {
            (&Expr::Fits { signed, bits }, _) => {
                format!(
                    "{} fits in {} {}signed bits",
                    say(&condition.args[0]),
                    self.width(bits),
                    if signed { "" } else { "un" }
                )
            }
            (_, Some(Comparison { predicate, operands: [a, b] })) => {
                let symbol = match predicate.split_at(1) {
                    ("e", _) => "==".into(),
                    ("n", _) => "!=".into(),
                    (sign, order) => {
                        sign.to_string()
                            + &order.replace("lt", "<").replace("le", "<=").replace("gt", ">").replace("ge", ">=")
                    }
                };
                format!("{} {symbol} {}", self.formula(a, true), self.formula(b, true))
            }
            _ => say(condition),
        }
    }

    /// A bound in a form that is also C++.
    pub fn bound(&self, bound: &Bound, width: &mut dyn FnMut(usize) -> String) -> String {
        match bound {
            Bound::Float(float) => format!("is_contained({{16u, 32u, 64u}}, {})", width(*float)),
            Bound::EvenBytes(even) => format!("{} % 16 == 0", width(*even)),
            Bound::AtMost { less, gap, more } => {
                let mut sum = |widths: &[usize]| {
                    widths
                        .iter()
                        .map(|&it| if it == BIT { "1".into() } else { width(it) })
                        .collect::<Vec<_>>()
                        .join(" + ")
                };
                format!("{} {} {}", sum(less), if *gap > 0 { "<" } else { "<=" }, sum(more))
            }
        }
    }

    /// Everything that must hold for the fold to be right, beyond the flags that its left side shows.
    pub fn preconditions(&self) -> Vec<String> {
        let (fold, rule) = (self.fold, &self.fold.rule);
        let mut all: Vec<String> = fold.stated_conditions().map(|condition| self.condition(condition)).collect();
        all.extend(rule.extra_bounds().into_iter().map(|bound| self.bound(bound, &mut |width| self.width(width))));
        let groups = rule.type_groups();
        let member = |group: &[&Pattern]| {
            if group.contains(&&rule.left) { "the result".into() } else { self.formula(group[0], true) }
        };
        for (at, group) in groups.iter().enumerate() {
            let is_test = group.iter().any(|term| term.op().is_some_and(Op::is_comparison));
            match (rule.widths[group[0].width], groups[..at].iter().find(|other| other[0].width == group[0].width)) {
                (Some(fixed), _) if !is_test => all.push(format!("{} is i{fixed}", member(group))),
                (None, Some(other)) => all.push(format!("{} has the type of {}", member(group), member(other))),
                _ => {}
            }
        }
        for index in rule.inputs().filter(|&index| fold.needs_noundef(index)) {
            let kinds = [(&fold.not_undef, "undef"), (&fold.not_poison, "poison")];
            let kinds: Vec<&str> =
                kinds.into_iter().filter(|kind| kind.0.contains(&index)).map(|kind| kind.1).collect();
            all.push(format!("{} is not {}", self.variable(index), kinds.join(" or ")));
        }
        all
    }

    /// What becomes of the flags, a sentence each.
    pub fn flags(&self) -> Vec<String> {
        let (fold, name) = (self.fold, |term: &Pattern| self.code(term, &[]));
        let mut all = Vec::new();
        for new in fold.new_flags.iter().filter(|new| !new.given.is_empty()) {
            let sources = Vec::from_iter(new.given.iter().map(|(term, flag)| format!("`{}` has{flag}", name(term))));
            all.push(format!("`{}` gets{} if {}.", name(&new.term), new.flag, sources.join(" and ")));
        }
        for term in fold.rule.exposed() {
            all.push(format!("`{}` must lose its flags and attributes, whose poison the `select` hid.", name(term)));
        }
        all
    }

    /// The whole fold on one line.
    pub fn rule(&self) -> String {
        let preconditions = self.preconditions();
        let joint = if preconditions.is_empty() { "" } else { " if " };
        format!("{} --> {}{joint}{}", self.before(), self.after(), preconditions.join(", and "))
    }

    /// A short name for each instruction of `terms`, such as `trunc2`.
    pub fn instruction_names<'p>(&self, terms: &[&'p Pattern]) -> Vec<(&'p Pattern, String)> {
        let named = terms.iter().enumerate().map(|(at, term)| {
            let count = |terms: &[&Pattern]| terms.iter().filter(|other| stem(other) == stem(term)).count();
            (*term, if count(terms) == 1 { stem(term) } else { format!("{}{}", stem(term), count(&terms[..=at])) })
        });
        named.collect()
    }

    /// The operators of the left side from the root down, for the names of tests and functions.
    pub fn words(&self) -> Vec<String> {
        let (mut words, mut pending) = (Vec::new(), vec![&self.fold.rule.left]);
        while let Some(term) = pending.pop() {
            let word = self.comparison(term, false).map_or(stem(term), |test| test.predicate.into());
            if !words.contains(&word) {
                words.push(word);
            }
            pending.extend(term.args.iter().rev().filter(|arg| self.fold.rule.is_instruction(arg)));
        }
        words.truncate(MAX_WORDS);
        words
    }
}

fn stem(term: &Pattern) -> String {
    match term.op() {
        Some(op) if op.is_comparison() => "cmp".into(),
        Some(Op::Xor) if term.args[1].number() == Some(-1) => "not".into(),
        op => op.map_or("", Op::name).replace('.', ""),
    }
}

fn infix(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::Add => "+",
        Op::Sub => "-",
        Op::Mul => "*",
        Op::And => "&",
        Op::Or => "|",
        Op::Xor => "^",
        Op::Shl => "<<",
        Op::LShr => "u>>",
        Op::AShr => "s>>",
        _ => return None,
    })
}
