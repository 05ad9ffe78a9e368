#include "textflag.h"

// TOTAL sets AX to the sum of the lanes of Y0 and Y1.
#define TOTAL \
	VPADDQ       Y1, Y0, Y0; \
	VEXTRACTI128 $1, Y0, X1; \
	VPADDQ       X1, X0, X0; \
	VPSHUFD      $0x0e, X0, X1; \
	VPADDQ       X1, X0, X0; \
	VMOVQ        X0, AX

TEXT ·atLeast(SB), NOSPLIT, $0-64
	MOVQ         scores_base+0(FP), AX
	MOVQ         scores_len+8(FP), CX
	MOVQ         rows_base+32(FP), DI
	VBROADCASTSD floor+24(FP), Y0
	LEAQ         ·bitPlaces(SB), R8
	MOVL         $8, DX
	VMOVD        DX, X1
	VPBROADCASTD X1, Y1
	VPXOR        X2, X2, X2 // the first index of the round
	XORL         BX, BX
	LEAQ         (AX)(CX*8), CX

next:
	VCMPPD    $2, (AX), Y0, Y3 // floor <= score
	VCMPPD    $2, 32(AX), Y0, Y4
	VMOVMSKPD Y3, DX
	VMOVMSKPD Y4, SI
	SHLL      $4, SI
	ORL       SI, DX
	VPMOVZXBD (R8)(DX*8), Y3
	VPADDD    Y2, Y3, Y3
	VMOVDQU   Y3, (DI)(BX*4)
	POPCNTL   DX, DX
	ADDQ      DX, BX
	VPADDD    Y1, Y2, Y2
	ADDQ      $64, AX
	CMPQ      AX, CX
	JB        next
	MOVQ      BX, ret+56(FP)
	VZEROUPPER
	RET

TEXT ·countAtLeastAVX2(SB), NOSPLIT, $0-40
	MOVQ         scores_base+0(FP), AX
	MOVQ         scores_len+8(FP), CX
	VBROADCASTSD floor+24(FP), Y4
	LEAQ         (AX)(CX*8), CX
	VPXOR        X0, X0, X0
	VPXOR        X1, X1, X1

next:
	VCMPPD $2, (AX), Y4, Y2
	VCMPPD $2, 32(AX), Y4, Y3
	VPSUBQ Y2, Y0, Y0
	VPSUBQ Y3, Y1, Y1
	ADDQ   $64, AX
	CMPQ   AX, CX
	JB     next
	TOTAL
	MOVQ   AX, ret+32(FP)
	VZEROUPPER
	RET

TEXT ·countAtLeastAVX512(SB), NOSPLIT, $0-40
	MOVQ         scores_base+0(FP), AX
	MOVQ         scores_len+8(FP), CX
	VBROADCASTSD floor+24(FP), Z4
	LEAQ         -64(AX)(CX*8), CX // the last eight
	VPXOR        X0, X0, X0
	VPXOR        X1, X1, X1
	VPTERNLOGQ   $0xff, Z2, Z2, Z2
	JMP          test

next:
	VCMPPD $2, (AX), Z4, K1
	VCMPPD $2, 64(AX), Z4, K2
	VPSUBQ Z2, Z0, K1, Z0
	VPSUBQ Z2, Z1, K2, Z1
	SUBQ   $-128, AX

test:
	CMPQ   AX, CX
	JB     next
	JA     done
	VCMPPD $2, (AX), Z4, K1
	VPSUBQ Z2, Z0, K1, Z0

done:
	VPADDQ        Z1, Z0, Z0
	VEXTRACTI64X4 $1, Z0, Y1
	TOTAL
	MOVQ          AX, ret+32(FP)
	VZEROUPPER
	RET

TEXT ·countFinite(SB), NOSPLIT, $0-32
	MOVQ  scores_base+0(FP), AX
	MOVQ  scores_len+8(FP), CX
	LEAQ  (AX)(CX*8), CX
	VPXOR X0, X0, X0
	VPXOR X1, X1, X1

next:
	VMOVUPD (AX), Y2
	VMOVUPD 32(AX), Y3
	VSUBPD  Y2, Y2, Y2 // NaN unless the score is finite
	VSUBPD  Y3, Y3, Y3
	VCMPPD  $7, Y2, Y2, Y2
	VCMPPD  $7, Y3, Y3, Y3
	VPSUBQ  Y2, Y0, Y0
	VPSUBQ  Y3, Y1, Y1
	ADDQ    $64, AX
	CMPQ    AX, CX
	JB      next
	TOTAL
	MOVQ    AX, ret+24(FP)
	VZEROUPPER
	RET

TEXT ·dropMissing(SB), NOSPLIT, $0-64
	MOVQ         words_base+0(FP), AX
	MOVQ         words_len+8(FP), DX
	MOVL         rest+24(FP), BX
	MOVQ         numbers+32(FP), SI
	MOVQ         scores_base+40(FP), DI
	MOVQ         scores_len+48(FP), CX
	ADDQ         DX, DX
	VMOVD        DX, X0
	VPBROADCASTD X0, Y0      // how many 32-bit words there are
	VMOVD        BX, X1
	VPBROADCASTD X1, Y1
	VPCMPEQD     Y2, Y2, Y2
	VPSRLD       $27, Y2, Y3 // 31

next:
	VMOVDQU      (SI), Y4
	VPSRLD       $5, Y4, Y5
	VPCMPGTD     Y5, Y0, Y6
	VMOVDQA      Y1, Y7
	VPGATHERDD   Y6, (AX)(Y5*4), Y7
	VPANDN       Y3, Y4, Y4
	VPSLLVD      Y4, Y7, Y7  // the bit is now the sign
	VPCMPGTD     Y2, Y7, Y7  // all ones, which is a NaN, where it is not set
	VEXTRACTI128 $1, Y7, X6
	VPMOVSXDQ    X7, Y7
	VPMOVSXDQ    X6, Y6
	VPOR         (DI), Y7, Y7
	VPOR         32(DI), Y6, Y6
	VMOVDQU      Y7, (DI)
	VMOVDQU      Y6, 32(DI)
	ADDQ         $32, SI
	ADDQ         $64, DI
	SUBQ         $8, CX
	JNZ          next
	VZEROUPPER
	RET

TEXT ·weigh(SB), NOSPLIT, $0-64
	MOVQ         numbers+0(FP), AX
	MOVQ         scores_base+8(FP), BX
	MOVQ         scores_len+16(FP), CX
	VBROADCASTSD weight+32(FP), Y0
	VBROADCASTSD start+40(FP), Y1
	MOVQ         outNumbers+48(FP), DX
	MOVQ         out+56(FP), DI
	SUBQ         $8, CX
	MOVQ         $-8, SI

next:
	ADDQ      $8, SI
	CMPQ      SI, CX
	CMOVQGT   CX, SI // the last round overlaps the one before
	VMOVDQU   (AX)(SI*4), Y2
	VCVTPS2PD (BX)(SI*4), Y3
	VCVTPS2PD 16(BX)(SI*4), Y4
	VMULPD    Y0, Y3, Y3
	VMULPD    Y0, Y4, Y4
	VADDPD    Y1, Y3, Y3
	VADDPD    Y1, Y4, Y4
	VMOVDQU   Y2, (DX)(SI*4)
	VMOVUPD   Y3, (DI)(SI*8)
	VMOVUPD   Y4, 32(DI)(SI*8)
	JLT       next
	VZEROUPPER
	RET

#define WRITE(k) \
	MOVL  (4*k)(AX)(SI*4), R10; \
	IMULL R9, R10; \
	SHRL  CX, R10; \
	LEAL  k(SI), R11; \
	MOVW  R11, (BX)(R10*2)

// READ puts the row in a number's slot in a lane of X6.
#define READ(k) \
	MOVL    (4*k)(AX)(SI*4), R10; \
	IMULL   R9, R10; \
	SHRL    CX, R10; \
	VPINSRW $k, (BX)(R10*2), X6, X6

TEXT ·claim(SB), NOSPLIT, $0-64
	MOVQ numbers+0(FP), AX
	MOVL factor+8(FP), R9
	MOVQ shift+16(FP), CX
	MOVQ slots+24(FP), BX
	MOVQ lost_base+32(FP), DI
	MOVQ lost_len+40(FP), R12
	MOVQ R12, SI

write:
	SUBQ  $4, SI
	WRITE(3)
	WRITE(2)
	WRITE(1)
	WRITE(0)
	TESTQ SI, SI
	JNZ   write

	LEAQ      ·bitPlaces(SB), R8
	VPMOVZXBD (255*8)(R8), Y2 // the rows of the round
	VPCMPEQD  Y4, Y4, Y4
	VPSLLD    $3, Y4, Y4      // -8
	XORL      R13, R13

read:
	VPXOR      X6, X6, X6
	READ(0); READ(1); READ(2); READ(3); READ(4); READ(5); READ(6); READ(7)
	VPMOVZXWD  X6, Y6
	VPCMPGTD   Y6, Y2, Y7
	VMOVMSKPS  Y7, DX
	VPMOVZXBD  (R8)(DX*8), Y7
	VPSLLD     $16, Y6, Y6
	VPOR       Y2, Y6, Y6
	VPERMD     Y6, Y7, Y6
	VEXTRACTI128 $1, Y6, X7
	VPMOVZXWD  X6, Y6
	VPMOVZXWD  X7, Y7
	VMOVDQU    Y6, (DI)(R13*8)
	VMOVDQU    Y7, 32(DI)(R13*8)
	POPCNTL    DX, DX
	ADDQ       DX, R13
	VPSUBD     Y4, Y2, Y2
	ADDQ       $8, SI
	CMPQ       SI, R12
	JB         read
	MOVQ       R13, ret+56(FP)
	VZEROUPPER
	RET

TEXT ·prefetchWords(SB), NOSPLIT, $0-48
	MOVQ words+0(FP), AX
	MOVL last+8(FP), BX
	MOVQ numbers+16(FP), SI
	MOVQ count+24(FP), DI
	MOVL first+32(FP), R8
	MOVQ shift+40(FP), CX

next:
	MOVL       (SI), DX
	SUBL       R8, DX
	SHRL       CX, DX
	CMPL       DX, BX
	CMOVLHI    BX, DX
	PREFETCHT0 (AX)(DX*8)
	ADDQ       $4, SI
	DECQ       DI
	JNZ        next
	RET

TEXT ·prefetchRows(SB), NOSPLIT, $0-40
	MOVQ rows+0(FP), AX
	MOVQ size+8(FP), BX
	MOVQ picks_base+16(FP), SI
	MOVQ picks_len+24(FP), CX
	LEAQ -1(AX)(BX*1), DI

next:
	MOVL       (SI), DX
	IMULQ      BX, DX
	PREFETCHT0 (AX)(DX*1)
	PREFETCHT0 (DI)(DX*1)
	ADDQ       $8, SI
	DECQ       CX
	JNZ        next
	RET

TEXT ·prefetchSpans(SB), NOSPLIT, $0-32
	MOVQ spans_base+0(FP), AX
	MOVQ spans_len+8(FP), CX
	MOVQ offset+24(FP), DX

next:
	MOVQ       (AX), SI
	ADDQ       DX, SI
	CMPQ       SI, 8(AX)
	CMOVQHI    8(AX), SI
	PREFETCHT0 (SI)
	ADDQ       $16, AX
	DECQ       CX
	JNZ        next
	RET
