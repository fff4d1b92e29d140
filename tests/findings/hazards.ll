target datalayout = "e-n8:16:32:64"

; One unsigned comparison does, but only because %y is not poison where %x is negative.
define i32 @outside(i32 %x, i32 noundef range(i32 0, -2147483648) %y) {
  %negative = icmp slt i32 %x, 0
  %above = icmp slt i32 %y, %x
  %either = select i1 %negative, i1 true, i1 %above
  %r = zext i1 %either to i32
  ret i32 %r
}

; This gains only because %wide exists anyway.
define i64 @sibling(i32 %x, ptr %p) {
  %wide = zext i32 %x to i64
  store i64 %wide, ptr %p
  %half = lshr i32 %x, 3
  %r = zext i32 %half to i64
  ret i64 %r
}

; InstCombine has this fold where %wide has no other use.
define i1 @masked(i32 %x, ptr %p) {
  %wide = sext i32 %x to i64
  %less = add i64 %wide, -3
  store i64 %less, ptr %p
  %low = and i64 %less, 4294967295
  %r = icmp eq i64 %low, 0
  ret i1 %r
}

; No rule can say constants that differ by lane.
define <2 x i1> @lanes(<2 x i8> %x) {
  %wide = zext <2 x i8> %x to <2 x i32>
  %exact = add <2 x i32> %wide, <i32 5, i32 9>
  %sum = add <2 x i8> %x, <i8 5, i8 9>
  %wrapped = zext <2 x i8> %sum to <2 x i32>
  %r = icmp ult <2 x i32> %exact, %wrapped
  ret <2 x i1> %r
}
