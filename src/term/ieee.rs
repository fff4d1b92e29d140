//! IEEE 754 arithmetic on the bits of `half`, `float` and `double`. Trusted.

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

/// A binary format, which its width names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub width: u32,
    /// The bits of the significand, the hidden one included.
    pub precision: u32,
}

impl Format {
    pub const WIDTHS: [u32; 3] = [16, 32, 64];

    /// `width` must be one of [`Format::WIDTHS`].
    pub fn of(width: u32) -> Format {
        let precision = match width {
            16 => 11,
            32 => 24,
            64 => 53,
            _ => unreachable!("no float has {width} bits"),
        };
        Format { width, precision }
    }

    /// As LLVM spells it.
    pub fn name(self) -> &'static str {
        ["half", "float", "double"][self.width as usize / 32]
    }

    pub fn sign(self) -> u64 {
        1 << (self.width - 1)
    }

    pub fn infinity(self) -> u64 {
        self.sign() - (1 << (self.precision - 1))
    }

    /// The bit that tells a quiet NaN from a signaling one.
    pub fn quiet_bit(self) -> u64 {
        1 << (self.precision - 2)
    }

    /// The positive quiet NaN without a payload.
    pub fn nan(self) -> u64 {
        self.infinity() | self.quiet_bit()
    }

    /// The bits of a mask that name a class.
    pub const ALL_CLASSES: u64 = 0x3ff;

    /// The bit of the class that these bits are in.
    pub fn class(self, bits: u64) -> u64 {
        let holds = |(_, runs): &(_, Vec<(u64, u64)>)| runs.iter().any(|&(first, last)| (first..=last).contains(&bits));
        1 << self.classes().iter().position(holds).expect("the classes cover all bits")
    }

    /// The classes of `nofpclass` and `llvm.is.fpclass` in the order of LLVM's mask, each with the first and the last bits of its runs.
    pub fn classes(self) -> [(&'static str, Vec<(u64, u64)>); 10] {
        let (normal, infinity, nan, sign) = (2 * self.quiet_bit(), self.infinity(), self.nan(), self.sign());
        let negative = |low: u64, high: u64| vec![(sign | low, sign | high)];
        let either = |low: u64, high: u64| vec![(low, high), (sign | low, sign | high)];
        [
            ("snan", either(infinity + 1, nan - 1)),
            ("qnan", either(nan, sign - 1)),
            ("ninf", negative(infinity, infinity)),
            ("nnorm", negative(normal, infinity - 1)),
            ("nsub", negative(1, normal - 1)),
            ("nzero", negative(0, 0)),
            ("pzero", vec![(0, 0)]),
            ("psub", vec![(1, normal - 1)]),
            ("pnorm", vec![(normal, infinity - 1)]),
            ("pinf", vec![(infinity, infinity)]),
        ]
    }

    /// Every finite value is less than two to this power.
    pub fn integer_bits(self) -> u32 {
        1 << (self.width - self.precision - 1)
    }

    /// The value of these bits. A `double` holds every value of every format.
    pub fn value(self, bits: u64) -> f64 {
        match self.width {
            16 => f64::from_bits(convert::<Half, Double>(bits)),
            32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// The bits of the nearest value.
    pub fn bits(self, value: f64) -> u64 {
        match self.width {
            _ if value.is_nan() => self.nan(),
            16 => convert::<Double, Half>(value.to_bits()),
            32 => convert::<Double, Single>(value.to_bits()),
            _ => value.to_bits(),
        }
    }

    /// The bits of the value that is nearest to an integer.
    pub fn of_integer(self, number: i128) -> u64 {
        self.rounded(number, Round::NearestTiesToEven)
    }

    fn rounded(self, number: i128, round: Round) -> u64 {
        (match self.width {
            16 => Half::from_i128_r(number, round).value.to_bits(),
            32 => Single::from_i128_r(number, round).value.to_bits(),
            _ => Double::from_i128_r(number, round).value.to_bits(),
        }) as u64
    }

    /// The two values strictly between which a float converts to an integer of `bits` bits without overflow.
    pub fn convertible(self, bits: u32, signed: bool) -> [u64; 2] {
        let (least, most) = integer_bounds(bits, signed);
        [self.rounded(least - 1, Round::TowardNegative), self.rounded(most + 1, Round::TowardPositive)]
    }
}

fn convert<From: FloatConvert<To>, To: Float>(bits: u64) -> u64 {
    From::from_bits(bits.into()).convert(&mut false).value.to_bits() as u64
}

/// The least and the greatest integer of a type of at most 64 bits.
pub fn integer_bounds(bits: u32, signed: bool) -> (i128, i128) {
    let least = if signed { -(1 << (bits - 1)) } else { 0 };
    (least, least + (1 << bits) - 1)
}

/// Which whole number a float is rounded to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    Down,
    Up,
    TowardZero,
    HalfAway,
    HalfEven,
}

/// The operations in which the meaning of every float operator is written. They round to nearest, with ties to even.
/// All but the last take every NaN alike, and where they give one it is [`Format::nan`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ieee {
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    Round(Rounding),
    /// To another format.
    Convert,
    FromInt {
        signed: bool,
    },
    /// Rounds toward zero and saturates. A NaN gives zero.
    ToInt {
        signed: bool,
    },
    /// These three give one bit. A comparison with a NaN is false.
    Less,
    LessOrEqual,
    IsNan,
    /// The second operand if both are NaNs, and otherwise the first.
    WithNan,
}

impl Ieee {
    /// The result of `width` bits, from operands of `from` bits. An operation of one operand ignores `b`.
    pub fn evaluate(self, width: u32, [a, b]: [u64; 2], from: u32) -> u64 {
        if let Ieee::FromInt { signed } = self {
            let number = if signed { i128::from((a << (64 - from)) as i64 >> (64 - from)) } else { a.into() };
            return Format::of(width).of_integer(number);
        }
        let (x, y) = (Format::of(from).value(a), Format::of(from).value(b));
        // A double has more than twice the precision of the other formats, so rounding twice does no harm to these.
        let exact = match self {
            Ieee::Add => x + y,
            Ieee::Sub => x - y,
            Ieee::Mul => x * y,
            Ieee::Div => x / y,
            Ieee::Sqrt => x.sqrt(),
            Ieee::Round(Rounding::Down) => x.floor(),
            Ieee::Round(Rounding::Up) => x.ceil(),
            Ieee::Round(Rounding::TowardZero) => x.trunc(),
            Ieee::Round(Rounding::HalfAway) => x.round(),
            Ieee::Round(Rounding::HalfEven) => x.round_ties_even(),
            Ieee::Convert | Ieee::FromInt { .. } => x,
            Ieee::ToInt { signed } => {
                let (least, most) = integer_bounds(width, signed);
                return (x as i128).clamp(least, most) as u64 & (u64::MAX >> (64 - width));
            }
            Ieee::Less => return (x < y).into(),
            Ieee::LessOrEqual => return (x <= y).into(),
            Ieee::IsNan => return x.is_nan().into(),
            Ieee::WithNan => return if x.is_nan() && y.is_nan() { b } else { a },
        };
        Format::of(width).bits(exact)
    }
}
