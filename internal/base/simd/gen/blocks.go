package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // see main.go
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // see main.go
	"github.com/mmcloughlin/avo/reg"
)

const (
	blockRows   = 32
	column      = blockRows * 4 // bytes of one float32 for each row
	visitSize   = 12            // simd.Visit: the block, the base and the occupied places
	blocksAhead = 6
)

func scanBlocks(w width) {
	begin("scanBlocks"+w.name, "func(tables []byte, scale, shift, bound float32, wide *[3][4]float32, wideCount int, "+
		"blocks []byte, stride int, visits *uint32, steps, known int, distances []float32, slots []uint32) int")
	tables, size, visit, last := base("tables"), length("tables"), param("visits"), param("known")
	left, count := param("steps"), zero()
	IMUL3Q(Imm(visitSize), last, last)
	LEAQ(Mem{Base: visit, Index: last, Scale: 1, Disp: -visitSize}, last)
	nibbles := w.splat(0x0f0f0f0f)

	Label("block")
	coming := GP64()
	LEAQ(Mem{Base: visit, Disp: blocksAhead * visitSize}, coming)
	CMPQ(coming, last)
	CMOVQHI(last, coming)
	block, next := blockAt(visit), blockAt(coming)
	sums := lookUp(w, tables, size, block, next, nibbles)
	ADDQ(size, block)
	for at := 0; at < 2*column; at += line {
		PREFETCHT0(Mem{Base: next, Index: size, Scale: 1, Disp: at})
	}
	distances := scaleSums(w, sums, block, visit)
	addWideColumns(w, distances, block)
	appendNear(w, distances, visit, count)
	ADDQ(Imm(visitSize), visit)
	DECQ(left)
	JNZ(LabelRef("block"))
	Store(count, ReturnIndex(0))
	end()
}

func blockAt(visit reg.Register) reg.Register {
	p := GP64()
	MOVL(Mem{Base: visit}, p.As32())
	IMULQ(param("stride"), p)
	ADDQ(base("blocks"), p)
	return p
}

// lookUp sums the table entries of a block's 32 rows. It returns four registers of eight words, in row order.
func lookUp(w width, tables, size, block, next reg.Register, nibbles reg.VecVirtual) []reg.VecVirtual {
	sums, at := w.zeros(4), zero()
	Label("codes")
	PREFETCHT0(Mem{Base: next, Index: at, Scale: 1})
	for offset := 0; offset < line; offset += w.bytes {
		table, low, high := w.whole(), w.whole(), w.whole()
		VMOVUPS(Mem{Base: block, Index: at, Scale: 1, Disp: offset}, low)
		VMOVUPS(Mem{Base: tables, Index: at, Scale: 1, Disp: offset}, table)
		VPSRLW(Imm(4), low, high)
		for i, v := range []reg.VecVirtual{low, high} {
			w.and(nibbles, v, v)
			VPSHUFB(v, table, v)
			VPADDW(v, sums[2*i], sums[2*i]) // even bytes, and 256 times the odd ones, which come off below
			VPSRLW(Imm(8), v, v)
			VPADDW(v, sums[2*i+1], sums[2*i+1])
		}
	}
	ADDQ(Imm(line), at)
	CMPQ(at, size)
	JB(LabelRef("codes"))
	for _, sum := range sums {
		w.foldTo128(sum, VPADDW)
	}
	for i := 0; i < len(sums); i += 2 {
		odd := XMM()
		VPSLLW(Imm(8), sums[i+1].AsX(), odd)
		VPSUBW(odd, sums[i].AsX(), sums[i].AsX())
	}
	return sums
}

// scaleSums turns sums into distances with the block's columns of scales and biases.
func scaleSums(w width, sums []reg.VecVirtual, columns, visit reg.Register) []reg.VecVirtual {
	scale, shift, offset := broadcast("scale", w.whole()), broadcast("shift", w.whole()), w.whole()
	VBROADCASTSS(Mem{Base: visit, Disp: 4}, offset)
	distances := make([]reg.VecVirtual, column/w.bytes)
	for i := range distances {
		d := w.whole()
		if w.bytes == 64 {
			VINSERTI128(Imm(1), sums[2*i+1].AsX(), sums[2*i].AsY(), d.AsY())
			VPMOVZXWD(d.AsY(), d)
		} else {
			VPMOVZXWD(sums[i].AsX(), d)
		}
		VCVTDQ2PS(d, d)
		VSUBPS(shift, d, d)
		VMULPS(scale, d, d)
		VMULPS(Mem{Base: columns, Disp: i * w.bytes}, d, d)
		VADDPS(Mem{Base: columns, Disp: column + i*w.bytes}, d, d)
		VADDPS(offset, d, d)
		distances[i] = d
	}
	return distances
}

func addWideColumns(w width, distances []reg.VecVirtual, columns reg.Register) {
	wide, left := param("wide"), param("wideCount")
	JMP(LabelRef("widemore"))
	Label("wide")
	var parts [3]reg.VecVirtual
	for i := range parts {
		parts[i] = w.whole()
		VBROADCASTSS(Mem{Base: wide, Disp: 16 * i}, parts[i])
	}
	for i, d := range distances {
		x, term := w.whole(), w.whole()
		VMOVUPS(Mem{Base: columns, Disp: 2*column + i*w.bytes}, x)
		wideTerm(x, term, func(part int) Op { return parts[part] })
		VADDPS(term, d, d)
	}
	ADDQ(U32(column), columns)
	ADDQ(Imm(4), wide)
	Label("widemore")
	DECQ(left)
	JGE(LabelRef("wide"))
}

// appendNear writes the distances that are below the bound, and their slots.
func appendNear(w width, distances []reg.VecVirtual, visit, count reg.Register) {
	outs := []reg.Register{base("distances"), base("slots")}
	bound, slots, step, occupied := broadcast("bound", w.whole()), w.whole(), w.splat(uint32(w.bytes/4)), GP32()
	VPBROADCASTD(Mem{Base: visit}, slots)
	VPSLLD(Imm(5), slots, slots)
	VPADDD(w.laneNumbers(), slots, slots)
	MOVL(Mem{Base: visit, Disp: 8}, occupied)
	for _, d := range distances {
		bits := w.below(d, bound)
		ANDL(occupied, bits.As32())
		w.appendLanes(bits, count, outs, d, slots)
		SHRL(Imm(uint64(w.bytes/4)), occupied)
		VPADDD(step, slots, slots)
	}
}

func fillTables() {
	begin("fillTablesAVX2", "func(query, words []float32, span int, scale, shift float32, tables []byte)")
	query, words, tables, left := base("query"), base("words"), base("tables"), length("tables")
	scale, shift := broadcast("scale", YMM()), broadcast("shift", YMM())

	Label("table")
	sums, dims := avx2.zeros(2), param("span")
	Label("dim")
	x := YMM()
	VBROADCASTSS(Mem{Base: query}, x)
	for i, sum := range sums {
		product := YMM()
		VMULPS(Mem{Base: words, Disp: 32 * i}, x, product)
		VADDPS(product, sum, sum)
	}
	ADDQ(Imm(4), query)
	ADDQ(Imm(64), words)
	DECQ(dims)
	JNZ(LabelRef("dim"))

	for _, sum := range sums {
		VMULPS(scale, sum, sum)
		VADDPS(shift, sum, sum)
		VCVTTPS2DQ(sum, sum)
		high := XMM()
		VEXTRACTI128(Imm(1), sum, high)
		VPACKSSDW(high, sum.AsX(), sum.AsX())
	}
	VPACKUSWB(sums[1].AsX(), sums[0].AsX(), sums[0].AsX())
	VMOVDQU(sums[0].AsX(), Mem{Base: tables})
	ADDQ(Imm(16), tables)
	SUBQ(Imm(16), left)
	JNZ(LabelRef("table"))
	end()
}
