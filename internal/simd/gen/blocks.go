package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // see main.go
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // see main.go
	"github.com/mmcloughlin/avo/reg"
)

const (
	blockRows   = 32
	column      = blockRows * 4 // bytes of one float32 for each row
	visitSize   = 8             // simd.Visit: the block, then the base
	blocksAhead = 2
)

func scanBlocks(w width) {
	begin("scanBlocks"+w.name, "func(tables []byte, scale, shift, bound float32, wide *[3][4]float32, wideCount int, "+
		"blocks []byte, stride int, visits *uint32, known int, out []float32, masks []uint32)")
	tables, size, visit, last := base("tables"), length("tables"), param("visits"), param("known")
	out, masks, left := base("out"), base("masks"), length("masks")
	LEAQ(Mem{Base: visit, Index: last, Scale: visitSize, Disp: -visitSize}, last)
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
	MOVL(storeAndCompare(w, distances, out), Mem{Base: masks})
	ADDQ(U32(column), out)
	ADDQ(Imm(4), masks)
	ADDQ(Imm(visitSize), visit)
	DECQ(left)
	JNZ(LabelRef("block"))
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
	and := VPAND
	if w.bytes == 64 {
		and = func(a, b, dst Op) { VPANDD(a, b, dst) }
	}
	sums, at := w.zeros(4), GP64()
	XORQ(at, at)
	Label("codes")
	table, low, high := w.whole(), w.whole(), w.whole()
	PREFETCHT0(Mem{Base: next, Index: at, Scale: 1})
	VMOVUPS(Mem{Base: block, Index: at, Scale: 1}, low)
	VMOVUPS(Mem{Base: tables, Index: at, Scale: 1}, table)
	VPSRLW(Imm(4), low, high)
	for i, v := range []reg.VecVirtual{low, high} {
		and(nibbles, v, v)
		VPSHUFB(v, table, v)
		VPADDW(v, sums[2*i], sums[2*i]) // even bytes, and 256 times the odd ones, which come off below
		VPSRLW(Imm(8), v, v)
		VPADDW(v, sums[2*i+1], sums[2*i+1])
	}
	ADDQ(Imm(uint64(w.bytes)), at)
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

// storeAndCompare writes the distances and returns a bit for each that is below the bound.
func storeAndCompare(w width, distances []reg.VecVirtual, out reg.Register) reg.Register {
	const lessThan = 0x11
	bound, mask := broadcast("bound", w.whole()), GP32()
	XORL(mask, mask)
	for i, d := range distances {
		VMOVUPS(d, Mem{Base: out, Disp: i * w.bytes})
		bits := GP32()
		if w.bytes == 64 {
			k := K()
			VCMPPS(Imm(lessThan), bound, d, k)
			KMOVW(k, bits)
		} else {
			VCMPPS(Imm(lessThan), bound, d, d)
			VMOVMSKPS(d, bits)
		}
		SHLL(Imm(uint64(i*w.bytes/4)), bits)
		ORL(bits, mask)
	}
	return mask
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
