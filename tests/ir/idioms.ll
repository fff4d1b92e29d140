; flags: --no-closer-look
; Folds that take several rules, each with a sibling that must stay.

; The two amounts add up to 15, so only the sign is left.
define i8 @right_shifts_around_a_trunc(i16 %v, i8 %n) {
  %first = sub i8 16, %n
  %wide = zext i8 %first to i16
  %high = lshr i16 %v, %wide
  %cut = trunc i16 %high to i8
  %second = add i8 %n, -1
  %result = lshr i8 %cut, %second
  ret i8 %result
}

; Here the truncation may cut off bits that one long shift would bring in.
define i8 @keep_right_shifts_around_a_lossy_trunc(i16 %v, i8 %n) {
  %first = sub i8 6, %n
  %wide = zext i8 %first to i16
  %high = lshr i16 %v, %wide
  %cut = trunc i16 %high to i8
  %result = lshr i8 %cut, %n
  ret i8 %result
}

define i16 @bit_is_clear(i16 %v) {
  %bit = and i16 %v, 1
  %clear = icmp eq i16 %bit, 0
  %result = zext i1 %clear to i16
  ret i16 %result
}

define i16 @keep_two_bits_are_clear(i16 %v) {
  %bits = and i16 %v, 5
  %clear = icmp eq i16 %bits, 0
  %result = zext i1 %clear to i16
  ret i16 %result
}

; The branch tests the low bit, so the mask below it is known.
define i8 @bit_known_from_a_trunc(i8 %v) {
entry:
  %odd = trunc i8 %v to i1
  br i1 %odd, label %yes, label %no

yes:
  %bit = and i8 %v, 1
  ret i8 %bit

no:
  ret i8 9
}

define i8 @keep_other_bit_after_a_trunc(i8 %v) {
entry:
  %odd = trunc i8 %v to i1
  br i1 %odd, label %yes, label %no

yes:
  %bit = and i8 %v, 2
  ret i8 %bit

no:
  ret i8 9
}
