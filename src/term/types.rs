//! The type of a value: an element, and how many lanes of it there are.

use serde::{Deserialize, Serialize};

use super::{Format, MAX_WIDTH};

/// What one lane holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Element {
    /// An integer of this many bits.
    Int(u32),
    /// A `half`, a `float` or a `double`, by its width.
    Float(u32),
}

impl Element {
    /// In bits.
    pub fn width(self) -> u32 {
        match self {
            Element::Int(width) | Element::Float(width) => width,
        }
    }
}

/// How many elements a value has. Search and proof look at one lane for all; only prices depend on the count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum LaneCount {
    #[default]
    Scalar,
    /// `<N x …>`
    Fixed(u32),
    /// `<vscale x N x …>`
    Scalable(u32),
    /// A vector whose length does not matter, or was not recorded.
    Any,
}

impl LaneCount {
    pub fn is_vector(self) -> bool {
        self != LaneCount::Scalar
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Type {
    pub element: Element,
    pub lanes: LaneCount,
}

impl Type {
    pub fn int(width: u32, lanes: LaneCount) -> Type {
        Type { element: Element::Int(width), lanes }
    }

    /// The type of the same width and lanes that is a float or an integer.
    pub fn reinterpreted(self, as_float: bool) -> Type {
        Type { element: if as_float { Element::Float(self.width()) } else { Element::Int(self.width()) }, ..self }
    }

    /// Whether uncast can reason about its element.
    pub fn is_valid(self) -> bool {
        match self.element {
            Element::Int(width) => (1..=MAX_WIDTH).contains(&width),
            Element::Float(width) => Format::WIDTHS.contains(&width),
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self.element, Element::Float(_))
    }

    pub fn scalar(width: u32) -> Type {
        Type::int(width, LaneCount::Scalar)
    }

    /// Of the scalar, or of each lane.
    pub fn width(self) -> u32 {
        self.element.width()
    }

    /// The type of one lane.
    pub fn lane(self) -> Type {
        Type { lanes: LaneCount::Scalar, ..self }
    }

    /// One unless it is a vector of a fixed length.
    pub fn lane_count(self) -> usize {
        if let LaneCount::Fixed(count) = self.lanes { count as usize } else { 1 }
    }

    /// Of all lanes together.
    pub fn bits(self) -> usize {
        self.lane_count() * self.width() as usize
    }

    /// The integer type of `width` bits with as many lanes.
    pub fn with_width(self, width: u32) -> Type {
        Type::int(width, self.lanes)
    }
}

/// A type in caches and shards. Files of format version 1 may lack the lane count.
#[derive(Serialize, Deserialize)]
struct Stored {
    width: u32,
    vector: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lanes: Option<LaneCount>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    float: bool,
}

impl From<Type> for Stored {
    fn from(ty: Type) -> Stored {
        let is_counted = |lanes: &LaneCount| !matches!(lanes, LaneCount::Scalar | LaneCount::Any);
        Stored {
            width: ty.width(),
            vector: ty.lanes.is_vector(),
            lanes: Some(ty.lanes).filter(is_counted),
            float: ty.is_float(),
        }
    }
}

impl From<Stored> for Type {
    fn from(Stored { width, vector, lanes, float }: Stored) -> Type {
        Type::int(width, if vector { lanes.unwrap_or(LaneCount::Any) } else { LaneCount::Scalar }).reinterpreted(float)
    }
}
