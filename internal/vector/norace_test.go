//go:build !race

package vector

const raced = false
