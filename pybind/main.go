//go:build pybind

// Command pybind is the Go half of the extension module gosampler._native. It holds no sampling
// logic, and trusts python/gosampler to pass arrays of the right type and length.
package main

/*
#cgo darwin LDFLAGS: -undefined dynamic_lookup
#cgo linux LDFLAGS: -ldl -lm
#include <stdlib.h>
#include "call.h"
*/
import "C"

import (
	"fmt"
	"unsafe"

	"gosampler/gosampler"
	"gosampler/kernels"
)

// An operation is one value of the first argument of _native.call.
type operation func(call *C.gs_call) error

var (
	operations = []operation{findOperation}
	numbers    = map[string]int{}
)

// register adds an operation whose arguments are the fields of T, which start with a header.
func register[T any](name string, run func(args *T, call *C.gs_call) error) {
	if unsafe.Sizeof(*new(T)) > unsafe.Sizeof(C.gs_call{}.args) {
		panic(name + " has more than GS_MAX_ARGS arguments")
	}
	numbers[name] = len(operations)
	operations = append(operations, func(call *C.gs_call) error { return run((*T)(unsafe.Pointer(&call.args)), call) })
}

type header struct{ op, threads argument }

// findOperation is operation 0, which turns a name into a number.
func findOperation(call *C.gs_call) error {
	name := string(whole[byte]((*argument)(&call.args[2])))
	if call.number = C.int64_t(numbers[name]); call.number == 0 {
		return fmt.Errorf("the extension has no operation %q: build it again", name)
	}
	return nil
}

func init() {
	// Go's copy of the environment dates from the start of the process, and misses os.environ.
	kernels.Use(C.GoString(C.getenv(C.CString("GOSAMPLER_SIMD"))))
	register("simd", func(_ *header, call *C.gs_call) error {
		name, err := gosampler.SIMD()
		reply(call, C.GS_TEXT, name)
		return err
	})
	registerNumber("threads", gosampler.NumThreads)
}

func registerNumber(name string, number func() int) {
	register(name, func(_ *header, call *C.gs_call) error {
		call.number = C.int64_t(number())
		return nil
	})
}

//export gosampler_call
func gosampler_call(call *C.gs_call) {
	defer func() {
		if panicked := recover(); panicked != nil {
			reply(call, C.GS_RUNTIME_ERROR, fmt.Sprint("internal error in gosampler: ", panicked))
		}
	}()
	call.outcome, call.number = C.GS_NUMBER, 0
	if err := perform(call); err != nil {
		reply(call, C.GS_VALUE_ERROR, err.Error())
	}
}

func perform(call *C.gs_call) error {
	args := (*header)(unsafe.Pointer(&call.args))
	if args.threads.given() {
		if err := gosampler.SetNumThreads(int(args.threads.scalar)); err != nil {
			return err
		}
	}
	return operations[args.op.scalar](call)
}

func reply(call *C.gs_call, outcome C.int, text string) {
	buffer := (*[C.GS_MAX_TEXT]byte)(unsafe.Pointer(&call.text))
	call.outcome = outcome
	buffer[copy(buffer[:len(buffer)-1], text)] = 0
}

func main() {}
