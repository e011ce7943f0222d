// Package kernels holds the vector primitives of gosampler and chooses their tier.
//
// Kernels allocate nothing, start no goroutines and check no arguments. Package scalar defines and
// documents them. The vector tiers are compiled by Go 1.27 with GOEXPERIMENT=simd.
package kernels

//go:generate sh generate.sh avx2
//go:generate sh generate.sh neon

import (
	"fmt"
	"os"

	"gosampler/kernels/scalar"
)

// Tiers lists the tiers that this build holds and this CPU runs, fastest first.
var Tiers = append(vectorTiers(), scalar.Kernels)

// Active is the tier in use: the one that the environment variable GOSAMPLER_SIMD names, or else
// the fastest. ErrOverride is not nil when that variable names none of Tiers.
var Active, ErrOverride = choose(os.Getenv("GOSAMPLER_SIMD"))

// Use makes the named tier active, as if GOSAMPLER_SIMD held the name. No kernel may be running.
func Use(name string) error {
	Active, ErrOverride = choose(name)
	return ErrOverride
}

func choose(name string) (scalar.Set, error) {
	var names []string
	for _, tier := range Tiers {
		if name == "" || name == tier.Name {
			return tier, nil
		}
		names = append(names, tier.Name)
	}
	return Tiers[0], fmt.Errorf("GOSAMPLER_SIMD must be one of %q on this CPU and build, got %q", names, name)
}
