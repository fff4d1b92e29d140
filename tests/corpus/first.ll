target datalayout = "e-n8:16:32:64"

; Twice the same fold, at two widths.
define i32 @"<img src=x onerror=document.title=1>"(i8 %x) {
  %z = zext i8 %x to i32
  %s = sext i8 %x to i32
  %r = or i32 %z, %s
  ret i32 %r
}

; With more around it.
define i64 @wider(i16 %y, i64 %k) {
  %x = add i16 %y, 5
  %z = zext i16 %x to i64
  %s = sext i16 %x to i64
  %r = or i64 %s, %z
  %m = xor i64 %r, %k
  ret i64 %m
}
