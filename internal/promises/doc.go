// Package promises tests what every later release owes to users of this one: programs
// keep working, stored files keep opening, and the manual's examples keep running.
package promises
