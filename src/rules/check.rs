//! Reads one rule and checks its variables and widths.

use std::ops::Range;

use super::expand::{Mistake, mistake, shorthand};
use super::widths::{Widths, can_fit};
use super::{Bound, Expr, MAX_TERMS, Pattern, Rule, Source, Variable};
use crate::term::{Flags, Format, MAX_CONVERTED_WIDTH, MAX_WIDTH, Op, Signature};
use crate::text::sexp::{self, Sexp};

type Checked<T> = Result<T, Mistake>;

/// Each free width multiplies the combinations to prove.
const MAX_FREE_WIDTHS: usize = 5;

pub(super) fn check(form: &Sexp, source: &Source, span: Range<usize>) -> Checked<Rule> {
    let usage = || mistake(form, "expected `(name LEFT => RIGHT)` or `(name LEFT => RIGHT if CONDITION…)`".into());
    let (name, parts) = sexp::call(form).ok_or_else(usage)?;
    let (left, right, conditions) = match parts {
        [left, arrow, right] if sexp::atom(arrow) == Some("=>") => (left, right, &[][..]),
        [left, arrow, right, word, conditions @ ..]
            if [arrow, word].map(sexp::atom) == [Some("=>"), Some("if")] && !conditions.is_empty() =>
        {
            (left, right, conditions)
        }
        _ => return Err(usage()),
    };
    if !is_name(name) {
        return Err(mistake(form, "a rule's name is up to 100 ASCII letters, digits, `-`, `_` and `.`".into()));
    }
    let mut checker = Checker { on_left: true, ..Checker::default() };
    let left_term = checker.term(left)?;
    if !matches!(left_term.expr, Expr::Op { optional: false, .. }) || left_term.is_closed() {
        return Err(mistake(form, "the left side must be an operator with a variable below it".into()));
    }
    checker.on_left = false;
    let right_term = checker.term(right)?;
    if right_term.has(&|term| matches!(term.expr, Expr::Exact { .. })) {
        return Err(mistake(right, "`exact-signed` and `exact-unsigned` can only stand in a condition".into()));
    }
    checker.unify(right, left_term.width, right_term.width)?;
    let read = |sexp| Some(checker.condition(sexp).transpose()?.map(|condition| (condition, sexp::show(sexp))));
    let (conditions, condition_texts) = conditions.iter().filter_map(read).collect::<Checked<_>>()?;
    let rule = Rule {
        name: name.into(),
        text: parts.iter().map(sexp::show).collect::<Vec<_>>().join(" "),
        conditions,
        condition_texts,
        left: left_term,
        right: right_term,
        variables: checker.variables,
        widths: Vec::new(),
        bounds: checker.bounds,
        source: source.clone(),
        span,
    };
    number_widths(rule, &checker.widths).map_err(|message| mistake(form, message))
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.len() <= 100
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// The condition that says what `flag` promises of `(op ?x ?y)`, or of the cast `(op ?w ?x)`.
pub fn condition_for(op: Op, flag: &str) -> Option<String> {
    let text = match (op, flag) {
        (Op::Add | Op::Sub | Op::Mul, "nuw" | "nsw") => {
            return Some(format!("(not ({} ?x ?y))", op.overflow(flag == "nsw")?.name()));
        }
        (Op::Shl, "nuw") => "(eq (lshr (shl ?x ?y) ?y) ?x)",
        (Op::Shl, "nsw") => "(eq (ashr (shl ?x ?y) ?y) ?x)",
        (Op::Trunc, "nuw") => "(fits-unsigned ?x ?w)",
        (Op::Trunc, "nsw") => "(fits-signed ?x ?w)",
        (Op::LShr | Op::AShr, "exact") => "(disjoint ?x (mask ?y))",
        (Op::UDiv, "exact") => "(eq (urem ?x ?y) 0)",
        (Op::SDiv, "exact") => "(eq (srem ?x ?y) 0)",
        (Op::Or, "disjoint") => "(disjoint ?x ?y)",
        (_, "nnan") => "(number ?x)",
        (_, "ninf") => "(finite ?x)",
        (_, "nsz") => "(no-negative-zero ?x)",
        (Op::ZExt | Op::UIToFP, "nneg") => "(nonnegative ?x)",
        (_, "samesign") if op.is_comparison() => "(nonnegative (xor ?x ?y))",
        _ => return None,
    };
    Some(text.into())
}

#[derive(Default)]
struct Checker {
    widths: Widths,
    width_names: Vec<(String, usize)>,
    variables: Vec<Variable>,
    bounds: Vec<Bound>,
    on_left: bool,
    terms: usize,
}

impl Checker {
    fn unify(&mut self, at: &Sexp, a: usize, b: usize) -> Checked<()> {
        let message = |(a, b)| format!("a width cannot fit: `{}` would be both i{a} and i{b}", sexp::show(at));
        self.widths.unify(a, b).map_err(|pair| mistake(at, message(pair)))
    }

    fn at_most(&mut self, less: usize, gap: i32, more: usize) {
        self.bounds.push(Bound::AtMost { less: vec![less], gap, more: vec![more] });
    }

    fn limit(&mut self, bound: Bound) {
        if !self.bounds.contains(&bound) {
            self.bounds.push(bound);
        }
    }

    /// Limits the widths that an operator on floats reads and gives.
    fn limit_floats(&mut self, op: Op, operand: usize, result: usize) {
        for (width, is_float) in [(operand, op.reads_float() || op == Op::Bitcast), (result, op.gives_float())] {
            if is_float {
                self.limit(Bound::Float(width));
            } else if op.signature() == Signature::Convert {
                self.limit(Bound::AtMost { less: vec![width], gap: -(MAX_CONVERTED_WIDTH as i32), more: Vec::new() });
            }
        }
    }

    fn find_variable(&self, at: &Sexp) -> Option<usize> {
        self.variables.iter().position(|variable| Some(&*variable.name) == sexp::atom(at))
    }

    fn variable(&self, at: &Sexp) -> Checked<usize> {
        let unbound = || mistake(at, format!("`{}` is not a variable of the left side", sexp::show(at)));
        self.find_variable(at).ok_or_else(unbound)
    }

    fn named_width(&self, word: &str) -> Option<usize> {
        self.width_names.iter().find(|(name, _)| name == word).map(|&(_, width)| width)
    }

    fn width(&mut self, sexp: &Sexp) -> Checked<usize> {
        if let Some(("width", [variable])) = sexp::call(sexp) {
            if self.on_left && self.find_variable(variable).is_none() {
                let name = sexp::show(variable);
                let way_out = format!("name the width `?w` here, and add `if (= ?w (width {name}))`");
                return Err(mistake(sexp, format!("`(width {name})` stands before the first `{name}`; {way_out}")));
            }
            return Ok(self.variables[self.variable(variable)?].width);
        }
        let word = sexp::show(sexp);
        match (self.named_width(&word), word.parse()) {
            (Some(width), _) => Ok(width),
            (_, Ok(number @ 1..=MAX_WIDTH)) => Ok(self.widths.fresh(Some(number))),
            _ if self.find_variable(sexp).is_some() => {
                Err(mistake(sexp, format!("`{word}` is a value; write `(width {word})`")))
            }
            _ if word.starts_with('?') && !self.on_left => {
                Err(mistake(sexp, format!("`{word}` is not a width of the left side")))
            }
            _ if word.starts_with('?') => {
                self.width_names.push((word, self.widths.fresh(None)));
                Ok(self.width_names[self.width_names.len() - 1].1)
            }
            _ => Err(mistake(
                sexp,
                format!("expected a width from 1 to {MAX_WIDTH}, `?w` or `(width ?x)`, found `{word}`"),
            )),
        }
    }

    fn leaf(&mut self, expr: Expr) -> Pattern {
        Pattern { expr, width: self.widths.fresh(None), args: Vec::new() }
    }

    fn atom(&mut self, sexp: &Sexp, word: &str) -> Checked<Pattern> {
        if let Some(width) = self.named_width(word) {
            return Ok(self.leaf(Expr::Count(width)));
        }
        if let Some(name) = word.strip_prefix('?').filter(|name| is_name(name)) {
            if self.on_left && self.find_variable(sexp).is_none() {
                let constant = name.starts_with(|c: char| c.is_ascii_uppercase());
                self.variables.push(Variable { name: word.into(), width: self.widths.fresh(None), constant });
            }
            let index = self.variable(sexp)?;
            return Ok(Pattern { expr: Expr::Variable(index), width: self.variables[index].width, args: Vec::new() });
        }
        let number = word.parse().or_else(|error| i64::from_str_radix(word.strip_prefix("0x").ok_or(error)?, 16));
        match (word, number) {
            ("true" | "false", _) => {
                Ok(Pattern { width: self.widths.fresh(Some(1)), ..self.leaf(Expr::Number(-i64::from(word == "true"))) })
            }
            ("int-min", _) => Ok(self.leaf(Expr::SignedMin)),
            ("int-max", _) => self.term(&shorthand("not", &[Sexp::String("int-min".into())]).expect("a shorthand")),
            (_, Ok(number)) => Ok(self.leaf(Expr::Number(number))),
            _ if let Some(value) = word.parse::<f64>().ok().filter(|_| word.contains('.') || word.ends_with("inf")) => {
                let float = self.leaf(Expr::Float(value.to_bits()));
                self.limit(Bound::Float(float.width));
                Ok(float)
            }
            _ => Err(mistake(sexp, format!("`{word}` is neither a variable such as `?x` nor a 64-bit number"))),
        }
    }

    fn term(&mut self, sexp: &Sexp) -> Checked<Pattern> {
        self.terms += 1;
        if self.terms > MAX_TERMS {
            return Err(mistake(sexp, format!("a rule has at most {MAX_TERMS} terms")));
        }
        if let Some(word) = sexp::atom(sexp) {
            return self.atom(sexp, word);
        }
        let (name, args) = sexp::call(sexp).ok_or_else(|| mistake(sexp, "expected an operator after `(`".into()))?;
        if let Some(expanded) = shorthand(name, args) {
            return self.term(&expanded);
        }
        match (name, args) {
            ("width", [_]) => self.width(sexp).map(|width| self.leaf(Expr::Count(width))),
            ("zcast" | "scast" | "fits-unsigned" | "fits-signed" | "exact-unsigned" | "exact-signed", _)
                if self.on_left =>
            {
                Err(mistake(sexp, format!("`{name}` cannot stand on the left side")))
            }
            ("zcast" | "scast", [width, value]) => {
                let expr = Expr::Resize { signed: name == "scast" };
                Ok(Pattern { expr, width: self.width(width)?, args: vec![self.term(value)?] })
            }
            ("fits-unsigned" | "fits-signed", [value, bits]) => {
                let expr = Expr::Fits { signed: name == "fits-signed", bits: self.width(bits)? };
                Ok(Pattern { expr, width: self.widths.fresh(Some(1)), args: vec![self.term(value)?] })
            }
            ("exact-unsigned" | "exact-signed", [value, format]) => {
                let (signed, format, value) = (name == "exact-signed", self.width(format)?, self.term(value)?);
                self.limit_floats(Op::SIToFP, value.width, format);
                Ok(Pattern {
                    expr: Expr::Exact { signed, format },
                    width: self.widths.fresh(Some(1)),
                    args: vec![value],
                })
            }
            _ => self.operator(sexp, name, args),
        }
    }

    fn operator(&mut self, sexp: &Sexp, name: &str, operands: &[Sexp]) -> Checked<Pattern> {
        let plain = name.strip_suffix('?').filter(|_| self.on_left);
        let (op, swapped) = Op::spelled(plain.unwrap_or(name))
            .filter(|&(op, _)| op != Op::Freeze && (plain.is_none() || op.is_cast() || op.neutral().is_some()))
            .ok_or_else(|| mistake(sexp, format!("unknown operator `{name}` with {} operand(s)", operands.len())))?;
        let is_flag = |word: &&str| Flags::EVERY.to_string().split_whitespace().any(|flag| flag == *word);
        if let Some((at, flag)) = operands.iter().find_map(|at| Some((at, sexp::atom(at).filter(is_flag)?))) {
            let condition = condition_for(op, flag).map_or(String::new(), |text| format!(", such as `if {text}`"));
            return Err(mistake(
                at,
                format!("a rule has no flags; state what `{flag}` promises as a condition{condition}"),
            ));
        }
        let named = usize::from(op.names_width());
        if operands.len() != op.arity() + named {
            let width = if op.names_width() { "a width and " } else { "" };
            return Err(mistake(sexp, format!("`{name}` takes {width}{} operand(s)", op.arity())));
        }
        let stated = op.names_width().then(|| self.width(&operands[0])).transpose()?;
        let mut args = operands[named..].iter().map(|operand| self.term(operand)).collect::<Checked<Vec<_>>>()?;
        if swapped {
            args.reverse();
        }
        let (bit, last) = (self.widths.fresh(Some(1)), args[args.len() - 1].width);
        for (at, arg) in args.iter().enumerate() {
            self.unify(sexp, arg.width, if op == Op::Select && at == 0 { bit } else { last })?;
        }
        let width = stated.unwrap_or(if op.signature() == Signature::Test { bit } else { last });
        let gap = i32::from(self.on_left && plain.is_none());
        match op.signature() {
            Signature::Widen => self.at_most(last, gap, width),
            Signature::Narrow => self.at_most(width, gap, last),
            Signature::ThreeWay => self.at_most(bit, 1, width),
            _ if op == Op::Bswap => self.bounds.push(Bound::EvenBytes(width)),
            _ => {}
        }
        self.limit_floats(op, last, width);
        Ok(Pattern { expr: Expr::Op { op, optional: plain.is_some() }, width, args })
    }

    /// The widths and the number in `?w`, `8` or `(+ ?w ?v 1)`.
    fn sum(&mut self, sexp: &Sexp) -> Checked<(Vec<usize>, i32)> {
        /// The prover adds widths in a few bits.
        const MAX_SUMMANDS: usize = 3;
        let summands = match sexp::call(sexp) {
            Some(("+", summands)) if summands.len() <= MAX_SUMMANDS => summands,
            _ => std::slice::from_ref(sexp),
        };
        summands.iter().try_fold((Vec::new(), 0), |(mut widths, number), summand| {
            let width = self.width(summand)?;
            let fixed = self.widths.fixed(width);
            if fixed.is_none() {
                widths.push(width);
            }
            Ok((widths, number + fixed.unwrap_or(0) as i32))
        })
    }

    /// A condition on widths alone, such as `(power-of-two ?w)`, computes in the first width that it names.
    fn type_counts(&mut self, sexp: &Sexp, condition: &Pattern) -> Checked<()> {
        let (mut counts, mut pending) = (Vec::new(), vec![condition]);
        while let Some(term) = pending.pop() {
            match term.expr {
                Expr::Count(count) => counts.push((term.width, count)),
                Expr::Variable(_) | Expr::Resize { .. } => return Ok(()),
                Expr::Op { op, .. } if op.names_width() => return Ok(()),
                _ => pending.extend(term.args.iter().rev()),
            }
        }
        counts.iter().try_for_each(|&(width, _)| self.unify(sexp, width, counts[0].1))
    }

    /// `None` for a condition that is no term, but a limit on a width or a variable.
    fn condition(&mut self, sexp: &Sexp) -> Checked<Option<Pattern>> {
        match sexp::call(sexp) {
            Some(("constant", [variable])) => {
                self.variable(variable).map(|index| self.variables[index].constant = true)?
            }
            Some(("=", [a, b])) if [a, b].iter().all(|side| !matches!(sexp::call(side), Some(("+", _)))) => {
                let (a, b) = (self.width(a)?, self.width(b)?);
                self.unify(sexp, a, b)?;
            }
            Some((relation @ ("<" | "<=" | "="), [a, b])) => {
                let ((less, a), (more, b)) = (self.sum(a)?, self.sum(b)?);
                if relation == "=" {
                    self.bounds.push(Bound::AtMost { less: more.clone(), gap: b - a, more: less.clone() });
                }
                self.bounds.push(Bound::AtMost { less, gap: a - b + i32::from(relation == "<"), more });
            }
            _ => {
                let (term, bit) = (self.term(sexp)?, self.widths.fresh(Some(1)));
                self.type_counts(sexp, &term)?;
                return self.unify(sexp, term.width, bit).map(|()| Some(term));
            }
        }
        Ok(None)
    }
}

/// Numbers the widths from zero, and checks that a match of the left side determines each.
fn number_widths(mut rule: Rule, widths: &Widths) -> Result<Rule, String> {
    fn renumber(pattern: &mut Pattern, number: &mut impl FnMut(&mut usize)) {
        number(&mut pattern.width);
        if let Expr::Count(width) | Expr::Fits { bits: width, .. } | Expr::Exact { format: width, .. } =
            &mut pattern.expr
        {
            number(width);
        }
        pattern.args.iter_mut().for_each(|arg| renumber(arg, number));
    }
    fn matched(pattern: &Pattern, found: &mut Vec<usize>) {
        found.push(pattern.width);
        pattern.args.iter().filter(|_| !pattern.is_closed()).for_each(|arg| matched(arg, found));
    }
    let mut distinct = Vec::new();
    let mut number = |width: &mut usize| {
        let class = widths.find(*width);
        *width = distinct.iter().position(|&other| other == class).unwrap_or(distinct.len());
        if *width == distinct.len() {
            distinct.push(class);
        }
    };
    for pattern in [&mut rule.left, &mut rule.right].into_iter().chain(&mut rule.conditions) {
        renumber(pattern, &mut number);
    }
    rule.variables.iter_mut().for_each(|variable| number(&mut variable.width));
    rule.bounds.iter_mut().flat_map(Bound::widths_mut).for_each(&mut number);
    rule.widths = distinct.iter().map(|&class| widths.fixed(class)).collect();
    rule.bounds.dedup();
    let is_no_format = |bound: &Bound| matches!(*bound, Bound::Float(at) if rule.widths[at].is_some_and(|it| !Format::WIDTHS.contains(&it)));
    if rule.bounds.iter().any(is_no_format) {
        return Err("a float has 16, 32 or 64 bits".into());
    }
    let mut found = Vec::new();
    matched(&rule.left, &mut found);
    let free: Vec<usize> = (0..rule.widths.len()).filter(|&width| rule.widths[width].is_none()).collect();
    if !free.iter().all(|width| found.contains(width)) {
        Err("the width of some number does not follow from the left side".into())
    } else if free.len() > MAX_FREE_WIDTHS {
        Err(format!("a rule has at most {MAX_FREE_WIDTHS} free widths"))
    } else if !can_fit(&rule.widths, &rule.bounds) {
        Err("a width cannot fit: no widths let every extension widen and every truncation narrow".into())
    } else {
        Ok(rule)
    }
}
