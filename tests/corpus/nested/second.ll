; LLVM folds this one when it runs again.
define i1 @late(i8 %x) {
  %w = zext i8 %x to i32
  %c = icmp ult i32 %w, 77
  ret i1 %c
}

; It needs a fact, which becomes the precondition.
define i32 @offset(i32 range(i32 40, 42) %x) {
  %c = icmp ne i32 %x, 40
  %r = zext i1 %c to i32
  ret i32 %r
}
