; What only the closer look finds: code that is far from a cast, and folds that no rule says.

define i32 @cast_only_in_the_condition(i32 %x) {
  %byte = trunc i32 %x to i8
  %is_nine = icmp eq i8 %byte, 9
  br i1 %is_nine, label %nine, label %other
nine:
  %nibble = and i32 %x, 15
  ret i32 %nibble
other:
  ret i32 0
}

define i8 @arithmetic_apart_from_the_cast(i8 %x, i16 %y, ptr %out) {
  %narrow = trunc i16 %y to i8
  store i8 %narrow, ptr %out
  %thrice = mul i8 %x, 3
  %fifteen_times = mul i8 %thrice, 5
  ret i8 %fifteen_times
}

; A function without any cast is not searched.
define i8 @keep_arithmetic_without_a_cast(i8 %x) {
  %thrice = mul i8 %x, 3
  %fifteen_times = mul i8 %thrice, 5
  ret i8 %fifteen_times
}

define i1 @bound_on_a_product(i8 %x) {
  %wide = zext i8 %x to i32
  %scaled = mul i32 %wide, 12
  %is_small = icmp ult i32 %scaled, 100
  ret i1 %is_small
}

; A rule finds this, but its proof has two dividers.
define i32 @quotient_rounded_up(i8 range(i8 0, 100) %bytes) {
  %words = udiv i8 %bytes, 6
  %rest = urem i8 %bytes, 6
  %has_rest = icmp ne i8 %rest, 0
  %one_more = zext i1 %has_rest to i8
  %count = add i8 %words, %one_more
  %wide = zext i8 %count to i32
  ret i32 %wide
}
