package fault

import "runtime/debug"

// CatchMapped turns into an error the signal that ends a process when a file that it
// has mapped is cut short or its disk fails. Other panics go on. Use it as
//
//	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
func CatchMapped(err *error, before bool) {
	debug.SetPanicOnFault(before)
	switch cause := recover().(type) {
	case nil:
	case interface{ Addr() uintptr }:
		*err = New(Internal, "a table's file cannot be read: it was cut short while in use, or its disk is failing; run `trawl verify`")
	default:
		panic(cause)
	}
}
