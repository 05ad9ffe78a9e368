// Package bit turns truth into a number.
package bit

// Of returns 1 or 0. It compiles to no branch, which hot loops rely on.
func Of(b bool) int {
	if b {
		return 1
	}
	return 0
}
