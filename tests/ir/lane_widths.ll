; flags: --effort full

; Three bytes add up in 16 bits, a width that the code does not have.
define <8 x i8> @blur(<8 x i8> %a, <8 x i8> %b, <8 x i8> %c) {
  %x = zext <8 x i8> %a to <8 x i32>
  %y = zext <8 x i8> %b to <8 x i32>
  %z = zext <8 x i8> %c to <8 x i32>
  %outer = add <8 x i32> %x, %z
  %middle = mul <8 x i32> %y, splat (i32 6)
  %sum = add <8 x i32> %outer, %middle
  %mean = lshr <8 x i32> %sum, splat (i32 3)
  %r = trunc <8 x i32> %mean to <8 x i8>
  ret <8 x i8> %r
}

; The product needs 24 bits, but none above the 12th reaches the result.
define <8 x i8> @middle_bits(<8 x i8> %a, <8 x i8> %b) {
  %x = sext <8 x i8> %a to <8 x i64>
  %y = zext <8 x i8> %b to <8 x i64>
  %p = mul <8 x i64> %x, %y
  %q = mul <8 x i64> %p, splat (i64 201)
  %s = ashr <8 x i64> %q, splat (i64 4)
  %r = trunc <8 x i64> %s to <8 x i8>
  ret <8 x i8> %r
}

; Here the 17th bit does.
define <8 x i8> @keep_one_bit_too_many(<8 x i8> %a, <8 x i8> %b) {
  %x = zext <8 x i8> %a to <8 x i32>
  %y = zext <8 x i8> %b to <8 x i32>
  %p = mul nuw nsw <8 x i32> %x, %y
  %q = mul nuw nsw <8 x i32> %p, splat (i32 201)
  %s = lshr <8 x i32> %q, splat (i32 9)
  %r = trunc <8 x i32> %s to <8 x i8>
  ret <8 x i8> %r
}

; A distance has no sign, so it needs no wider lanes than its operands.
define <4 x i64> @distance(<4 x i16> noundef %a, <4 x i16> noundef %b) {
  %x = sext <4 x i16> %a to <4 x i64>
  %y = sext <4 x i16> %b to <4 x i64>
  %d = sub <4 x i64> %x, %y
  %r = call <4 x i64> @llvm.abs.v4i64(<4 x i64> %d, i1 false)
  ret <4 x i64> %r
}
