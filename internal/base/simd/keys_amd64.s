#include "go_asm.h"
#include "textflag.h"

// Both kernels of ScoreKeys take scores in AX up to CX, numbers in SI and keys in DI, and count in BX. Registers 0 to
// 6 hold the floor, the index bits, the dropped bits, the last number, the next indexes, their step and KeyFlag.
// A key's score is Descending, shifted: KEY_DROP bits to the right and then ScoreShift to the left.
#define KEY_DROP (64-const_KeyBits+const_ScoreShift)

TEXT ·scoreKeysAVX2(SB), NOSPLIT, $0-96
	MOVQ         scores_base+0(FP), AX
	MOVQ         scores_len+8(FP), CX
	MOVQ         numbers+24(FP), SI
	MOVQ         keys_base+64(FP), DI
	LEAQ         (AX)(CX*8), CX
	XORL         BX, BX
	LEAQ         ·bitPlaces(SB), R8
	LEAQ         ·quadPlaces(SB), R9
	VBROADCASTSD floor+32(FP), Y0
	VMOVQ        indexBits+40(FP), X1
	VMOVQ        dropped+48(FP), X2
	VBROADCASTSS last+56(FP), X3
	VPMOVZXBQ    (255*8)(R8), Y4
	VPCMPEQD     Y7, Y7, Y7
	VPSRLQ       $63, Y7, Y6
	VPSLLQ       $2, Y6, Y5
	VPSLLQ       $const_KeyBits, Y6, Y6
	VPXOR        X8, X8, X8

next:
	VADDPD    (AX), Y8, Y9
	VCMPPD    $2, Y9, Y0, Y10
	VMOVMSKPD Y10, DX
	VPCMPGTQ  Y7, Y9, Y10
	VPSRLQ    $1, Y10, Y10
	VPXOR     Y10, Y9, Y9
	VPSRLQ    $KEY_DROP, Y9, Y9
	VPSLLQ    $const_ScoreShift, Y9, Y9
	VMOVDQU   (SI), X10
	VPSRLD    X2, X10, X10
	VPMINUD   X3, X10, X10
	VPSLLD    X1, X10, X10
	VPMOVZXDQ X10, Y10
	VPOR      Y4, Y6, Y11
	VPOR      Y10, Y9, Y9
	VPOR      Y11, Y9, Y9
	VPMOVZXBD (R9)(DX*8), Y10
	VPERMD    Y9, Y10, Y9
	VMOVDQU   Y9, (DI)(BX*8)
	POPCNTL   DX, DX
	ADDQ      DX, BX
	VPADDQ    Y5, Y4, Y4
	ADDQ      $16, SI
	ADDQ      $32, AX
	CMPQ      AX, CX
	JB        next
	MOVQ      BX, ret+88(FP)
	VZEROUPPER
	RET

TEXT ·scoreKeysAVX512(SB), NOSPLIT, $0-96
	MOVQ         scores_base+0(FP), AX
	MOVQ         scores_len+8(FP), CX
	MOVQ         numbers+24(FP), SI
	MOVQ         keys_base+64(FP), DI
	LEAQ         (AX)(CX*8), CX
	XORL         BX, BX
	LEAQ         ·bitPlaces(SB), R8
	VBROADCASTSD floor+32(FP), Z0
	VMOVQ        indexBits+40(FP), X1
	VMOVQ        dropped+48(FP), X2
	VBROADCASTSS last+56(FP), Y3
	VPMOVZXBQ    (255*8)(R8), Z4
	VPTERNLOGQ   $0xff, Z7, Z7, Z7
	VPSRLQ       $63, Z7, Z6
	VPSLLQ       $3, Z6, Z5
	VPSLLQ       $const_KeyBits, Z6, Z6
	VPORQ        Z6, Z4, Z4
	VPSRLQ       $1, Z7, Z6 // all but the sign
	VPXOR        X8, X8, X8

next:
	VADDPD        (AX), Z8, Z9
	VCMPPD        $2, Z9, Z0, K1
	VPSRAQ        $63, Z9, Z10
	VPTERNLOGQ    $0xd2, Z6, Z10, Z9 // Z9 ^ (Z6 &^ Z10)
	VPSRLQ        $KEY_DROP, Z9, Z9
	VPSLLQ        $const_ScoreShift, Z9, Z9
	VMOVDQU       (SI), Y10
	VPSRLD        X2, Y10, Y10
	VPMINUD       Y3, Y10, Y10
	VPSLLD        X1, Y10, Y10
	VPMOVZXDQ     Y10, Z10
	VPTERNLOGQ    $0xfe, Z4, Z10, Z9 // the three ored
	VPCOMPRESSQ   Z9, K1, Z9
	VMOVDQU64     Z9, (DI)(BX*8)
	KMOVW         K1, DX
	POPCNTL       DX, DX
	ADDQ          DX, BX
	VPADDQ        Z5, Z4, Z4
	ADDQ          $32, SI
	ADDQ          $64, AX
	CMPQ          AX, CX
	JB            next
	MOVQ          BX, ret+88(FP)
	VZEROUPPER
	RET

TEXT ·keyIndexes(SB), NOSPLIT, $0-57
	MOVQ         keys_base+0(FP), AX
	MOVQ         keys_len+8(FP), CX
	MOVQ         out_base+32(FP), DI
	LEAQ         (AX)(CX*8), CX
	VBROADCASTSS mask+24(FP), Y0
	VPXOR        X1, X1, X1
	VPXOR        X2, X2, X2

next:
	VMOVDQU  (AX), Y3
	VMOVDQU  32(AX), Y4
	VSHUFPS  $0x88, Y4, Y3, Y5
	VPERMQ   $0xd8, Y5, Y5
	VPAND    Y0, Y5, Y5
	VMOVDQU  Y5, (DI)
	VPXOR    8(AX), Y3, Y3
	VPXOR    40(AX), Y4, Y4
	VPSRLQ   $const_ScoreShift, Y3, Y3
	VPSRLQ   $const_ScoreShift, Y4, Y4
	VPCMPEQQ Y1, Y3, Y3
	VPCMPEQQ Y1, Y4, Y4
	VPOR     Y3, Y4, Y3
	VPOR     Y3, Y2, Y2
	ADDQ     $32, DI
	ADDQ     $64, AX
	CMPQ     AX, CX
	JB       next
	VPTEST   Y2, Y2
	SETNE    ret+56(FP)
	VZEROUPPER
	RET
