//! The entries of a target's table: what an instruction computes, on which lanes, and at what cost.

use super::Head;
use crate::term::Op;

/// How the bits of a lane are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reading {
    /// `i16`: only the low bits of the number count.
    Bits,
    /// `u16`
    Unsigned,
    /// `s16`
    Signed,
    /// `n16`: the amount of a shift, which is less than the width.
    Amount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneType {
    pub reading: Reading,
    pub width: u32,
}

impl LaneType {
    pub fn parse(word: &str) -> Option<LaneType> {
        let (letter, width) = word.split_at_checked(1)?;
        let reading = match letter {
            "i" => Reading::Bits,
            "u" => Reading::Unsigned,
            "s" => Reading::Signed,
            "n" => Reading::Amount,
            _ => return None,
        };
        Some(LaneType { reading, width: width.parse().ok().filter(|width| (1..=64).contains(width))? })
    }
}

/// A target, and the features that its processor must have.
#[derive(Clone, Debug)]
pub struct Needs {
    pub architecture: String,
    pub features: Vec<String>,
}

/// Each lane of the result is `outer(inner(operands))`. Either part may be missing.
#[derive(Clone, Debug)]
pub struct Instruction {
    /// What the assembly shows. Where the back end needs several instructions, it is one of them.
    pub mnemonic: String,
    pub needs: Needs,
    /// For one register. A plain addition costs one.
    pub cost: f32,
    /// The type of each operand, and whether all of its lanes must be equal.
    pub operands: Vec<(LaneType, bool)>,
    pub result: LaneType,
    pub inner: Option<Head>,
    /// So many neighbouring lanes of `inner` are added up, if it is more than one.
    pub group: u32,
    pub outer: Option<Head>,
    /// With neither of these two, it is written as the plain arithmetic that the back end selects it from.
    pub op: Option<Op>,
    /// The names of its intrinsic for registers of 128 and of 256 bits. One that adds its result to a further, first
    /// argument gets zeros there.
    pub intrinsic: Option<Vec<String>>,
}

/// A way to move bytes. The ways that keep each byte in its half of a 256-bit register come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// Shifts all lanes by whole bytes, or clears some bytes.
    Shift,
    /// Takes each run of two bytes from one of two registers, in place.
    Blend,
    /// Interleaves the low or the high lanes of two registers.
    Zip,
    /// Takes the even or the odd lanes of two registers.
    Unzip,
    /// Takes 16 bytes in a row out of two registers.
    Align,
    /// Any order of the 32-bit lanes of one register, or two such lanes from each of two.
    Words,
    /// Any order of the 16-bit lanes of one register.
    Shorts,
    /// Any order of the bytes of one register, or of two.
    Bytes,
    BytesOfTwo,
    /// Takes one half of a 256-bit register, or joins two halves.
    Halves,
    /// Any order of the 32-bit lanes of a 256-bit register.
    Permute,
    /// Extends the lanes at the start of a register to twice their width, or to any.
    Extend,
    ExtendFar,
    Load,
    /// Loads into one lane.
    Insert,
    /// Any order of the bytes of one register that another names, which looks them up in a table.
    Lookup,
}

impl Move {
    pub const NAMES: [(&str, Move); 16] = [
        ("shift", Move::Shift),
        ("blend", Move::Blend),
        ("zip", Move::Zip),
        ("unzip", Move::Unzip),
        ("align", Move::Align),
        ("words", Move::Words),
        ("shorts", Move::Shorts),
        ("bytes", Move::Bytes),
        ("bytes-of-two", Move::BytesOfTwo),
        ("halves", Move::Halves),
        ("permute", Move::Permute),
        ("extend", Move::Extend),
        ("extend-far", Move::ExtendFar),
        ("load", Move::Load),
        ("insert", Move::Insert),
        ("lookup", Move::Lookup),
    ];
}

#[derive(Clone, Debug)]
pub struct MoveCost {
    pub what: Move,
    pub needs: Needs,
    pub cost: f32,
    /// For a lookup, the names of its intrinsic for registers of 128 and of 256 bits.
    pub intrinsic: Vec<String>,
}
