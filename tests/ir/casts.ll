; Two extensions are one.
define i64 @zext_twice(i8 %x) {
  %a = zext i8 %x to i33
  %b = zext i33 %a to i64
  ret i64 %b
}

; Signs and then zeros are two different things.
define i64 @keep_zext_of_sext(i8 %x) {
  %a = sext i8 %x to i32
  %b = zext i32 %a to i64
  ret i64 %b
}

; Cutting and refilling with zeros is a mask, at any width.
define i256 @mask(i256 %x) {
  %a = trunc i256 %x to i96
  %b = zext i96 %a to i256
  ret i256 %b
}

; Past the widest integer nothing is touched.
define i600 @keep_too_wide(i300 %x) {
  %a = zext i300 %x to i400
  %b = zext i400 %a to i600
  ret i600 %b
}

; The flag says that nothing is lost.
define i32 @lossless(i32 %x) {
  %a = trunc nsw i32 %x to i8
  %b = sext i8 %a to i32
  ret i32 %b
}

; The low bits of a sum need only the low bits of its operands.
define i8 @narrow_sum(i8 %x, i8 %y) {
  %a = zext i8 %x to i32
  %b = sext i8 %y to i32
  %s = add nsw i32 %a, %b
  %t = trunc i32 %s to i8
  ret i8 %t
}

; Truncating the other operand instead of the sum saves the extension.
define i8 @narrow_sum_of_wide(i8 %x, i32 %b) {
  %a = zext i8 %x to i32
  %s = add i32 %a, %b
  %t = trunc i32 %s to i8
  ret i8 %t
}

; A second use keeps the wide sum and the extension alive, so the same change would only add work.
define i8 @keep_sum_with_other_use(i8 %x, i32 %b) {
  %a = zext i8 %x to i32
  %s = add i32 %a, %b
  call void (...) @use(i32 %s)
  %t = trunc i32 %s to i8
  ret i8 %t
}

; A quotient of bytes is a byte.
define i8 @narrow_division(i8 %x, i8 %y) {
  %a = zext i8 %x to i16
  %b = zext i8 %y to i16
  %q = udiv i16 %a, %b
  %t = trunc i16 %q to i8
  ret i8 %t
}

; In eight bits, -128 / -1 would be undefined.
define i8 @keep_signed_division(i8 %x, i8 %y) {
  %a = sext i8 %x to i16
  %b = sext i8 %y to i16
  %q = sdiv i16 %a, %b
  %t = trunc i16 %q to i8
  ret i8 %t
}

; The cast goes only if both of its users change.
define i1 @users_together(i8 %x) {
  %w = zext i8 %x to i32
  %a = icmp eq i32 %w, 10
  call void (...) @use(i1 %a)
  %b = icmp ugt i32 %w, 99
  ret i1 %b
}

; A boolean that is widened and tested again.
define i1 @retested(i32 %x, i32 %y) {
  %c = icmp slt i32 %x, %y
  %w = zext i1 %c to i32
  %z = icmp eq i32 %w, 0
  ret i1 %z
}

; A function that asks not to be optimized.
define i64 @keep_optnone(i8 %x) noinline optnone {
  %a = zext i8 %x to i32
  %b = zext i32 %a to i64
  ret i64 %b
}

declare void @use(...)
