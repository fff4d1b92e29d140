; flags: --no-closer-look
; Distances, borrows, rotations and comparisons that are spelled in a wider type. The rules alone must find these.

define i16 @distance(i16 noundef %a, i16 noundef %b) {
  %x = zext i16 %a to i32
  %y = zext i16 %b to i32
  %difference = sub i32 %x, %y
  %magnitude = call i32 @llvm.abs.i32(i32 %difference, i1 false)
  %narrow = trunc i32 %magnitude to i16
  ret i16 %narrow
}

define i128 @borrow_as_mask(i64 %a, i64 %b) {
  %x = zext i64 %a to i128
  %y = zext i64 %b to i128
  %difference = sub i128 %x, %y
  %mask = ashr i128 %difference, 64
  ret i128 %mask
}

; This shift keeps a bit of the difference itself.
define i128 @keep_more_than_the_borrow(i64 %a, i64 %b) {
  %x = zext i64 %a to i128
  %y = zext i64 %b to i128
  %difference = sub i128 %x, %y
  %top = ashr i128 %difference, 63
  ret i128 %top
}

define i16 @rotation_by_a_byte_amount(i16 %word, i8 %amount) {
  %up = and i8 %amount, 15
  %opposite = sub i8 32, %amount
  %down = and i8 %opposite, 15
  %wide_up = zext i8 %up to i16
  %wide_down = zext i8 %down to i16
  %high = shl i16 %word, %wide_up
  %low = lshr i16 %word, %wide_down
  %rotated = or i16 %high, %low
  ret i16 %rotated
}

; The two amounts add up to 17.
define i16 @keep_shifts_that_leave_a_gap(i16 %word, i8 %amount) {
  %up = and i8 %amount, 15
  %opposite = sub i8 33, %amount
  %down = and i8 %opposite, 15
  %wide_up = zext i8 %up to i16
  %wide_down = zext i8 %down to i16
  %high = shl i16 %word, %wide_up
  %low = lshr i16 %word, %wide_down
  %rotated = or i16 %high, %low
  ret i16 %rotated
}

define i8 @order_against_a_constant(i16 %x) {
  %at_most = icmp ult i16 %x, 21
  %differs = icmp ne i16 %x, 20
  %below = sext i1 %differs to i8
  %order = select i1 %at_most, i8 %below, i8 1
  ret i8 %order
}

; InstCombine would expand `select %skip, 0, (zext %flag)`, so the result has its form.
define i32 @flag_unless_skipped(i1 noundef %flag, i1 noundef %skip) {
  %number = zext i1 %flag to i32
  %ones = zext i1 %skip to i32
  %mask = add i32 %ones, -1
  %kept = and i32 %number, %mask
  ret i32 %kept
}

; Rounding this quotient up by adding 5 first could wrap.
define i8 @keep_quotient_rounded_up_of_any_number(i8 %bytes) {
  %words = udiv i8 %bytes, 6
  %rest = urem i8 %bytes, 6
  %has_rest = icmp ne i8 %rest, 0
  %one_more = zext i1 %has_rest to i8
  %count = add i8 %words, %one_more
  ret i8 %count
}
