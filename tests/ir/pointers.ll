target datalayout = "e-ni:1"

define i64 @elements_between(ptr %p, i64 %i, i64 %j) {
  %a = getelementptr inbounds i32, ptr %p, i64 %i
  %b = getelementptr inbounds i32, ptr %p, i64 %j
  %x = ptrtoint ptr %a to i64
  %y = ptrtoint ptr %b to i64
  %r = sub i64 %x, %y
  ret i64 %r
}

define i64 @index_from_its_address(ptr %b, i64 %i) {
  %a = getelementptr inbounds i64, ptr %b, i64 %i
  %x = ptrtoint ptr %a to i64
  %y = ptrtoint ptr %b to i64
  %d = sub i64 %x, %y
  %r = ashr exact i64 %d, 3
  ret i64 %r
}

define i1 @ordered_in_bounds(ptr %p, i64 %i, i64 %j) {
  %a = getelementptr inbounds i8, ptr %p, i64 %i
  %b = getelementptr inbounds i8, ptr %p, i64 %j
  %x = ptrtoint ptr %a to i64
  %y = ptrtoint ptr %b to i64
  %r = icmp ult i64 %x, %y
  ret i1 %r
}

; Either address may wrap, so only the casts go.
define i1 @ordered_anywhere(ptr %p, i64 %i, i64 %j) {
  %a = getelementptr i8, ptr %p, i64 %i
  %b = getelementptr i8, ptr %p, i64 %j
  %x = ptrtoint ptr %a to i64
  %y = ptrtoint ptr %b to i64
  %r = icmp ult i64 %x, %y
  ret i1 %r
}

define i1 @is_null(ptr %p) {
  %x = ptrtoint ptr %p to i64
  %r = icmp eq i64 %x, 0
  ret i1 %r
}

; The low half of an address can be zero.
define i1 @keep_low_half_is_zero(ptr %p) {
  %x = ptrtoint ptr %p to i32
  %r = icmp eq i32 %x, 0
  ret i1 %r
}

define i64 @misalignment(ptr align 16 %p, i64 %i) {
  %a = getelementptr i8, ptr %p, i64 %i
  %x = ptrtoint ptr %a to i64
  %r = and i64 %x, 15
  ret i64 %r
}

define i64 @masked_pointer(ptr %p) {
  %a = call ptr @llvm.ptrmask.p0.i64(ptr %p, i64 -8)
  %x = ptrtoint ptr %a to i64
  %r = and i64 %x, 7
  ret i64 %r
}

define i64 @integer_round_trip(i64 %v) {
  %p = inttoptr i64 %v to ptr
  %r = ptrtoint ptr %p to i64
  ret i64 %r
}

; The result may access another object than %p.
define ptr @keep_pointer_round_trip(ptr %p) {
  %x = ptrtoint ptr %p to i64
  %r = inttoptr i64 %x to ptr
  ret ptr %r
}

; The result has the address of %a, and the provenance of %b.
define ptr @keep_moved_to_another(ptr %a, ptr %b) {
  %x = ptrtoint ptr %a to i64
  %y = ptrtoint ptr %b to i64
  %d = sub i64 %x, %y
  %r = getelementptr i8, ptr %b, i64 %d
  ret ptr %r
}

define i1 @moved_and_compared(ptr %a, ptr %b, ptr %c) {
  %x = ptrtoint ptr %a to i64
  %y = ptrtoint ptr %b to i64
  %d = sub i64 %x, %y
  %m = getelementptr i8, ptr %b, i64 %d
  %r = icmp eq ptr %m, %c
  ret i1 %r
}

define ptr @aligned_down(ptr %p) {
  %x = ptrtoint ptr %p to i64
  %m = and i64 %x, -32
  %d = sub i64 %m, %x
  %r = getelementptr i8, ptr %p, i64 %d
  ret ptr %r
}

define ptr @moved_by_whole_elements(ptr %a, ptr %b) {
  %x = ptrtoint ptr %a to i64
  %y = ptrtoint ptr %b to i64
  %d = sub i64 %x, %y
  %n = ashr exact i64 %d, 1
  %r = getelementptr i16, ptr %b, i64 %n
  ret ptr %r
}

define i64 @chosen_address(ptr %a, ptr %b, i1 %c) {
  %x = ptrtoint ptr %a to i64
  %y = ptrtoint ptr %b to i64
  %r = select i1 %c, i64 %x, i64 %y
  ret i64 %r
}

define i1 @integers_compared_as_pointers(i64 %v, i64 %w) {
  %p = inttoptr i64 %v to ptr
  %q = inttoptr i64 %w to ptr
  %r = icmp ule ptr %p, %q
  ret i1 %r
}

define i16 @truncated_address(ptr %p) {
  %x = ptrtoint ptr %p to i64
  %r = trunc i64 %x to i16
  ret i16 %r
}

; A collector may move the object between the two casts.
define i64 @keep_non_integral(ptr addrspace(1) %p) {
  %x = ptrtoint ptr addrspace(1) %p to i64
  %y = ptrtoint ptr addrspace(1) %p to i64
  %r = sub i64 %x, %y
  ret i64 %r
}
