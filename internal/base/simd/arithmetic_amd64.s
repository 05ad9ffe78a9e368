#include "go_asm.h"
#include "textflag.h"

#define LOOP(label, OP) \
label: \
	VMOVUPD (AX), Y0; VMOVUPD 32(AX), Y1; \
	OP      (BX), Y0, Y0; OP 32(BX), Y1, Y1; \
	VSUBPD  Y0, Y0, Y2; VSUBPD Y1, Y1, Y3; \
	VADDPD  Y2, Y0, Y0; VADDPD Y3, Y1, Y1; \
	VMOVUPD Y0, (DI); VMOVUPD Y1, 32(DI); \
	ADDQ    R8, AX; ADDQ R9, BX; ADDQ $64, DI; \
	SUBQ    $8, CX; \
	JNZ     label; \
	VZEROUPPER; \
	RET

TEXT ·calculate(SB), NOSPLIT, $0-64
	MOVQ o+0(FP), DX
	MOVQ out_base+8(FP), DI
	MOVQ out_len+16(FP), CX
	MOVQ x+32(FP), AX
	MOVQ xStep+40(FP), R8
	MOVQ y+48(FP), BX
	MOVQ yStep+56(FP), R9
	CMPQ DX, $const_Subtract
	JEQ  subtract
	CMPQ DX, $const_Multiply
	JEQ  multiply
	CMPQ DX, $const_Divide
	JEQ  divide
	LOOP(add, VADDPD)
	LOOP(subtract, VSUBPD)
	LOOP(multiply, VMULPD)
	LOOP(divide, VDIVPD)
