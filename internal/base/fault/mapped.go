package fault

import "runtime/debug"

// CatchMapped turns into an error the signal that ends a process when a file that it
// has mapped is cut short or its disk fails. Other panics go on. Use it as
//
//	defer fault.CatchMapped(&err, debug.SetPanicOnFault(true))
func CatchMapped(err *error, before bool) {
	debug.SetPanicOnFault(before)
	if cause := recover(); cause != nil {
		if *err = Mapped(cause); *err == nil {
			panic(cause)
		}
	}
}

// Mapped returns the error for a panic that a mapped file caused, or nil for any other.
func Mapped(cause any) error {
	if _, ok := cause.(interface{ Addr() uintptr }); !ok {
		return nil
	}
	return New(Internal, "a table's file cannot be read: it was cut short while in use, or its disk is failing; run `trawl verify`")
}
