package op

// Choose returns the index of the first condition that holds. The last is the default, and is not read.
func Choose(x *Context, conditions []*Expr) (int, error) {
	last := len(conditions) - 1
	for i, condition := range conditions[:last] {
		if holds, err := x.Holds(condition); holds || err != nil {
			return i, err
		}
	}
	return last, nil
}
