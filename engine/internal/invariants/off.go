//go:build !invariants && !race

package invariants

// Enabled reports whether this build makes the checks.
const Enabled = false
