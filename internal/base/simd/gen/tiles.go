package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // see main.go
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // see main.go
)

// tilesAhead is how many bytes ahead of its reading tileDistances prefetches.
const tilesAhead = 2048

func tileDistances(name string, w width, prepare func(width) multiplyAdd) {
	begin("tileDistances"+name, "func(codes []int8, offset int32, scale, bias float32, wide *[3][4]float32, "+
		"wideCount int, tiles []byte, out []float32)")
	codes, dims, tile, out, left := base("codes"), length("codes"), base("tiles"), base("out"), length("out")
	step := prepare(w)

	Label("tile")
	sums, at := w.zeros(column/w.bytes), zero()
	Label("group")
	query := w.whole()
	VPBROADCASTD(Mem{Base: codes, Index: at, Scale: 1}, query)
	for ahead := 0; ahead < column; ahead += line {
		PREFETCHT0(Mem{Base: tile, Disp: tilesAhead + ahead})
	}
	for i, sum := range sums {
		v := w.whole()
		VMOVUPS(Mem{Base: tile, Disp: i * w.bytes}, v)
		step(v, query, sum, false)
	}
	ADDQ(U32(column), tile)
	ADDQ(Imm(4), at)
	CMPQ(at, dims)
	JB(LabelRef("group"))

	offset, scale, bias := broadcast("offset", w.whole()), broadcast("scale", w.whole()), broadcast("bias", w.whole())
	for i, d := range sums {
		factor := w.whole()
		VPSUBD(offset, d, d)
		VCVTDQ2PS(d, d)
		VMULPS(Mem{Base: tile, Disp: i * w.bytes}, scale, factor)
		VMULPS(factor, d, d)
		VADDPS(Mem{Base: tile, Disp: column + i*w.bytes}, bias, factor)
		VADDPS(factor, d, d)
	}
	addWideColumns(w, sums, tile) // which moves tile past them
	ADDQ(U32(2*column), tile)
	for i, d := range sums {
		VMOVUPS(d, Mem{Base: out, Disp: i * w.bytes})
	}
	ADDQ(U32(column), out)
	SUBQ(Imm(blockRows), left)
	JNZ(LabelRef("tile"))
	end()
}
