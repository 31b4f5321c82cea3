// Package mill keeps stock.
package mill

import (
	"fmt"
)

const (
	Rye = iota
	Oats
)

var limit = 40

// Silo stores one grain.
type Silo[T any] struct {
	level int
}

type Store interface {
	Take(amount int) int
}

// Take takes from the bottom.
func (s *Silo[T]) Take(amount int) int {
	return amount
}

func Weigh(bags int) string {
	return fmt.Sprint(bags * 25)
}
