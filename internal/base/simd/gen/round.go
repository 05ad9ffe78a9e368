package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // see main.go
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // see main.go
	"github.com/mmcloughlin/avo/reg"
)

func shift() {
	begin("shift", "func(v []float32, scale float64, centre []float64, gain, limit float64, out []float32)")
	v, centre, out := base("v"), base("centre"), base("out")
	scale, gain, most, least := YMM(), YMM(), YMM(), avx2.zeros(1)[0]
	VBROADCASTSD(address(Param("scale")), scale)
	VBROADCASTSD(address(Param("gain")), gain)
	VBROADCASTSD(address(Param("limit")), most)
	VSUBPD(most, least, least)
	eachElement("v", 4, func(at reg.Register) {
		x := YMM()
		VCVTPS2PD(floatAt(v, at, 0), x)
		VMULPD(scale, x, x)
		VSUBPD(Mem{Base: centre, Index: at, Scale: 8}, x, x)
		VMULPD(gain, x, x)
		VMINPD(most, x, x)
		VMAXPD(least, x, x)
		VCVTPD2PSY(x, x.AsX())
		VMOVUPS(x.AsX(), floatAt(out, at, 0))
	})
	end()
}

func round() {
	begin("round", "func(v []float32, scale float32, zero int32, codes []byte) (sum, squares int32)")
	v, codes, scale, zero := base("v"), base("codes"), broadcast("scale", YMM()), broadcast("zero", YMM())
	raise, lower, totals := avx2.splat(math.Float32bits(128.5)), avx2.splat(128), avx2.zeros(2)
	eachElement("v", 8, func(at reg.Register) {
		x, square, high := YMM(), YMM(), XMM()
		VMULPS(floatAt(v, at, 0), scale, x)
		VADDPS(raise, x, x)
		VCVTTPS2DQ(x, x)
		VPSUBD(lower, x, x)
		VPADDD(x, totals[0], totals[0])
		VPMULLD(x, x, square)
		VPADDD(square, totals[1], totals[1])
		VPADDD(zero, x, x)
		VEXTRACTI128(Imm(1), x, high)
		VPACKSSDW(high, x.AsX(), high)
		VPACKSSWB(high, high, high)
		VMOVQ(high, Mem{Base: codes, Index: at, Scale: 1})
	})
	for i, total := range totals {
		r := GP32()
		VMOVD(foldTo32(total, VPADDD), r)
		Store(r, ReturnIndex(i))
	}
	end()
}
