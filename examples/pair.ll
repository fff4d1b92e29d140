; Is a sum of extensions the extension of the sum? Not if the narrow sum wraps.
define i16 @src(i8 %a, i8 %b) {
  %x = zext i8 %a to i16
  %y = zext i8 %b to i16
  %sum = add i16 %x, %y
  ret i16 %sum
}

define i16 @tgt(i8 %a, i8 %b) {
  %narrow = add i8 %a, %b
  %sum = zext i8 %narrow to i16
  ret i16 %sum
}
