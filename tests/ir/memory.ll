declare void @use(i32)
declare void @may_not_return() memory(none)

define i16 @joined_bytes(ptr %p) {
  %a = load i8, ptr %p
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  %b = load i8, ptr %p1
  %x = zext i8 %a to i16
  %y = zext i8 %b to i16
  %s = shl i16 %y, 8
  %r = or i16 %x, %s
  ret i16 %r
}

define i32 @signed_pair_high_byte_first(ptr %p) {
  %a = load i8, ptr %p
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  %b = load i8, ptr %p1
  %x = sext i8 %a to i32
  %y = zext i8 %b to i32
  %s = shl nsw i32 %x, 8
  %r = add i32 %s, %y
  ret i32 %r
}

define i32 @pair_among_other_terms(ptr %p, i32 %other) {
  %a = load i8, ptr %p
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  %b = load i8, ptr %p1
  %x = zext i8 %a to i32
  %y = zext i8 %b to i32
  %s = shl i32 %x, 16
  %t = shl i32 %y, 24
  %u = or i32 %other, %s
  %r = or i32 %u, %t
  ret i32 %r
}

define i64 @exchanged_words(ptr %p) {
  %a = load i32, ptr %p, align 8
  %p4 = getelementptr inbounds i8, ptr %p, i64 4
  %b = load i32, ptr %p4
  %x = zext i32 %a to i64
  %y = zext i32 %b to i64
  %s = shl i64 %x, 32
  %r = or i64 %s, %y
  ret i64 %r
}

; The store may change the second byte.
define i16 @keep_joined_across_a_store(ptr %p, ptr %q) {
  %a = load i8, ptr %p
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  store i8 0, ptr %q
  %b = load i8, ptr %p1
  %x = zext i8 %a to i16
  %y = zext i8 %b to i16
  %s = shl i16 %y, 8
  %r = or i16 %x, %s
  ret i16 %r
}

define i16 @joined_across_a_store_elsewhere(ptr noalias %p, ptr %q) {
  %a = load i8, ptr %p
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  store i8 0, ptr %q
  %b = load i8, ptr %p1
  %x = zext i8 %a to i16
  %y = zext i8 %b to i16
  %s = shl i16 %y, 8
  %r = or i16 %x, %s
  ret i16 %r
}

; The call may not return, and the second byte may not exist.
define i16 @keep_joined_across_a_call(ptr %p) {
  %a = load i8, ptr %p
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  call void @may_not_return()
  %b = load i8, ptr %p1
  %x = zext i8 %a to i16
  %y = zext i8 %b to i16
  %s = shl i16 %y, 8
  %r = or i16 %x, %s
  ret i16 %r
}

define i16 @keep_volatile_bytes(ptr %p) {
  %a = load i8, ptr %p
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  %b = load volatile i8, ptr %p1
  %x = zext i8 %a to i16
  %y = zext i8 %b to i16
  %s = shl i16 %y, 8
  %r = or i16 %x, %s
  ret i16 %r
}

define i16 @keep_under_a_sanitizer(ptr %p) sanitize_address {
  %a = load i8, ptr %p
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  %b = load i8, ptr %p1
  %x = zext i8 %a to i16
  %y = zext i8 %b to i16
  %s = shl i16 %y, 8
  %r = or i16 %x, %s
  ret i16 %r
}

define i32 @masked_load(ptr %p) {
  %v = load i32, ptr %p
  %r = and i32 %v, 65535
  ret i32 %r
}

define i8 @third_byte(ptr %p) {
  %v = load i32, ptr %p
  %s = lshr i32 %v, 16
  %r = trunc i32 %s to i8
  ret i8 %r
}

; The wide load stays, so a narrow one would be one more.
define i8 @keep_byte_of_a_load_with_another_use(ptr %p) {
  %v = load i32, ptr %p
  call void @use(i32 %v)
  %r = trunc i32 %v to i8
  ret i8 %r
}

define i1 @tested_bit(ptr %p) {
  %v = load i64, ptr %p
  %m = and i64 %v, 4
  %r = icmp eq i64 %m, 0
  ret i1 %r
}

define i1 @magic_number(ptr %p) {
  %a = load i8, ptr %p
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  %b = load i8, ptr %p1
  %c = icmp eq i8 %a, 80
  %d = icmp eq i8 %b, 75
  %r = and i1 %c, %d
  ret i1 %r
}

define i1 @either_is_set(ptr %p) {
  %a = load i8, ptr %p
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  %b = load i8, ptr %p1
  %o = or i8 %a, %b
  %r = icmp ne i8 %o, 0
  ret i1 %r
}

define i1 @lowest_bit(ptr %p) {
  %v = load i16, ptr %p
  %r = trunc i16 %v to i1
  ret i1 %r
}

define ptr @offset_in_two_steps(ptr %p, ptr %base) {
  %a = load i8, ptr %p
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  %b = load i8, ptr %p1
  %x = zext i8 %a to i64
  %y = zext i8 %b to i64
  %m = getelementptr i8, ptr %base, i64 %x
  %r = getelementptr [256 x i8], ptr %m, i64 %y
  ret ptr %r
}

define void @exchanged_in_place(ptr %p) {
  %a = load i8, ptr %p, !noundef !{}
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  %b = load i8, ptr %p1, !noundef !{}
  store i8 %b, ptr %p
  store i8 %a, ptr %p1
  ret void
}

define float @loaded_bits(ptr %p) {
  %v = load i32, ptr %p
  %r = bitcast i32 %v to float
  ret float %r
}

define i16 @first_lane(ptr %p) {
  %v = load <4 x i16>, ptr %p
  %r = extractelement <4 x i16> %v, i64 0
  ret i16 %r
}

define void @split_stores(ptr %p, i16 %v) {
  %a = trunc i16 %v to i8
  store i8 %a, ptr %p
  %s = lshr i16 %v, 8
  %b = trunc i16 %s to i8
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  store i8 %b, ptr %p1
  ret void
}

; The load may see the first byte.
define i8 @keep_split_around_a_load(ptr %p, ptr %q, i16 %v) {
  %a = trunc i16 %v to i8
  store i8 %a, ptr %p
  %r = load i8, ptr %q
  %s = lshr i16 %v, 8
  %b = trunc i16 %s to i8
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  store i8 %b, ptr %p1
  ret i8 %r
}

; One poison byte would spoil the other.
define void @keep_unrelated_bytes(ptr %p, i32 %v, i32 %w) {
  %a = trunc i32 %v to i8
  store i8 %a, ptr %p
  %b = trunc i32 %w to i8
  %p1 = getelementptr inbounds i8, ptr %p, i64 1
  store i8 %b, ptr %p1
  ret void
}

define void @stored_lanes(ptr %p, <2 x i32> %v) {
  %a = extractelement <2 x i32> %v, i64 0
  store i32 %a, ptr %p
  %b = extractelement <2 x i32> %v, i64 1
  %p4 = getelementptr inbounds i8, ptr %p, i64 4
  store i32 %b, ptr %p4
  ret void
}

define void @replaced_half(ptr %p, i16 %v) {
  %old = load i32, ptr %p
  %low = and i32 %old, 65535
  %w = zext i16 %v to i32
  %s = shl i32 %w, 16
  %new = or i32 %low, %s
  store i32 %new, ptr %p
  ret void
}

define void @set_bit(ptr %p) {
  %old = load i32, ptr %p
  %new = or i32 %old, 2
  store i32 %new, ptr %p
  ret void
}

; The other half comes from elsewhere, so it must be stored too.
define void @keep_replaced_half_of_a_copy(ptr %p, ptr %q, i16 %v) {
  %old = load i32, ptr %q
  %high = and i32 %old, -65536
  %w = zext i16 %v to i32
  %new = or i32 %high, %w
  store i32 %new, ptr %p
  ret void
}
