//! The constant terms and the conditions of a fold as C++, on `APInt` and `ValueTracking`.

use super::cpp::Writer;
use super::matcher::predicate_name;
use crate::rules::{Expr, Pattern, Shorthand};
use crate::term::Op;

/// A C++ expression of type `APInt`.
pub enum ApInt {
    /// The name of a pointer to it.
    Pointer(String),
    /// It binds as tightly as a call.
    Primary(String),
    Compound(String),
}

impl ApInt {
    pub fn text(&self) -> String {
        match self {
            ApInt::Pointer(name) => format!("*{name}"),
            ApInt::Primary(text) | ApInt::Compound(text) => text.clone(),
        }
    }

    fn operand(&self) -> String {
        if let ApInt::Compound(text) = self { format!("({text})") } else { self.text() }
    }

    fn call(&self, method: &str, argument: &str) -> String {
        match self {
            ApInt::Pointer(name) => format!("{name}->{method}({argument})"),
            _ => format!("{}.{method}({argument})", self.operand()),
        }
    }
}

impl Writer<'_> {
    /// The term as an `unsigned`, if it is a number of bits from zero to its own width.
    fn count(&mut self, term: &Pattern) -> Option<String> {
        match (&term.expr, &term.args[..]) {
            (&Expr::Count(width), _) => Some(self.bits(width)),
            (Expr::Op { op: Op::Sub, .. }, [a, b]) if a.expr == Expr::Count(term.width) => {
                let less =
                    if b.number() == Some(1) { "1".into() } else { self.count(b).filter(|_| b.args.is_empty())? };
                Some(format!("{} - {less}", self.count(a)?))
            }
            _ => None,
        }
    }

    /// An operand for which `APInt` also takes a plain number.
    fn small_or_apint(&mut self, term: &Pattern) -> Option<ApInt> {
        match (self.count(term), term.number()) {
            (Some(count), _) if term.args.is_empty() => Some(ApInt::Primary(count)),
            (Some(count), _) => Some(ApInt::Compound(count)),
            (_, Some(number @ 0..=1)) => Some(ApInt::Primary(number.to_string())),
            _ => self.apint(term),
        }
    }

    pub fn apint(&mut self, term: &Pattern) -> Option<ApInt> {
        if let Expr::Variable(index) = term.expr {
            return Some(ApInt::Pointer(self.notation.variable(index)));
        }
        let args = &term.args;
        let call = match (self.count(term), term.shorthand(), &term.expr) {
            (Some(count), ..) => format!("APInt({}, {count})", self.bits(term.width)),
            (_, Some((Shorthand::Mask, args)), _) => {
                let bits = self.bits(term.width);
                let count =
                    self.count(args[0]).or_else(|| Some(self.apint(args[0])?.call("getLimitedValue", &bits)))?;
                format!("APInt::getLowBitsSet({bits}, {count})")
            }
            (_, Some((Shorthand::Not, args)), _) if args[0].expr == Expr::SignedMin => {
                format!("APInt::getSignedMaxValue({})", self.bits(term.width))
            }
            (_, Some((sign @ (Shorthand::Not | Shorthand::Neg), args)), _) => {
                let symbol = if sign == Shorthand::Not { '~' } else { '-' };
                return Some(ApInt::Compound(format!("{symbol}{}", self.apint(args[0])?.operand())));
            }
            (.., Expr::SignedMin) => format!("APInt::getSignedMinValue({})", self.bits(term.width)),
            (.., Expr::Number(-1)) => format!("APInt::getAllOnes({})", self.bits(term.width)),
            (.., Expr::Number(number)) => {
                format!("APInt({}, {number}{})", self.bits(term.width), if *number < 0 { ", true" } else { "" })
            }
            (.., &Expr::Op { op, .. }) if op.is_cast() => self.apint(&args[0])?.call(op.name(), &self.bits(term.width)),
            (.., &Expr::Op { op, .. }) if op.is_shift() => {
                self.apint(&args[0])?.call(op.name(), &self.small_or_apint(&args[1])?.text())
            }
            (.., Expr::Op { op: Op::Cttz, .. }) => {
                format!("APInt({}, {})", self.bits(term.width), self.apint(&args[0])?.call("countr_zero", ""))
            }
            (.., &Expr::Op { op, .. }) => {
                let symbols = [(Op::Add, '+'), (Op::Sub, '-'), (Op::And, '&'), (Op::Or, '|'), (Op::Xor, '^')];
                let symbol = symbols.into_iter().find(|known| known.0 == op)?.1;
                let first = if args[1].is_closed() { self.apint(&args[0]) } else { self.small_or_apint(&args[0]) }?;
                return Some(ApInt::Compound(format!(
                    "{} {symbol} {}",
                    first.operand(),
                    self.small_or_apint(&args[1])?.operand()
                )));
            }
            _ => return None,
        };
        Some(ApInt::Primary(call))
    }

    /// The C++ test that a condition on constants fails. It may first add statements to the function.
    pub fn constant_fails(&mut self, condition: &Pattern) -> Option<String> {
        if let Some((shorthand, args)) = condition.shorthand() {
            if let (Shorthand::Not, Some(op)) = (shorthand, args[0].op()) {
                let method = op.name().strip_suffix(".overflow")?.to_string() + "_ov";
                let (flag, second) = (format!("Overflow{}", self.body.len()), self.apint(&args[0].args[1])?.text());
                let call = self.apint(&args[0].args[0])?.call(&method, &format!("{second}, {flag}"));
                self.body.extend([format!("bool {flag};"), format!("(void){call};")]);
                return Some(flag);
            } else if let (Shorthand::PowerOfTwo, Some(count)) = (shorthand, self.count(args[0])) {
                return Some(format!("!isPowerOf2_32({count})"));
            }
            let (first, last) = (self.apint(args[0])?, self.apint(args[args.len() - 1])?);
            let neither =
                |value: &ApInt, method| format!("!{} && !{}", value.call(method, ""), value.call("isZero", ""));
            return Some(match (shorthand, args[0].shorthand()) {
                (Shorthand::LowMask, Some((Shorthand::Not, inner))) => {
                    neither(&self.apint(inner[0])?, "isNegatedPowerOf2")
                }
                (Shorthand::LowMask, _) => neither(&first, "isMask"),
                (Shorthand::Negative, _) => first.call("isNonNegative", ""),
                (Shorthand::Nonnegative, _) => first.call("isNegative", ""),
                (Shorthand::PowerOfTwo, _) => format!("!{}", first.call("isPowerOf2", "")),
                (Shorthand::Subset, _) => format!("!{}", first.call("isSubsetOf", &last.text())),
                (Shorthand::Disjoint, _) => first.call("intersects", &last.text()),
                _ => return None,
            });
        }
        if let Expr::Fits { signed, bits } = condition.expr {
            let method = if signed { "isSignedIntN" } else { "isIntN" };
            return Some(format!("!{}", self.apint(&condition.args[0])?.call(method, &self.bits(bits))));
        }
        let (op, [a, b]) = (condition.op()?, &condition.args[..]) else { return None };
        Some(match (op, b.number()) {
            (Op::Ne, Some(0)) => self.apint(a)?.call("isZero", ""),
            (Op::Ne, Some(-1)) => self.apint(a)?.call("isAllOnes", ""),
            (Op::Eq | Op::Ne, _) => {
                let operand =
                    |value: ApInt| if value.text().contains(['&', '|', '^']) { value.operand() } else { value.text() };
                format!(
                    "{} {} {}",
                    operand(self.apint(a)?),
                    if op == Op::Eq { "!=" } else { "==" },
                    operand(self.small_or_apint(b)?)
                )
            }
            (Op::Ult | Op::Ule, _) if self.count(a).is_some() => {
                self.apint(b)?.call(if op == Op::Ult { "ule" } else { "ult" }, &self.count(a)?)
            }
            (Op::Ult | Op::Ule, _) => {
                self.apint(a)?.call(if op == Op::Ult { "uge" } else { "ugt" }, &self.small_or_apint(b)?.text())
            }
            (Op::Slt | Op::Sle, _) => {
                self.apint(a)?.call(if op == Op::Slt { "sge" } else { "sgt" }, &self.apint(b)?.text())
            }
            _ => return None,
        })
    }

    /// The C++ test that no analysis shows a condition on values. It may first add statements to the function.
    pub fn analysis_fails(&mut self, condition: &Pattern) -> Option<String> {
        let (rule, query) = (&self.notation.fold.rule, "SQ.getWithInstruction(&I)");
        let no_bits = |value: String, mask: String| Some(format!("!MaskedValueIsZero({value}, {mask}, &I)"));
        match (condition.shorthand(), &condition.expr, &condition.args[..]) {
            (Some((Shorthand::Nonnegative, args)), ..) => {
                Some(format!("!isKnownNonNegative({}, {query})", self.capture(args[0])?))
            }
            (Some((Shorthand::Negative, args)), ..) => {
                Some(format!("!isKnownNegative({}, {query})", self.capture(args[0])?))
            }
            (Some((Shorthand::Disjoint, args)), ..) if rule.is_constant(args[1]) => {
                no_bits(self.capture(args[0])?, self.apint(args[1])?.text())
            }
            (Some((Shorthand::Subset, args)), ..) if rule.is_constant(args[1]) => {
                no_bits(self.capture(args[0])?, self.apint(&args[1].inverted())?.text())
            }
            (_, &Expr::Fits { signed: false, bits }, [value]) => no_bits(
                self.capture(value)?,
                format!("APInt::getBitsSetFrom({}, {})", self.bits(value.width), self.bits(bits)),
            ),
            (_, &Expr::Fits { bits, .. }, [value]) => {
                Some(format!("ComputeMaxSignificantBits({}, &I) > {}", self.capture(value)?, self.bits(bits)))
            }
            (_, Expr::Op { op: Op::Ne, .. }, [value, zero]) if zero.number() == Some(0) => {
                Some(format!("!isKnownNonZero({}, {query})", self.capture(value)?))
            }
            _ => {
                let test = self.notation.comparison(condition, false)?;
                let [a, b] = test.operands.map(|operand| self.operand(operand));
                let name = format!("Known{}", self.body.len());
                self.body.push(format!(
                    "Value *{name} = simplifyICmpInst({}, {}, {}, {query});",
                    predicate_name(test.predicate),
                    a?,
                    b?
                ));
                Some(format!("!{name} || !match({name}, m_One())"))
            }
        }
    }
}
