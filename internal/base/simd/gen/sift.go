package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // see main.go
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // see main.go
	"github.com/mmcloughlin/avo/reg"
)

const lessThan = 0x11

// below returns a bit for each lane of v that is below bound.
func (w width) below(v, bound reg.VecVirtual) reg.GPVirtual {
	bits := GP64()
	if w.bytes == 64 {
		k := K()
		VCMPPS(Imm(lessThan), bound, v, k)
		KMOVW(k, bits.As32())
	} else {
		mask := YMM()
		VCMPPS(Imm(lessThan), bound, v, mask)
		VMOVMSKPS(mask, bits.As32())
	}
	return bits
}

// appendLanes stores at index count of each array the lanes of its register that have a bit, and advances count.
// It writes whole registers.
func (w width) appendLanes(bits reg.GPVirtual, count reg.Register, arrays []reg.Register, from ...reg.VecVirtual) {
	var pack func(from, to reg.VecVirtual)
	if w.bytes == 64 {
		k := K()
		KMOVW(bits.As32(), k)
		pack = func(from, to reg.VecVirtual) { VPCOMPRESSD_Z(from, k, to) }
	} else {
		table, order := GP64(), YMM()
		LEAQ(packing, table)
		VPMOVZXBD(Mem{Base: table, Index: bits, Scale: 8}, order)
		pack = func(from, to reg.VecVirtual) { VPERMD(from, order, to) }
	}
	for i, v := range from {
		packed := w.whole()
		pack(v, packed)
		VMOVUPS(packed, Mem{Base: arrays[i], Index: count, Scale: 4})
	}
	POPCNTQ(bits, bits)
	ADDQ(bits, count)
}

// laneNumbers returns 0, 1, 2, ...
func (w width) laneNumbers() reg.VecVirtual {
	v := w.whole()
	VPMOVZXBD(counting, v)
	return v
}

// eachElement runs body for index 0, step, 2×step, ... of a slice that is not empty.
func eachElement(slice string, step int, body func(at reg.Register)) {
	at, n := zero(), length(slice)
	Label("next")
	body(at)
	ADDQ(Imm(uint64(step)), at)
	CMPQ(at, n)
	JB(LabelRef("next"))
}

func floatAt(array, index reg.Register, offset int) Mem {
	return Mem{Base: array, Index: index, Scale: 4, Disp: offset}
}

func valueRange() {
	begin("valueRange", "func(values []float32) (least, most float32)")
	values := base("values")
	picks := []func(...Op){VMINPS, VMAXPS}
	var found [2][2]reg.VecVirtual
	for i := range found {
		start := math.Float32bits(float32(math.Inf(-i)))
		found[i] = [2]reg.VecVirtual{avx2.splat(start), avx2.splat(start)}
	}
	eachElement("values", 16, func(at reg.Register) {
		for half := range 2 {
			v := YMM()
			VMOVUPS(floatAt(values, at, 32*half), v)
			for i, pick := range picks {
				pick(found[i][half], v, found[i][half]) // in this order a NaN loses
			}
		}
	})
	for i, pick := range picks {
		pick(found[i][1], found[i][0], found[i][0])
		VMOVSS(foldTo32(found[i][0], pick), result(i))
	}
	end()
}

func laneMinima() {
	const lanes = 64 // simd.MinimaLanes
	begin("laneMinima", "func(values []float32, minima *[64]float32)")
	values, minima := base("values"), param("minima")
	var least [lanes / 8]reg.VecVirtual
	for i := range least {
		least[i] = YMM()
		VMOVUPS(Mem{Base: minima, Disp: 32 * i}, least[i])
	}
	eachElement("values", lanes, func(at reg.Register) {
		for i := range least {
			v := YMM()
			VMOVUPS(floatAt(values, at, 32*i), v)
			VMINPS(least[i], v, least[i]) // in this order a NaN loses
		}
	})
	for i := range least {
		VMOVUPS(least[i], Mem{Base: minima, Disp: 32 * i})
	}
	end()
}

func countBelow() {
	begin("countBelow", "func(values []float32, bound float32) int")
	values, bound, counts := base("values"), broadcast("bound", YMM()), avx2.zeros(2)
	eachElement("values", 16, func(at reg.Register) {
		const greaterThan = 0x1e
		for half, count := range counts {
			mask := YMM()
			VCMPPS(Imm(greaterThan), floatAt(values, at, 32*half), bound, mask)
			VPSUBD(mask, count, count)
		}
	})
	VPADDD(counts[1], counts[0], counts[0])
	total := GP64()
	VMOVD(foldTo32(counts[0], VPADDD), total.As32())
	Store(total, ReturnIndex(0))
	end()
}

func keepBelow(w width) {
	begin("keepBelow"+w.name, "func(values []float32, rows []uint32, bound float32, outValues []float32, outRows []uint32) int")
	values, rows, bound := base("values"), base("rows"), broadcast("bound", w.whole())
	outs, count := []reg.Register{base("outValues"), base("outRows")}, zero()
	eachElement("values", w.bytes/4, func(at reg.Register) {
		v, r := w.whole(), w.whole()
		VMOVUPS(floatAt(values, at, 0), v)
		VMOVUPS(floatAt(rows, at, 0), r)
		w.appendLanes(w.below(v, bound), count, outs, v, r)
	})
	Store(count, ReturnIndex(0))
	end()
}

// setBits takes the lowest bit from every dword of a register at once, and numbers it by its exponent as a float.
func setBits(w width) {
	const exponentOfOne = 127
	begin("setBits"+w.name, "func(words []uint64, first uint32, rows []uint32, limit int) (count, read int)")
	words, outs, count, read := base("words"), []reg.Register{base("rows")}, zero(), zero()
	firsts, step, none := w.laneNumbers(), w.splat(uint32(8*w.bytes)), w.zeros(1)[0]
	VPSLLD(Imm(5), firsts, firsts)
	VPADDD(broadcast("first", w.whole()), firsts, firsts)
	VPSUBD(w.splat(exponentOfOne), firsts, firsts)
	left := w.whole()
	takeLowest := func() {
		lowest, rows := w.whole(), w.whole()
		VPSUBD(left, none, lowest)
		w.and(left, lowest, lowest)
		VPSUBD(lowest, left, left)
		VCVTDQ2PS(lowest, rows)
		VPADDD(rows, rows, rows) // drops the sign that bit 31 gets
		VPSRLD(Imm(24), rows, rows)
		VPADDD(firsts, rows, rows)
		w.appendLanes(w.nonZero(lowest, none), count, outs, rows)
	}
	Label("words")
	CMPQ(count, param("limit"))
	JG(LabelRef("done"))
	VMOVUPS(Mem{Base: words, Index: read, Scale: 8}, left)
	Label("bits")
	takeLowest()
	takeLowest() // a sparse filter then seldom loops, which would be mispredicted
	more := w.nonZero(left, none)
	TESTQ(more, more)
	JNZ(LabelRef("bits"))
	VPADDD(step, firsts, firsts)
	ADDQ(Imm(uint64(w.bytes/8)), read)
	CMPQ(read, length("words"))
	JB(LabelRef("words"))
	Label("done")
	Store(count, Return("count"))
	Store(read, Return("read"))
	end()
}

// nonZero returns a bit for each dword of v that is not zero.
func (w width) nonZero(v, zeros reg.VecVirtual) reg.GPVirtual {
	bits := GP64()
	if w.bytes == 64 {
		k := K()
		VPTESTMD(v, v, k)
		KMOVW(k, bits.As32())
	} else {
		mask := YMM()
		VPCMPEQD(zeros, v, mask)
		VMOVMSKPS(mask, bits.As32())
		XORL(U32(0xff), bits.As32())
	}
	return bits
}
