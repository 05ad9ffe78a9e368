package parallel

// GrowStack gives a new goroutine the stack that a call over gRPC needs. Left to itself the
// stack would double several times, each time with more frames to move.
func GrowStack() { reserve(-1) }

//go:noinline
func reserve(at int) byte {
	if at < 0 {
		return 0
	}
	var frame [10 << 10]byte
	frame[at]++
	return frame[at/2]
}
