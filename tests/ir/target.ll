target triple = "x86_64-unknown-linux-gnu"

; On x86-64 both casts are free, and a mask is not.
define i64 @keep_free_casts(i64 %x) {
  %a = trunc i64 %x to i32
  %b = zext i32 %a to i64
  ret i64 %b
}

; A wider division is slower, whatever it saves.
define i64 @keep_narrow_division(i64 %x) {
  %a = trunc nuw i64 %x to i8
  %q = udiv i8 %a, 7
  %b = zext i8 %q to i64
  ret i64 %b
}

; This costs less on any target.
define i64 @cheaper(i8 %x) {
  %a = sext i8 %x to i16
  %b = sext i16 %a to i64
  ret i64 %b
}
