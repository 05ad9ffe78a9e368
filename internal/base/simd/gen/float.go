package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // see main.go
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // see main.go
	"github.com/mmcloughlin/avo/reg"
)

const lanes = 16

// floatStep adds the terms of the float64 lanes a and b to one sum for each result.
type floatStep func(a, b, ones reg.VecVirtual, sums []reg.VecVirtual)

func floatKernels(w width) {
	floatKernel("dot", "float64", 1, w, func(a, b, _ reg.VecVirtual, sums []reg.VecVirtual) {
		VFMADD231PD(a, b, sums[0])
	})
	floatKernel("dotNorm", "(ab, bb float64)", 2, w, func(a, b, _ reg.VecVirtual, sums []reg.VecVirtual) {
		VFMADD231PD(a, b, sums[0])
		VFMADD231PD(b, b, sums[1])
	})
	floatKernel("squaredDistance", "float64", 1, w, func(a, b, ones reg.VecVirtual, sums []reg.VecVirtual) {
		VFNMADD231PD(ones, b, a) // a - b. On AMD the units that subtract are busy converting
		VMULPD(a, a, a)          // not fused: the square must round as it does in Go
		VADDPD(a, sums[0], sums[0])
	})
}

func floatKernel(name, returns string, results int, w width, step floatStep) {
	begin(name+w.name, "func(a, b []float32) "+returns)
	a, b, left := base("a"), base("b"), length("a")
	sums := make([][]reg.VecVirtual, lanes*8/w.bytes) // by group of lanes, then by result
	for i := range sums {
		sums[i] = w.zeros(results)
	}
	ones := w.whole()
	VBROADCASTSD(one, ones)
	round := func(load func(from reg.Register, offset int) Op) {
		for i := range sums {
			x, y := w.whole(), w.whole()
			VCVTPS2PD(load(a, i*w.bytes/2), x)
			VCVTPS2PD(load(b, i*w.bytes/2), y)
			step(x, y, ones, sums[i])
		}
	}
	JMP(LabelRef("more"))
	Label("whole")
	round(func(from reg.Register, offset int) Op { return Mem{Base: from, Disp: offset} })
	ADDQ(Imm(lanes*4), a)
	ADDQ(Imm(lanes*4), b)
	Label("more")
	SUBQ(Imm(lanes), left)
	JGE(LabelRef("whole"))

	Comment("The last few elements, padded with zeros.")
	CMPQ(left, I8(-lanes))
	JE(LabelRef("fold"))
	masks := GP64()
	LEAQ(ramp, masks)
	NEGQ(left)
	round(func(from reg.Register, offset int) Op {
		v := w.half()
		VMOVUPS(Mem{Base: masks, Index: left, Scale: 4, Disp: offset}, v)
		VMASKMOVPS(Mem{Base: from, Disp: offset}, v, v)
		return v
	})

	Label("fold")
	for r := range results {
		for half := len(sums) / 2; half > 0; half /= 2 {
			for i := range half {
				VADDPD(sums[i+half][r], sums[i][r], sums[i][r])
			}
		}
		sum := sums[0][r]
		w.foldTo128(sum, VADDPD)
		VHADDPD(sum.AsX(), sum.AsX(), sum.AsX())
	}
	VZEROUPPER()
	for r := range results {
		Store(sums[0][r].AsX(), ReturnIndex(r))
	}
	RET()
}
