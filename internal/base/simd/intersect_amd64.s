#include "textflag.h"

// LIST appends the number at an offset from few[i] to out if it is among Y0 to Y3, with no branch.
#define LIST(offset) \
	VPBROADCASTD offset(SI)(AX*4), Y4 \
	VPCMPEQD     Y4, Y0, Y5           \
	VPCMPEQD     Y4, Y1, Y6           \
	VPCMPEQD     Y4, Y2, Y7           \
	VPCMPEQD     Y4, Y3, Y8           \
	VPOR         Y5, Y6, Y6           \
	VPOR         Y7, Y8, Y8           \
	VPOR         Y6, Y8, Y8           \
	VMOVD        X4, (DI)(CX*4)       \
	VPMOVMSKB    Y8, R11              \
	NEGL         R11                  \
	ADCQ         $0, CX

// Each step compares 4 of few with 32 of many, and passes whichever block ends lower.
// func intersect(few, many, out []uint32) (count, fewRead, manyRead int)
TEXT ·intersect(SB), NOSPLIT, $0-96
	MOVQ few_base+0(FP), SI
	MOVQ few_len+8(FP), R8
	MOVQ many_base+24(FP), DX
	MOVQ many_len+32(FP), R9
	MOVQ out_base+48(FP), DI
	MOVQ out_len+56(FP), R10
	SUBQ $4, R8
	SUBQ $32, R9
	SUBQ $4, R10
	XORQ AX, AX
	XORQ BX, BX
	XORQ CX, CX

step:
	CMPQ       AX, R8
	JG         done
	CMPQ       BX, R9
	JG         done
	CMPQ       CX, R10
	JG         done
	PREFETCHT0 2048(DX)(BX*4)
	PREFETCHT0 2112(DX)(BX*4)
	VMOVDQU    (DX)(BX*4), Y0
	VMOVDQU    32(DX)(BX*4), Y1
	VMOVDQU    64(DX)(BX*4), Y2
	VMOVDQU    96(DX)(BX*4), Y3
	LIST(0)
	LIST(4)
	LIST(8)
	LIST(12)
	MOVL       12(SI)(AX*4), R11
	LEAQ       4(AX), R12
	LEAQ       32(BX), R13
	CMPL       R11, 124(DX)(BX*4)
	CMOVQLS    R12, AX
	CMOVQCC    R13, BX
	JMP        step

done:
	VZEROUPPER
	MOVQ CX, count+72(FP)
	MOVQ AX, fewRead+80(FP)
	MOVQ BX, manyRead+88(FP)
	RET
