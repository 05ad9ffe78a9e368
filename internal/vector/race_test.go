//go:build race

package vector

// raced cuts the long tests short, since the race detector slows them tenfold.
const raced = true
