; A double holds any sum of two words.
define i32 @sum_of_converted_integers(i32 %a, i32 %b) {
  %x = sitofp i32 %a to double
  %y = sitofp i32 %b to double
  %s = fadd double %x, %y
  %r = fptosi double %s to i32
  ret i32 %r
}

; A float does not hold every word.
define i32 @keep_round_trip_that_rounds(i32 %a) {
  %x = sitofp i32 %a to float
  %r = fptosi float %x to i32
  ret i32 %r
}

; The conversion back does not see that zero times -3 is -0.
define i16 @product_converted_back(i16 %a) {
  %x = sitofp i16 %a to float
  %s = fmul float %x, -3.0
  %r = fptosi float %s to i16
  ret i16 %r
}

; Here the -0 is the result.
define float @keep_product_with_negative_zero(i8 %a) {
  %x = sitofp i8 %a to float
  %r = fmul float %x, -3.0
  ret float %r
}

; The quotient is never rounded to a whole number.
define i32 @quotient_converted_back(i32 %a) {
  %x = sitofp i32 %a to double
  %s = fdiv double %x, 10.0
  %r = fptosi double %s to i32
  ret i32 %r
}

; Rounding a quarter down is a shift.
define i16 @floor_of_a_quarter(i16 %a) {
  %x = sitofp i16 %a to float
  %s = fmul float %x, 0.25
  %f = call float @llvm.floor.f32(float %s)
  %r = fptosi float %f to i16
  ret i16 %r
}

; Two exact halves add up to the whole.
define double @halves_joined_in_a_double(i32 noundef %a) {
  %h = lshr i32 %a, 16
  %l = and i32 %a, 65535
  %x = uitofp i32 %h to double
  %y = uitofp i32 %l to double
  %m = fmul double %x, 65536.0
  %r = fadd double %m, %y
  ret double %r
}

; The same holds lane by lane.
define <4 x i16> @sum_in_each_lane(<4 x i8> %a, <4 x i8> %b) {
  %x = uitofp <4 x i8> %a to <4 x float>
  %y = uitofp <4 x i8> %b to <4 x float>
  %s = fadd <4 x float> %x, %y
  %r = fptoui <4 x float> %s to <4 x i16>
  ret <4 x i16> %r
}

; Exact conversions compare as their integers do.
define i1 @comparison_of_converted_integers(i16 %a, i16 %b) {
  %x = sitofp i16 %a to float
  %y = sitofp i16 %b to float
  %r = fcmp oge float %x, %y
  ret i1 %r
}

; A conversion that rounds still keeps the order.
define i1 @comparison_with_a_constant(i64 %a) {
  %x = sitofp i64 %a to float
  %r = fcmp ogt float %x, 100.5
  ret i1 %r
}

; Only the second step rounds.
define float @exact_conversion_narrowed(i32 %a) {
  %x = sitofp i32 %a to double
  %r = fptrunc double %x to float
  ret float %r
}

; Both steps round.
define float @keep_two_roundings(i64 %a) {
  %x = sitofp i64 %a to double
  %r = fptrunc double %x to float
  ret float %r
}

; A double has precision enough for one operation on floats.
define float @difference_in_double(float %a, float %b) {
  %x = fpext float %a to double
  %y = fpext float %b to double
  %s = fsub double %x, %y
  %r = fptrunc double %s to float
  ret float %r
}

; That holds for a quotient too, and for operands that are small integers.
define float @quotient_in_double(float %a, i16 %b) {
  %x = fpext float %a to double
  %y = sitofp i16 %b to double
  %s = fdiv double %x, %y
  %r = fptrunc double %s to float
  ret float %r
}

; A float holds both constants.
define <2 x float> @product_in_double(<2 x float> %a, <2 x float> %b) {
  %x = fpext <2 x float> %a to <2 x double>
  %s = fmul nnan ninf <2 x double> %x, <double 1.5, double -3.0>
  %t = fptrunc <2 x double> %s to <2 x float>
  %r = fadd <2 x float> %t, %b
  ret <2 x float> %r
}

; A double keeps more of the sum than a float would.
define float @keep_two_operations_in_double(float %a) {
  %x = fpext float %a to double
  %s = fadd double %x, 1.0
  %t = fmul double %s, 3.0
  %r = fptrunc double %t to float
  ret float %r
}

; No float is this constant.
define float @keep_constant_of_a_double(float %a) {
  %x = fpext float %a to double
  %s = fmul double %x, 0x3FB999999999999A
  %r = fptrunc double %s to float
  ret float %r
}

; No float lies between the constant and the next float.
define i1 @comparison_with_a_constant_of_a_double(float %a) {
  %x = fpext float %a to double
  %r = fcmp olt double %x, 0x3FB999999999999A
  ret i1 %r
}

; The narrow sum can be infinite where the wide one is not.
define float @sum_loses_ninf(float %a, float %b) {
  %x = fpext float %a to double
  %y = fpext float %b to double
  %s = fadd ninf double %x, %y
  %r = fptrunc double %s to float
  ret float %r
}

; A new sum would lose the flag, which later passes need.
define float @keep_arithmetic_that_may_be_rearranged(float %a, float %b) {
  %x = fpext float %a to double
  %y = fpext float %b to double
  %s = fadd reassoc double %x, %y
  %r = fptrunc double %s to float
  ret float %r
}

; A NaN may pass through both unchanged.
define float @widened_and_narrowed(float %a) {
  %x = fpext float %a to double
  %r = fptrunc double %x to float
  ret float %r
}

; The result must follow the NaN that the call sees.
define float @keep_nan_that_is_seen_elsewhere(float %a) {
  %x = fpext float %a to double
  call void @use(double %x)
  %r = fptrunc double %x to float
  ret float %r
}

; The conversions may raise exceptions here.
define float @keep_in_strict_function(float %a) strictfp {
  %x = fpext float %a to double
  %r = fptrunc double %x to float
  ret float %r
}

; A denormal comes back as zero here.
define float @keep_where_denormals_are_flushed(float %a) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %x = fpext float %a to double
  %r = fptrunc double %x to float
  ret float %r
}

; Both turn a NaN into zero.
define i8 @clamp_and_conversion(float %a) {
  %x = call float @llvm.maxnum.f32(float %a, float 0.0)
  %y = call float @llvm.minnum.f32(float %x, float 255.0)
  %r = fptoui float %y to i8
  ret i8 %r
}

; This clamp turns a NaN into -128.
define i8 @keep_clamp_that_moves_a_nan(float %a) {
  %x = call float @llvm.maxnum.f32(float %a, float -128.0)
  %r = call i8 @llvm.fptosi.sat.i8.f32(float %x)
  ret i8 %r
}

; The attribute rules the NaN out.
define i8 @clamp_of_a_number(float nofpclass(nan) %a) {
  %x = call float @llvm.minnum.f32(float %a, float 127.0)
  %y = call float @llvm.maxnum.f32(float %x, float -128.0)
  %r = fptosi float %y to i8
  ret i8 %r
}

; This is copysign.
define float @sign_bit_on_one(float %a) {
  %b = bitcast float %a to i32
  %c = and i32 %b, -2147483648
  %d = or i32 %c, 1065353216
  %r = bitcast i32 %d to float
  ret float %r
}

; Only a NaN has them.
define i1 @bits_above_infinity(float %a) {
  %x = bitcast float %a to i32
  %s = and i32 %x, 2147483647
  %r = icmp ugt i32 %s, 2139095040
  ret i1 %r
}

declare void @use(double)

; The back end would compile an `fcmp` here as if there were no NaNs.
define i1 @keep_test_of_bits_where_nans_are_ignored(float %x) "no-nans-fp-math"="true" {
  %bits = bitcast float %x to i32
  %magnitude = and i32 %bits, 2147483647
  %r = icmp ugt i32 %magnitude, 2139095040
  ret i1 %r
}
