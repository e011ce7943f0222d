"""Compiles the device code into images.zip, or with --check, fails unless that is up to date.

Either way it fails if a register spills. It needs the dependency group `cuda`, and no GPU.
"""

import argparse
import ctypes
import re
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from pathlib import Path

HERE = Path(__file__).parent
IMAGES = HERE / "images.zip"
# A cubin runs on its architecture's later minor versions, and on any CUDA 12 driver. Other GPUs get
# the PTX, which their driver compiles.
ARCHITECTURES = ("sm_75", "sm_80", "sm_90", "sm_100", "sm_120")


def installed(package: str, path: str) -> str:
    return str(
        distribution(f"nvidia-cuda-{package}-cu12").locate_file(f"nvidia/cuda_{package}/{path}")
    )


def compile_to_ptx() -> bytes:
    nvrtc = ctypes.CDLL(installed("nvrtc", "lib/libnvrtc.so.12"))
    program, source = ctypes.c_void_p(), (HERE / "device/kernels.cu").read_bytes()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernels.cu", 0, None, None)
    # Contraction would round differently from the CPU.
    options = [
        "-arch=compute_75",
        "-std=c++17",
        "--fmad=false",
        "-frandom-seed=0",
        "-default-device",
    ]
    options += [f"-I{HERE / 'device'}", f"-I{installed('runtime', 'include')}"]
    array = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    failed = nvrtc.nvrtcCompileProgram(program, len(options), array)

    def read(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value

    if (log := read("ProgramLog").decode()) or failed:
        sys.exit(log or f"NVRTC failed with error {failed}")
    return read("PTX")


def assemble(ptx: bytes, architecture: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels.ptx").write_bytes(ptx)
        options = ["-arch", architecture, "--fmad=false", "--verbose", "-o", "kernels.cubin"]
        command = [installed("nvcc", "bin/ptxas"), *options, "kernels.ptx"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        spills = re.findall(r"(\d+) bytes spill", done.stderr)
        if done.returncode or set(spills) != {"0"}:
            sys.exit(f"{architecture} does not compile without spills:\n{done.stderr}")
        return Path(folder, "kernels.cubin").read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check, ptx = parser.parse_args().check, compile_to_ptx()
    with ThreadPoolExecutor() as pool:
        cubins = pool.map(lambda architecture: assemble(ptx, architecture), ARCHITECTURES)
        images = {"ptx": ptx, **dict(zip(ARCHITECTURES, cubins))}
    with zipfile.ZipFile(IMAGES, "r" if check else "w") as archive:
        if not check:
            for name, image in images.items():
                archive.writestr(zipfile.ZipInfo(name), image, zipfile.ZIP_DEFLATED, 9)
        elif images != {name: archive.read(name) for name in archive.namelist()}:
            sys.exit(f"{IMAGES} does not match its source: run `make device-code`")


if __name__ == "__main__":
    main()
