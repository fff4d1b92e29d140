target datalayout = "E"

; Here the high half is the first lane, and the order of bytes is not modelled.
define float @keep_high_half_as_a_float(<2 x float> %v) {
  %w = bitcast <2 x float> %v to i64
  %s = lshr i64 %w, 32
  %t = trunc i64 %s to i32
  %r = bitcast i32 %t to float
  ret float %r
}

; On a little-endian target this would become a bitcast.
define i16 @keep_first_lane_as_low_byte(<2 x i8> %v) {
  %first = extractelement <2 x i8> %v, i32 0
  %second = extractelement <2 x i8> %v, i32 1
  %low = zext i8 %first to i16
  %wide = zext i8 %second to i16
  %high = shl i16 %wide, 8
  %r = or i16 %high, %low
  ret i16 %r
}
