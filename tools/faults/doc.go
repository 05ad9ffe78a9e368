// Package faults tests the real binary on a failing disk, on damaged files, and at its limits.
package faults
