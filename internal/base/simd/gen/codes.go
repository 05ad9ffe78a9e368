package main

import (
	"fmt"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // see main.go
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // see main.go
	"github.com/mmcloughlin/avo/reg"
)

const (
	group     = 4  // rows measured together
	rowsAhead = 16 // rows being prefetched
	// Past this much of a record the CPU's own prefetcher takes over, and does it for less.
	prefetchedBytes = 2 * line

	// Where simd.Trailer's fields are, from the end of a record.
	trailerScale = -24 // Bias follows
	trailerWide  = -16
)

// multiplyAdd adds, to each dword of sum, four products of unsigned and signed bytes. It may overwrite unsigned. If
// first, sum has no value yet.
type multiplyAdd func(unsigned, signed, sum reg.VecVirtual, first bool)

func widenAndAdd(w width) multiplyAdd {
	ones := w.splat(0x00010001)
	return func(unsigned, signed, sum reg.VecVirtual, first bool) {
		VPMADDUBSW(signed, unsigned, unsigned)
		if first {
			VPMADDWD(ones, unsigned, sum)
			return
		}
		VPMADDWD(ones, unsigned, unsigned)
		VPADDD(unsigned, sum, sum)
	}
}

func dotAndAdd(width) multiplyAdd {
	return func(unsigned, signed, sum reg.VecVirtual, first bool) {
		if first {
			VXORPS(sum.AsX(), sum.AsX(), sum.AsX())
		}
		VPDPBUSD(signed, unsigned, sum)
	}
}

// measurer turns the sums of a group into its distances. label is a name that it may give to a place in the code.
type measurer func(sums []reg.VecVirtual, trailer func(i, field int) Mem, label string) reg.Register

// rowList is the registers that step through the rows of a call.
type rowList struct{ records, stride, at, last, fetched reg.Register }

func codeDistances(name string, w width, prepare func(width) multiplyAdd) {
	begin("codeDistances"+name, "func(codes []int8, offset int32, scale, bias float32, wide *[3][4]float32, "+
		"wideCount int, records []byte, rows []uint32, out []float32)")
	codes, out := base("codes"), base("out")
	l := rowList{base("records"), length("codes"), base("rows"), length("rows"), base("rows")}
	LEAQ(Mem{Base: l.at, Index: l.last, Scale: 4, Disp: -4}, l.last)
	offset, scale, bias := broadcast("offset", XMM()), broadcast("scale", XMM()), broadcast("bias", XMM())
	step := prepare(w)
	measure := func(sums []reg.VecVirtual, trailer func(i, field int) Mem, label string) reg.Register {
		dots := sumEach(w, sums)
		VPSUBD(offset, dots, dots)
		VCVTDQ2PS(dots, dots)
		distances := applyTrailers(trailer, dots, scale, bias)
		addWide(trailer, distances, label)
		return distances
	}

	Label("group")
	l.prefetch()
	for _, stride := range []int{line, 2 * line} {
		l.bulk(w, stride, codes, out, step, measure)
	}
	records := l.nextGroup()
	sums, at := w.zeros(group), zero()
	Label("chunk")
	query := w.whole()
	VMOVUPS(Mem{Base: codes, Index: at, Scale: 1}, query)
	for i, record := range records {
		v := w.whole()
		VMOVUPS(Mem{Base: record, Index: at, Scale: 1}, v)
		step(v, query, sums[i], false)
	}
	ADDQ(Imm(uint64(w.bytes)), at)
	CMPQ(at, l.stride)
	JB(LabelRef("chunk"))
	trailer := func(i, field int) Mem { return Mem{Base: records[i], Index: l.stride, Scale: 1, Disp: field} }
	distances := measure(sums, trailer, "narrow")

	ADDQ(Imm(group*4), l.at)
	CMPQ(l.at, l.last)
	JA(LabelRef("final"))
	VMOVUPS(distances, Mem{Base: out})
	ADDQ(Imm(group*4), out)
	JMP(LabelRef("group"))

	Label("final")
	masks, mask := GP64(), XMM()
	LEAQ(ramp, masks)
	SUBQ(l.last, l.at) // 4 bytes if the group was full, 16 if it had one row
	VMOVUPS(Mem{Base: masks, Index: l.at, Scale: 1, Disp: 64 - group*4 - 4}, mask)
	VMASKMOVPS(distances, mask, Mem{Base: out})
	end()
}

// bulk measures all but the last few rows if records have the given stride. For short records the general loop spends
// more on counting than on measuring, so this one is unrolled and never looks for the end of the list.
func (l rowList) bulk(w width, stride int, codes, out reg.Register, step multiplyAdd, measure measurer) {
	name := fmt.Sprint("bulk", stride)
	record := func(list reg.Register, i int) Mem {
		p := GP64()
		MOVL(Mem{Base: list, Disp: 4 * i}, p.As32())
		SHLQ(Imm(uint64(bits.TrailingZeros(uint(stride)))), p)
		return Mem{Base: l.records, Index: p, Scale: 1}
	}
	CMPQ(l.stride, U32(stride))
	JNE(LabelRef(name + "end"))
	Label(name)
	next := GP64()
	LEAQ(Mem{Base: l.fetched, Disp: 4 * group}, next)
	CMPQ(next, l.last)
	JA(LabelRef(name + "end"))
	for i := range group {
		coming := record(l.fetched, i)
		for at := 0; at < stride; at += line {
			PREFETCHT0(coming.Offset(at))
		}
	}
	MOVQ(next, l.fetched)
	var records [group]Mem
	var sums [group]reg.VecVirtual
	for i := range records {
		records[i], sums[i] = record(l.at, i), w.whole()
	}
	for at := 0; at < stride; at += w.bytes {
		query := w.whole()
		VMOVUPS(Mem{Base: codes, Disp: at}, query)
		for i, record := range records {
			v := w.whole()
			VMOVUPS(record.Offset(at), v)
			step(v, query, sums[i], at == 0)
		}
	}
	trailer := func(i, field int) Mem { return records[i].Offset(stride + field) }
	VMOVUPS(measure(sums[:], trailer, name+"narrow"), Mem{Base: out})
	ADDQ(Imm(4*group), out)
	ADDQ(Imm(4*group), l.at)
	JMP(LabelRef(name))
	Label(name + "end")
}

// ahead returns the address of the row n places on, or of the last row if that is nearer.
func (l rowList) ahead(n int) reg.Register {
	p := GP64()
	LEAQ(Mem{Base: l.at, Disp: 4 * n}, p)
	CMPQ(p, l.last)
	CMOVQHI(l.last, p)
	return p
}

func (l rowList) record(row reg.Register) reg.Register {
	p := GP64()
	MOVL(Mem{Base: row}, p.As32())
	IMULQ(l.stride, p)
	ADDQ(l.records, p)
	return p
}

func (l rowList) prefetch() {
	limit := l.ahead(rowsAhead - 1)
	JMP(LabelRef("fetchmore"))
	Label("fetchrow")
	record, stop := l.record(l.fetched), GP64()
	MOVQ(U32(prefetchedBytes), stop)
	CMPQ(l.stride, stop)
	CMOVQCS(l.stride, stop)
	ADDQ(record, stop)
	Label("fetchline")
	PREFETCHT0(Mem{Base: record})
	ADDQ(Imm(line), record)
	CMPQ(record, stop)
	JB(LabelRef("fetchline"))
	ADDQ(Imm(4), l.fetched)
	Label("fetchmore")
	CMPQ(l.fetched, limit)
	JBE(LabelRef("fetchrow"))
}

// nextGroup returns the addresses of four records. The last row stands in for any beyond it.
func (l rowList) nextGroup() []reg.Register {
	records := []reg.Register{l.record(l.at)}
	for i := 1; i < group; i++ {
		records = append(records, l.record(l.ahead(i)))
	}
	return records
}

// sumEach returns the totals of four registers of dwords.
func sumEach(w width, sums []reg.VecVirtual) reg.Register {
	merge := func(low, high func(...Op), a, b reg.VecVirtual) reg.VecVirtual {
		t := w.whole()
		low(b, a, t)
		high(b, a, a)
		VPADDD(t, a, a)
		return a
	}
	all := merge(VPUNPCKLQDQ, VPUNPCKHQDQ,
		merge(VPUNPCKLDQ, VPUNPCKHDQ, sums[0], sums[1]),
		merge(VPUNPCKLDQ, VPUNPCKHDQ, sums[2], sums[3]))
	w.foldTo128(all, VPADDD)
	return all.AsX()
}

func applyTrailers(trailer func(i, field int) Mem, dots, scale, bias reg.Register) reg.Register {
	first, second, scales, biases := XMM(), XMM(), XMM(), XMM()
	for i, pair := range []reg.Register{first, second} {
		VMOVSD(trailer(2*i, trailerScale), pair)
		VMOVHPS(trailer(2*i+1, trailerScale), pair, pair)
	}
	VSHUFPS(Imm(0b10_00_10_00), second, first, scales)
	VSHUFPS(Imm(0b11_01_11_01), second, first, biases)
	VMULPS(scale, scales, scales)
	VMULPS(dots, scales, scales)
	VADDPS(bias, biases, biases)
	VADDPS(scales, biases, biases)
	return biases
}

func addWide(trailer func(i, field int) Mem, distances reg.Register, skip string) {
	CMPQ(address(Param("wideCount")), Imm(0))
	JE(LabelRef(skip))
	wide := param("wide")
	var terms [group]reg.Register
	for i := range terms {
		d, t := XMM(), XMM()
		VMOVUPS(trailer(i, trailerWide), d)
		wideTerm(d, t, func(part int) Op { return Mem{Base: wide, Disp: 16 * part} })
		terms[i] = t
	}
	VHADDPS(terms[1], terms[0], terms[0])
	VHADDPS(terms[3], terms[2], terms[2])
	VHADDPS(terms[2], terms[0], terms[0])
	VADDPS(terms[0], distances, distances)
	Label(skip)
}

// wideTerm sets term to simd.WideTerm of x, which it overwrites. part gives the point, the square and the linear factor.
func wideTerm(x, term reg.Register, part func(int) Op) {
	VSUBPS(part(0), x, x)
	VMULPS(part(1), x, term)
	VADDPS(part(2), term, term)
	VMULPS(x, term, term)
}
