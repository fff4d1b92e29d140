; flags: --effort full

; Two tests of single bits are one.
define i8 @two_bits(i8 %x) {
  %low = trunc i8 %x to i1
  %s = lshr i8 %x, 6
  %high = trunc i8 %s to i1
  %o = or i1 %low, %high
  %r = zext i1 %o to i8
  ret i8 %r
}

; The constant of the result is nowhere in the source.
define i32 @solved_constant(i32 range(i32 700, 702) %x) {
  %c = icmp eq i32 %x, 701
  %r = zext i1 %c to i32
  ret i32 %r
}

; The high half of a product needs all of its steps.
define i32 @keep_high_half(i32 %x, i32 %y) {
  %a = zext i32 %x to i64
  %b = zext i32 %y to i64
  %m = mul nuw i64 %a, %b
  %s = lshr i64 %m, 32
  %r = trunc i64 %s to i32
  ret i32 %r
}

; InstCombine would turn a minimum with 1 back into this.
define i32 @keep_canonical(i32 %x) {
  %c = icmp ne i32 %x, 0
  %r = zext i1 %c to i32
  ret i32 %r
}

; No value here has 16 bits, but the sum of three bytes needs no more.
define <8 x i8> @lanes_of_a_width_in_between(<8 x i8> %x, <8 x i8> %y) {
  %a = zext <8 x i8> %x to <8 x i64>
  %b = zext <8 x i8> %y to <8 x i64>
  %triple = mul <8 x i64> %a, splat (i64 3)
  %sum = add <8 x i64> %triple, %b
  %quarter = lshr <8 x i64> %sum, splat (i64 2)
  %r = trunc <8 x i64> %quarter to <8 x i8>
  ret <8 x i8> %r
}
