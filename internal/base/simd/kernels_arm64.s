// The NEON kernels, in ARMv8.0 instructions alone. dispatch_arm64.go says what each computes.

#include "textflag.h"

// Go's assembler lacks these. They take register numbers, with the destination last.
#define OP2(code, n, d)    WORD $(code | (n)<<5 | (d))
#define OP3(code, m, n, d) WORD $(code | (m)<<16 | (n)<<5 | (d))

#define FADD_S4(m, n, d)   OP3(0x4E20D400, m, n, d)
#define FSUB_S4(m, n, d)   OP3(0x4EA0D400, m, n, d)
#define FMUL_S4(m, n, d)   OP3(0x6E20DC00, m, n, d)
#define FCMGT_S4(m, n, d)  OP3(0x6EA0E400, m, n, d) // n > m
#define SCVTF_S4(n, d)     OP2(0x4E21D800, n, d)
#define FMINV_S4(n, d)     OP2(0x6EB0F800, n, d)
#define FMAXV_S4(n, d)     OP2(0x6E30F800, n, d)
#define FADD_D2(m, n, d)   OP3(0x4E60D400, m, n, d)
#define FSUB_D2(m, n, d)   OP3(0x4EE0D400, m, n, d)
#define FMUL_D2(m, n, d)   OP3(0x6E60DC00, m, n, d)
#define FMLA_D2(m, n, d)   OP3(0x4E60CC00, m, n, d)
#define FCVTL_D2(n, d)     OP2(0x0E617800, n, d)
#define FCVTL2_D2(n, d)    OP2(0x4E617800, n, d)
#define SMULL_H8(m, n, d)  OP3(0x0E20C000, m, n, d)
#define SMULL2_H8(m, n, d) OP3(0x4E20C000, m, n, d)
#define SMLAL2_H8(m, n, d) OP3(0x4E208000, m, n, d)
#define SADALP_S4(n, d)    OP2(0x4E606800, n, d)

// Go's assembler has these, but not by number.
#define ZERO(d)            OP3(0x6E201C00, d, d, d)
#define SUB_S4(m, n, d)    OP3(0x6EA08400, m, n, d)

// V16 to V23 hold 16 float64 sums, or a value for each of 32 rows.
#define EACH(STEP) STEP(16); STEP(17); STEP(18); STEP(19); STEP(20); STEP(21); STEP(22); STEP(23)
#define STORE(to) VST1.P [V16.S4, V17.S4, V18.S4, V19.S4], 64(to); VST1.P [V20.S4, V21.S4, V22.S4, V23.S4], 64(to)

// WIDEN loads four elements from R0 into V0 and V1, and four from R1 into V2 and V3.
#define WIDEN \
	VLD1.P 16(R0), [V4.S4]; \
	VLD1.P 16(R1), [V5.S4]; \
	FCVTL_D2(4, 0); FCVTL2_D2(4, 1); FCVTL_D2(5, 2); FCVTL2_D2(5, 3)

#define PRODUCTS(d) WIDEN; FMLA_D2(0, 2, d); FMLA_D2(1, 3, d+1)

// func productsNEON(a, b []float32, sum *[16]float64)
TEXT ·productsNEON(SB), NOSPLIT, $0-56
	MOVD a_base+0(FP), R0
	MOVD a_len+8(FP), R2
	MOVD b_base+24(FP), R1
	MOVD sum+48(FP), R3
	EACH(ZERO)

next:
	PRODUCTS(16); PRODUCTS(18); PRODUCTS(20); PRODUCTS(22)
	SUBS $16, R2
	BNE  next
	STORE(R3)
	RET

#define ZERO_TWO(d) ZERO(d); ZERO(d+8)
#define WITH_SQUARES(d) PRODUCTS(d); FMLA_D2(2, 2, d+8); FMLA_D2(3, 3, d+9)

// func productsAndSquaresNEON(a, b []float32, ab, bb *[16]float64)
TEXT ·productsAndSquaresNEON(SB), NOSPLIT, $0-64
	MOVD a_base+0(FP), R0
	MOVD a_len+8(FP), R2
	MOVD b_base+24(FP), R1
	MOVD ab+48(FP), R3
	MOVD bb+56(FP), R4
	EACH(ZERO_TWO)

next:
	WITH_SQUARES(16); WITH_SQUARES(18); WITH_SQUARES(20); WITH_SQUARES(22)
	SUBS   $16, R2
	BNE    next
	STORE(R3)
	VST1.P [V24.S4, V25.S4, V26.S4, V27.S4], 64(R4)
	VST1   [V28.S4, V29.S4, V30.S4, V31.S4], (R4)
	RET

// Not fused: each square must round as it does in Go.
#define SQUARE(a, b, d) FSUB_D2(b, a, a); FMUL_D2(a, a, a); FADD_D2(a, d, d)
#define DIFFERENCES(d) WIDEN; SQUARE(0, 2, d); SQUARE(1, 3, d+1)

// func squaredDifferencesNEON(a, b []float32, sum *[16]float64)
TEXT ·squaredDifferencesNEON(SB), NOSPLIT, $0-56
	MOVD a_base+0(FP), R0
	MOVD a_len+8(FP), R2
	MOVD b_base+24(FP), R1
	MOVD sum+48(FP), R3
	EACH(ZERO)

next:
	DIFFERENCES(16); DIFFERENCES(18); DIFFERENCES(20); DIFFERENCES(22)
	SUBS $16, R2
	BNE  next
	STORE(R3)
	RET

// A stored code is at most 127, so it may be taken as signed, and two products fit 16 bits.
#define MULTIPLY_CODES(i) SMULL_H8(i, 4+i, 8+i); SMLAL2_H8(i, 4+i, 8+i); SADALP_S4(8+i, 16+i)

// func dotCodesNEON(codes []int8, record *byte) int32
TEXT ·dotCodesNEON(SB), NOSPLIT, $0-36
	MOVD codes_base+0(FP), R0
	MOVD codes_len+8(FP), R2
	MOVD record+24(FP), R1
	ZERO(16); ZERO(17); ZERO(18); ZERO(19)

next:
	VLD1.P 64(R0), [V0.B16, V1.B16, V2.B16, V3.B16]
	VLD1.P 64(R1), [V4.B16, V5.B16, V6.B16, V7.B16]
	MULTIPLY_CODES(0); MULTIPLY_CODES(1); MULTIPLY_CODES(2); MULTIPLY_CODES(3)
	SUBS   $64, R2
	BNE    next
	VADD   V17.S4, V16.S4, V16.S4
	VADD   V19.S4, V18.S4, V18.S4
	VADD   V18.S4, V16.S4, V16.S4
	VADDV  V16.S4, V0
	VMOV   V0.S[0], R0
	MOVW   R0, ret+32(FP)
	RET

// COLUMN loads the next four values of a block's or a tile's columns from R1 into V0.
#define COLUMN VLD1.P 16(R1), [V0.S4]

// The point, the square and the linear factor are in V4, V5 and V6.
#define WIDE_TERM(d) COLUMN; FSUB_S4(4, 0, 0); FMUL_S4(5, 0, 1); FADD_S4(6, 1, 1); FMUL_S4(0, 1, 1); FADD_S4(1, d, d)

// ADD_WIDE adds the terms of R7 wide columns, whose parts are at R6.
#define ADD_WIDE \
	CBZ     R7, narrow;     \
wide:                       \
	ADD     $16, R6, R8;    \
	ADD     $32, R6, R9;    \
	VLD1R.P 4(R6), [V4.S4]; \
	VLD1R   (R8), [V5.S4];  \
	VLD1R   (R9), [V6.S4];  \
	EACH(WIDE_TERM);        \
	SUBS    $1, R7;         \
	BNE     wide;           \
narrow:

// Four rows' codes against the query's four in V3.
#define MULTIPLY_GROUP(d) \
	VLD1.P 16(R1), [V0.B16];                \
	SMULL_H8(3, 0, 1); SMULL2_H8(3, 0, 2);  \
	VADDP  V2.H8, V1.H8, V1.H8;             \
	SADALP_S4(1, d)

// The query's offset, scale and bias are in V4, V5 and V6.
#define SCALE_DOTS(d) SUB_S4(4, d, d); SCVTF_S4(d, d); COLUMN; FMUL_S4(5, 0, 0); FMUL_S4(0, d, d)
#define BIAS_DOTS(d) COLUMN; FADD_S4(6, 0, 0); FADD_S4(0, d, d)

// func tileNEON(codes []int8, tile *byte, wide *[3][4]float32, wideCount int, out *[32]float32, offset int32, scale, bias float32)
TEXT ·tileNEON(SB), NOSPLIT, $0-68
	MOVD codes_base+0(FP), R0
	MOVD codes_len+8(FP), R2
	MOVD tile+24(FP), R1
	MOVD wide+32(FP), R6
	MOVD wideCount+40(FP), R7
	MOVD out+48(FP), R3
	EACH(ZERO)

next:
	VLD1R.P 4(R0), [V3.S4]
	EACH(MULTIPLY_GROUP)
	SUBS    $4, R2
	BNE     next

	MOVW  offset+56(FP), R4
	FMOVS scale+60(FP), F5
	FMOVS bias+64(FP), F6
	VDUP  R4, V4.S4
	VDUP  V5.S[0], V5.S4
	VDUP  V6.S[0], V6.S4
	EACH(SCALE_DOTS)
	EACH(BIAS_DOTS)
	ADD_WIDE
	STORE(R3)
	RET

// The query's shift and scale and the visit's base are in V4, V5 and V6.
#define SCALE_SUMS(d) SCVTF_S4(d, d); FSUB_S4(4, d, d); FMUL_S4(5, d, d); COLUMN; FMUL_S4(0, d, d)
#define BIAS_SUMS(d) COLUMN; FADD_S4(0, d, d); FADD_S4(6, d, d)

// The bound is in V4, the bits of these four rows in V5, and the bits so far in V6.
#define MARK_NEAR(d) FCMGT_S4(d, 4, 0); VAND V5.B16, V0.B16, V0.B16; VORR V0.B16, V6.B16, V6.B16; VSHL $4, V5.S4, V5.S4

// func blockNEON(tables []byte, block *byte, wide *[3][4]float32, wideCount int, out *[32]float32, shift, scale, base, bound float32) (near uint32)
TEXT ·blockNEON(SB), NOSPLIT, $0-76
	MOVD  tables_base+0(FP), R0
	MOVD  tables_len+8(FP), R2
	MOVD  block+24(FP), R1
	MOVD  wide+32(FP), R6
	MOVD  wideCount+40(FP), R7
	MOVD  out+48(FP), R3
	VMOVI $15, V7.B16
	ZERO(8); ZERO(9); ZERO(10); ZERO(11)

next:
	VLD1.P 16(R0), [V2.B16]
	VLD1.P 16(R1), [V0.B16]
	VUSHR  $4, V0.B16, V1.B16
	VAND   V7.B16, V0.B16, V0.B16
	VTBL   V0.B16, [V2.B16], V0.B16
	VTBL   V1.B16, [V2.B16], V1.B16
	VADD   V0.H8, V8.H8, V8.H8      // even bytes, and 256 times the odd ones, which come off below
	VUSRA  $8, V0.H8, V9.H8
	VADD   V1.H8, V10.H8, V10.H8
	VUSRA  $8, V1.H8, V11.H8
	SUBS   $16, R2
	BNE    next

	VSHL   $8, V9.H8, V0.H8
	VSHL   $8, V11.H8, V1.H8
	VSUB   V0.H8, V8.H8, V8.H8
	VSUB   V1.H8, V10.H8, V10.H8
	VUXTL  V8.H4, V16.S4
	VUXTL2 V8.H8, V17.S4
	VUXTL  V9.H4, V18.S4
	VUXTL2 V9.H8, V19.S4
	VUXTL  V10.H4, V20.S4
	VUXTL2 V10.H8, V21.S4
	VUXTL  V11.H4, V22.S4
	VUXTL2 V11.H8, V23.S4

	FMOVS shift+56(FP), F4
	FMOVS scale+60(FP), F5
	FMOVS base+64(FP), F6
	VDUP  V4.S[0], V4.S4
	VDUP  V5.S[0], V5.S4
	VDUP  V6.S[0], V6.S4
	EACH(SCALE_SUMS)
	EACH(BIAS_SUMS)
	ADD_WIDE
	STORE(R3)

	FMOVS bound+68(FP), F4
	VDUP  V4.S[0], V4.S4
	VMOVQ $0x0000000200000001, $0x0000000800000004, V5
	ZERO(6)
	EACH(MARK_NEAR)
	VADDV V6.S4, V0
	VMOV  V0.S[0], R0
	MOVW  R0, near+72(FP)
	RET

// A comparison with NaN is false, so these leave it out. They take the next four values from R1.
#define LOWER(d, to) FCMGT_S4(0, d, 1); VBIT V1.B16, V0.B16, to.B16
#define RAISE(d, to) FCMGT_S4(d, 0, 1); VBIT V1.B16, V0.B16, to.B16

// func valueRange(values []float32) (least, most float32)
TEXT ·valueRange(SB), NOSPLIT, $0-32
	MOVD values_base+0(FP), R1
	MOVD values_len+8(FP), R2
	MOVW $0x7f800000, R3
	VDUP R3, V16.S4
	VDUP R3, V17.S4
	MOVW $0xff800000, R3
	VDUP R3, V18.S4
	VDUP R3, V19.S4

next:
	COLUMN; LOWER(16, V16); RAISE(18, V18)
	COLUMN; LOWER(17, V17); RAISE(19, V19)
	SUBS  $8, R2
	BNE   next
	VMOV  V17.B16, V0.B16
	LOWER(16, V16)
	VMOV  V19.B16, V0.B16
	RAISE(18, V18)
	FMINV_S4(16, 0)
	FMAXV_S4(18, 1)
	FMOVS F0, least+24(FP)
	FMOVS F1, most+28(FP)
	RET

#define COUNT(i) FCMGT_S4(i, 4, i); SUB_S4(i, 16+i, 16+i)

// func countBelow(values []float32, bound float32) int
TEXT ·countBelow(SB), NOSPLIT, $0-40
	MOVD  values_base+0(FP), R1
	MOVD  values_len+8(FP), R2
	FMOVS bound+24(FP), F4
	VDUP  V4.S[0], V4.S4
	ZERO(16); ZERO(17); ZERO(18); ZERO(19)

next:
	VLD1.P 64(R1), [V0.S4, V1.S4, V2.S4, V3.S4]
	COUNT(0); COUNT(1); COUNT(2); COUNT(3)
	SUBS   $16, R2
	BNE    next
	VADD   V17.S4, V16.S4, V16.S4
	VADD   V19.S4, V18.S4, V18.S4
	VADD   V18.S4, V16.S4, V16.S4
	VADDV  V16.S4, V0
	VMOV   V0.S[0], R0
	MOVD   R0, ret+32(FP)
	RET

// func prefetch(start *byte, size int)
TEXT ·prefetch(SB), NOSPLIT, $0-16
	MOVD start+0(FP), R0
	MOVD size+8(FP), R1
	ADD  R0, R1
	AND  $-64, R0

next:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	CMP  R1, R0
	BLO  next
	RET
