//go:build cuda

// Package cuda launches the device code in device/. It never waits for the GPU, and allocates no
// memory on it: inputs, results and scratch are the caller's.
package cuda

/*
#cgo LDFLAGS: -ldl
#include <cuda.h>
int gs_open_driver(void);
int gs_is_capturing(unsigned long long stream);
*/
import "C"

import (
	"archive/zip"
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"sync"

	"gorgonia.org/cu"
)

//go:embed images.zip
var images []byte

// Error is a failure of the CUDA driver.
type Error struct {
	Step  string
	Cause error
}

func (e *Error) Error() string { return fmt.Sprintf("CUDA failed %s: %v", e.Step, e.Cause) }

func failure(step string, cause error) error {
	if cause == nil {
		return nil
	}
	return &Error{step, cause}
}

// ErrUnsupported says that the device code cannot run here.
var ErrUnsupported = errors.New("the kernels need a CUDA 12 driver and compute capability 7.5")

// HasDriver reports whether a driver for CUDA 12 or later is installed. It does not initialise
// CUDA, which would bar a forked child from using it.
var HasDriver = sync.OnceValue(func() bool { return C.gs_open_driver() != 0 && cu.Version() >= 12000 })

type kernel int

const (
	serve kernel = iota
	writeRows
	judge
	route
	upload
)

var kernelNames = [...]string{serve: "serve", writeRows: "write_rows", judge: "judge", route: "route", upload: "upload"}

// A device is one GPU with the kernels loaded into its primary context, which frameworks use too.
type device struct {
	context    cu.CUContext
	kernels    [len(kernelNames)]cu.Function
	processors int
}

var (
	devices      = map[int]*device{}
	devicesMutex sync.Mutex
)

// Open loads the kernels for a GPU, unless that has been done.
func Open(ordinal int) error {
	_, err := deviceAt(ordinal)
	return err
}

func deviceAt(ordinal int) (*device, error) {
	devicesMutex.Lock()
	defer devicesMutex.Unlock()
	if devices[ordinal] == nil {
		d := new(device)
		if err := d.open(ordinal); err != nil {
			return nil, err
		}
		devices[ordinal] = d
	}
	return devices[ordinal], nil
}

func (d *device) open(ordinal int) error {
	if !HasDriver() {
		return ErrUnsupported
	}
	if code := C.cuInit(0); code != C.CUDA_SUCCESS {
		return failure("to start", fmt.Errorf("error %d", code))
	}
	gpu, err := cu.GetDevice(ordinal)
	if err != nil {
		return failure("to find the device", err)
	}
	var major, minor int
	for attribute, value := range map[cu.DeviceAttribute]*int{
		cu.ComputeCapabilityMajor: &major, cu.ComputeCapabilityMinor: &minor, cu.MultiprocessorCount: &d.processors,
	} {
		if *value, err = gpu.Attribute(attribute); err != nil {
			return failure("to describe the device", err)
		}
	}
	if 10*major+minor < 75 {
		return ErrUnsupported
	}
	if d.context, err = gpu.RetainPrimaryCtx(); err != nil {
		return failure("to get the device's context", err)
	}
	return d.inContext(func() error { return failure("to load the kernels", d.load(max(10*major, 75))) })
}

func (d *device) load(architecture int) error {
	module, err := loadImage(fmt.Sprint("sm_", architecture))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, cu.NoBinaryForGpu) {
		module, err = loadImage("ptx")
	}
	for k := 0; err == nil && k < len(kernelNames); k++ {
		d.kernels[k], err = module.Function(kernelNames[k])
	}
	return err
}

func loadImage(name string) (cu.Module, error) {
	archive, err := zip.NewReader(bytes.NewReader(images), int64(len(images)))
	if err != nil {
		return cu.Module{}, err
	}
	image, err := fs.ReadFile(archive, name)
	if err != nil {
		return cu.Module{}, err
	}
	return cu.LoadData(string(image))
}

// inContext leaves the thread's current device as it was.
func (d *device) inContext(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cu.PushCurrentCtx(d.context); err != nil {
		return failure("to enter the device's context", err)
	}
	defer cu.PopCurrentCtx()
	return work()
}

// isCapturing needs the stream's context.
func isCapturing(stream uint64) (bool, error) {
	status := C.gs_is_capturing(C.ulonglong(stream))
	if status < 0 {
		return false, failure("to query the stream", fmt.Errorf("error %d", -status))
	}
	return status > 0, nil
}
