; flags: --effort full
target triple = "x86_64-unknown-linux-gnu"

; The back end makes one load of these by itself.
define i16 @keep_joined_bytes(ptr %p) {
  %a = load i8, ptr %p
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  %b = load i8, ptr %p1
  %x = zext i8 %a to i16
  %y = zext i8 %b to i16
  %s = shl i16 %y, 8
  %r = or i16 %x, %s
  ret i16 %r
}

; The casts are free.
define i1 @keep_compared_addresses(ptr %a, ptr %b) {
  %x = ptrtoint ptr %a to i64
  %y = ptrtoint ptr %b to i64
  %r = icmp ult i64 %x, %y
  ret i1 %r
}

define i64 @cancelled_base(ptr %b, i64 %i) {
  %a = getelementptr i8, ptr %b, i64 %i
  %x = ptrtoint ptr %a to i64
  %y = ptrtoint ptr %b to i64
  %r = sub i64 %x, %y
  ret i64 %r
}
