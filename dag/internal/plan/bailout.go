package plan

// bailout carries an error up through operators' Compile functions, which would
// otherwise test for one after every argument.
type bailout struct{ error }

func bailOut(err error) {
	if err != nil {
		panic(bailout{err})
	}
}

func must[T any](v T, err error) T {
	bailOut(err)
	return v
}

// catch runs part of a compilation and returns the error that it bailed out with, if any.
func catch(part func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case bailout:
			err = r.error
		default:
			panic(r)
		}
	}()
	part()
	return nil
}
