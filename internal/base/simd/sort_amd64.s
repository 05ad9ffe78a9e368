#include "textflag.h"

// The sorting network is written once, for registers V0 to V8 of ROW bytes, which are defined for each width below.

// ORDER leaves the lesser of each lane in a, and the greater in b.
#define ORDER(a, b) VMINPD a, b, V8; VMAXPD a, b, b; VMOVAPD V8, a

#define EIGHTS(NETWORK) \
	LEAQ (AX)(CX*8), CX; \
next: \
	VMOVUPD (0*ROW)(AX), V0; VMOVUPD (1*ROW)(AX), V1; VMOVUPD (2*ROW)(AX), V2; VMOVUPD (3*ROW)(AX), V3; \
	VMOVUPD (4*ROW)(AX), V4; VMOVUPD (5*ROW)(AX), V5; VMOVUPD (6*ROW)(AX), V6; VMOVUPD (7*ROW)(AX), V7; \
	NETWORK; \
	VMOVUPD V0, (0*ROW)(AX); VMOVUPD V1, (1*ROW)(AX); VMOVUPD V2, (2*ROW)(AX); VMOVUPD V3, (3*ROW)(AX); \
	VMOVUPD V4, (4*ROW)(AX); VMOVUPD V5, (5*ROW)(AX); VMOVUPD V6, (6*ROW)(AX); VMOVUPD V7, (7*ROW)(AX); \
	ADDQ $(8*ROW), AX; \
	CMPQ AX, CX; \
	JB   next; \
	VZEROUPPER

// Batcher's odd-even merge sort.
#define SORT \
	ORDER(V0, V1); ORDER(V2, V3); ORDER(V4, V5); ORDER(V6, V7); \
	ORDER(V0, V2); ORDER(V1, V3); ORDER(V4, V6); ORDER(V5, V7); \
	ORDER(V1, V2); ORDER(V5, V6); \
	ORDER(V0, V4); ORDER(V1, V5); ORDER(V2, V6); ORDER(V3, V7); \
	ORDER(V2, V4); ORDER(V3, V5); \
	ORDER(V1, V2); ORDER(V3, V4); ORDER(V5, V6)

#define MERGE \
	ORDER(V0, V4); ORDER(V1, V5); ORDER(V2, V6); ORDER(V3, V7); \
	ORDER(V0, V2); ORDER(V1, V3); ORDER(V4, V6); ORDER(V5, V7); \
	ORDER(V0, V1); ORDER(V2, V3); ORDER(V4, V5); ORDER(V6, V7)

// It takes keys in AX, their count in CX, top in R8 and mask in R9, and two rows in a round.
#define EXCHANGE_ROWS \
	SHLQ $3, CX; \
	XORL SI, SI; \
	MOVQ R9, R10; \
	XORQ $ROW, R10; \
next: \
	MOVQ    SI, DI; XORQ R9, DI; \
	MOVQ    SI, DX; XORQ R10, DX; \
	VMOVUPD (AX)(SI*1), V0; VMOVUPD (AX)(DI*1), V1; VMOVUPD ROW(AX)(SI*1), V2; VMOVUPD (AX)(DX*1), V3; \
	VMINPD  V0, V1, V4; VMAXPD V0, V1, V5; VMINPD V2, V3, V6; VMAXPD V2, V3, V7; \
	VMOVUPD V4, (AX)(SI*1); VMOVUPD V5, (AX)(DI*1); VMOVUPD V6, ROW(AX)(SI*1); VMOVUPD V7, (AX)(DX*1); \
	ADDQ    $(2*ROW), SI; \
	MOVQ    SI, DX; ANDQ R8, DX; ADDQ DX, SI; \
	CMPQ    SI, CX; \
	JB      next; \
	VZEROUPPER

// It takes keys in AX, their count in CX, top in R8 and mask in R9, and four rows in a round: SI, which lacks both bits,
// DX, which has the lower, and their partners. Of those, the lesser goes to the one that lacks the lower bit.
#define EXCHANGE_ROWS_TWICE \
	SHLQ $3, CX; \
	XORL SI, SI; \
	MOVQ R8, R10; SHRQ $1, R10; \
	ORQ  R10, R8; \
	MOVQ R10, R11; NOTQ R11; \
next: \
	LEAQ    (SI)(R10*1), DX; \
	MOVQ    SI, DI; XORQ R9, DI; \
	MOVQ    DX, BX; XORQ R9, BX; \
	VMOVUPD (AX)(SI*1), V0; VMOVUPD (AX)(DI*1), V1; VMOVUPD (AX)(DX*1), V2; VMOVUPD (AX)(BX*1), V3; \
	VMINPD  V0, V1, V4; VMAXPD V0, V1, V5; VMINPD V2, V3, V6; VMAXPD V2, V3, V7; \
	VMINPD  V4, V6, V0; VMAXPD V4, V6, V1; VMINPD V5, V7, V2; VMAXPD V5, V7, V3; \
	ANDQ    R11, DI; ORQ R10, BX; \
	VMOVUPD V0, (AX)(SI*1); VMOVUPD V1, (AX)(DX*1); VMOVUPD V2, (AX)(DI*1); VMOVUPD V3, (AX)(BX*1); \
	LEAQ    ROW(SI)(R8*1), SI; \
	ORQ     R8, SI; XORQ R8, SI; \
	CMPQ    SI, CX; \
	JB      next; \
	VZEROUPPER

// It takes keys in AX, end in CX, mask in R9 and pairs in R8.
#define EXCHANGE_LANES \
	VMOVUPD (R8), V6; \
	VMOVUPD 64(R8), V7; \
	XORL    SI, SI; \
next: \
	MOVQ    SI, DI; XORQ R9, DI; \
	VPERMD  (AX)(DI*1), V6, V1; \
	XOR     (AX)(SI*1), V7, V0; XOR V1, V7, V1; \
	VMINPD  V0, V1, V2; VMAXPD V0, V1, V3; \
	XOR     V2, V7, V2; XOR V3, V7, V3; \
	VPERMD  V3, V6, V3; \
	VMOVUPD V2, (AX)(SI*1); VMOVUPD V3, (AX)(DI*1); \
	ADDQ    $ROW, SI; \
	CMPQ    SI, CX; \
	JB      next; \
	VZEROUPPER

#define ROW 32
#define XOR VPXOR
#define V0 Y0
#define V1 Y1
#define V2 Y2
#define V3 Y3
#define V4 Y4
#define V5 Y5
#define V6 Y6
#define V7 Y7
#define V8 Y8

TEXT ·sortEightsAVX2(SB), NOSPLIT, $0-24
	MOVQ keys_base+0(FP), AX
	MOVQ keys_len+8(FP), CX
	EIGHTS(SORT)
	RET

TEXT ·mergeEightsAVX2(SB), NOSPLIT, $0-24
	MOVQ keys_base+0(FP), AX
	MOVQ keys_len+8(FP), CX
	EIGHTS(MERGE)
	RET

TEXT ·exchangeRowsAVX2(SB), NOSPLIT, $0-40
	MOVQ keys_base+0(FP), AX
	MOVQ keys_len+8(FP), CX
	MOVQ top+24(FP), R8
	MOVQ mask+32(FP), R9
	EXCHANGE_ROWS
	RET

TEXT ·exchangeRowsTwiceAVX2(SB), NOSPLIT, $0-40
	MOVQ keys_base+0(FP), AX
	MOVQ keys_len+8(FP), CX
	MOVQ top+24(FP), R8
	MOVQ mask+32(FP), R9
	EXCHANGE_ROWS_TWICE
	RET

TEXT ·exchangeLanesAVX2(SB), NOSPLIT, $0-48
	MOVQ keys_base+0(FP), AX
	MOVQ end+24(FP), CX
	MOVQ mask+32(FP), R9
	MOVQ pairs+40(FP), R8
	EXCHANGE_LANES
	RET

#undef ROW
#undef XOR
#undef V0
#undef V1
#undef V2
#undef V3
#undef V4
#undef V5
#undef V6
#undef V7
#undef V8

#define ROW 64
#define XOR VPXORQ
#define V0 Z0
#define V1 Z1
#define V2 Z2
#define V3 Z3
#define V4 Z4
#define V5 Z5
#define V6 Z6
#define V7 Z7
#define V8 Z8

TEXT ·sortEightsAVX512(SB), NOSPLIT, $0-24
	MOVQ keys_base+0(FP), AX
	MOVQ keys_len+8(FP), CX
	EIGHTS(SORT)
	RET

TEXT ·mergeEightsAVX512(SB), NOSPLIT, $0-24
	MOVQ keys_base+0(FP), AX
	MOVQ keys_len+8(FP), CX
	EIGHTS(MERGE)
	RET

TEXT ·exchangeRowsAVX512(SB), NOSPLIT, $0-40
	MOVQ keys_base+0(FP), AX
	MOVQ keys_len+8(FP), CX
	MOVQ top+24(FP), R8
	MOVQ mask+32(FP), R9
	EXCHANGE_ROWS
	RET

TEXT ·exchangeRowsTwiceAVX512(SB), NOSPLIT, $0-40
	MOVQ keys_base+0(FP), AX
	MOVQ keys_len+8(FP), CX
	MOVQ top+24(FP), R8
	MOVQ mask+32(FP), R9
	EXCHANGE_ROWS_TWICE
	RET

TEXT ·exchangeLanesAVX512(SB), NOSPLIT, $0-48
	MOVQ keys_base+0(FP), AX
	MOVQ end+24(FP), CX
	MOVQ mask+32(FP), R9
	MOVQ pairs+40(FP), R8
	EXCHANGE_LANES
	RET

TEXT ·readLanePair(SB), NOSPLIT, $0-40
	MOVQ keys+0(FP), AX
	MOVQ row+8(FP), BX
	MOVQ out_base+16(FP), DI
	MOVQ out_len+24(FP), CX
	SHLQ $2, CX // the bytes of one lane
	LEAQ (DI)(CX*1), SI
	LEAQ (BX)(BX*2), DX

next:
	VMOVUPD     (AX), X0
	VMOVUPD     (AX)(BX*1), X1
	VINSERTF128 $1, (AX)(BX*2), Y0, Y0
	VINSERTF128 $1, (AX)(DX*1), Y1, Y1
	VUNPCKLPD   Y1, Y0, Y2
	VUNPCKHPD   Y1, Y0, Y3
	VMOVUPD     Y2, (DI)
	VMOVUPD     Y3, (DI)(CX*1)
	LEAQ        (AX)(BX*4), AX
	ADDQ        $32, DI
	CMPQ        DI, SI
	JB          next
	VZEROUPPER
	RET
