target datalayout = "E"

; Here the high half is the first lane, and the order of bytes is not modelled.
define float @keep_high_half_as_a_float(<2 x float> %v) {
  %w = bitcast <2 x float> %v to i64
  %s = lshr i64 %w, 32
  %t = trunc i64 %s to i32
  %r = bitcast i32 %t to float
  ret float %r
}
