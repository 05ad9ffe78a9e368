package simd

// The float kernels give the same bits on every machine. They sum in float64, element i into lane i mod 16, and fold
// the lanes in halves. A product of two float32 values is exact in float64 and cannot overflow or vanish, so fusing it
// with the addition changes nothing.
const lanes = 16

// Dot returns a·b. The slices have one length.
func Dot(a, b []float32) float64 { return dot(a, b[:len(a)]) }

// DotNorm returns a·b and b·b, as Dot would.
func DotNorm(a, b []float32) (ab, bb float64) { return dotNorm(a, b[:len(a)]) }

// SquaredDistance returns |a-b|².
func SquaredDistance(a, b []float32) float64 { return squaredDistance(a, b[:len(a)]) }

func dotGo(a, b []float32) float64 { return finishDot(new([lanes]float64), a, b) }

func squaredDistanceGo(a, b []float32) float64 {
	return finishSquaredDistance(new([lanes]float64), a, b)
}

func finishDot(sum *[lanes]float64, a, b []float32) float64 {
	for i, x := range a {
		sum[i%lanes] += float64(x) * float64(b[i])
	}
	return fold(sum)
}

func finishSquaredDistance(sum *[lanes]float64, a, b []float32) float64 {
	for i, x := range a {
		d := float64(x) - float64(b[i])
		sum[i%lanes] += float64(d * d) // this product is inexact; the conversion forbids fusing it
	}
	return fold(sum)
}

func fold(sum *[lanes]float64) float64 {
	for half := lanes / 2; half > 0; half /= 2 {
		for i := range half {
			sum[i] += sum[i+half]
		}
	}
	return sum[0]
}
