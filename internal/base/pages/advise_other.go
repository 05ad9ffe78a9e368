//go:build !linux

package pages

func adviseHuge([]byte) {}

func renewHuge([]byte) {}

func adviseFree([]byte) {}
