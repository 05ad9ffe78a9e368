// Command gen writes the amd64 kernels of package simd. Each kernel is one routine, emitted once for each register
// width; the Go function of the same name in package simd says what it computes.
package main

import (
	. "github.com/mmcloughlin/avo/build" //nolint:revive,staticcheck // instructions read best unqualified
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // so do their operands
	"github.com/mmcloughlin/avo/reg"
)

const line = 64

// width is a register width.
type width struct {
	name  string
	bytes int
	whole func() reg.VecVirtual
	half  func() reg.VecVirtual
}

var (
	avx2   = width{"AVX2", 32, YMM, XMM}
	avx512 = width{"AVX512", 64, ZMM, YMM}

	// ramp is 16 dwords of ones, then 16 of zeros. A load from ramp+64-4n is a mask of n lanes.
	ramp Mem
	// one is a float64.
	one Mem
	// counting is the bytes 0 to 15.
	counting Mem
	// packing has eight bytes for each mask of eight bits: the numbers of the bits that are set.
	packing Mem
)

func tables() {
	ramp = GLOBL("ramp", RODATA|NOPTR)
	for i := range 16 {
		DATA(8*i, I64(i/8-1))
	}
	one = ConstData("one", F64(1))
	counting = GLOBL("counting", RODATA|NOPTR)
	DATA(0, U64(0x0706050403020100))
	DATA(8, U64(0x0f0e0d0c0b0a0908))
	packing = GLOBL("packing", RODATA|NOPTR)
	for mask := range 256 {
		var order U64
		for bit := 7; bit >= 0; bit-- {
			if mask>>bit&1 != 0 {
				order = order<<8 | U64(bit)
			}
		}
		DATA(8*mask, order)
	}
}

func main() {
	tables()
	for _, w := range []width{avx2, avx512} {
		floatKernels(w)
		codeDistances(w.name, w, widenAndAdd)
		tileDistances(w.name, w, widenAndAdd)
		scanBlocks(w)
		keepBelow(w)
		setBits(w)
	}
	codeDistances("VNNI", avx512, dotAndAdd)
	tileDistances("VNNI", avx512, dotAndAdd)
	fillTables()
	valueRange()
	laneMinima()
	countBelow()
	shift()
	round()
	prefetch()
	Generate()
}

func begin(name, signature string) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
}

func end() {
	VZEROUPPER()
	RET()
}

func param(name string) reg.Register { return Load(Param(name), GP64()) }

func base(name string) reg.Register { return Load(Param(name).Base(), GP64()) }

func length(name string) reg.Register { return Load(Param(name).Len(), GP64()) }

func zero() reg.Register {
	r := GP64()
	XORQ(r, r)
	return r
}

func address(c gotypes.Component) Mem {
	p, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return p.Addr
}

func result(i int) Mem { return address(ReturnIndex(i)) }

// broadcast fills dst with a 32-bit parameter.
func broadcast(name string, dst reg.VecVirtual) reg.VecVirtual {
	VBROADCASTSS(address(Param(name)), dst)
	return dst
}

func (w width) and(a, b, dst Op) {
	if w.bytes == 64 {
		VPANDD(a, b, dst)
	} else {
		VPAND(a, b, dst)
	}
}

// splat fills a register with a 32-bit constant.
func (w width) splat(value uint32) reg.VecVirtual {
	r, v := GP32(), w.whole()
	MOVL(U32(value), r)
	VMOVD(r, v.AsX())
	VPBROADCASTD(v.AsX(), v)
	return v
}

func (w width) zeros(n int) []reg.VecVirtual {
	regs := make([]reg.VecVirtual, n)
	for i := range regs {
		regs[i] = w.whole()
		VXORPS(regs[i].AsX(), regs[i].AsX(), regs[i].AsX())
	}
	return regs
}

// foldTo128 adds the halves of v until its lowest 128 bits hold the sum.
func (w width) foldTo128(v reg.VecVirtual, add func(...Op)) {
	high := YMM()
	if w.bytes == 64 {
		VEXTRACTI64X4(Imm(1), v, high)
		add(high, v.AsY(), v.AsY())
	}
	VEXTRACTI128(Imm(1), v.AsY(), high.AsX())
	add(high.AsX(), v.AsX(), v.AsX())
}

// foldTo32 combines the eight dwords of v in the lowest.
func foldTo32(v reg.VecVirtual, combine func(...Op)) reg.Register {
	avx2.foldTo128(v, combine)
	for _, order := range []uint64{0b11_10, 0b01} {
		high := XMM()
		VPSHUFD(Imm(order), v.AsX(), high)
		combine(high, v.AsX(), v.AsX())
	}
	return v.AsX()
}

func prefetch() {
	begin("prefetch", "func(start *byte, size int)")
	at, stop := param("start"), param("size")
	ADDQ(at, stop)
	ANDQ(I8(-line), at)
	Label("next")
	PREFETCHT0(Mem{Base: at})
	ADDQ(Imm(line), at)
	CMPQ(at, stop)
	JB(LabelRef("next"))
	RET()
}
