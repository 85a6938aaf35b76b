"""Every kernel in the CUDA source compiles with NVRTC, whether or not another test runs it."""

import re
from importlib.resources import files
from itertools import cycle

import pytest

from darkloom.kernels.cuda.launch import OPTIONS, source_of
from support.gpus import real_cupy_or_skip
from support.simulator.kernels import compile_with_nvrtc

FOLDER = files("darkloom.kernels.cuda") / "source"
SOURCES = sorted(it.name.removesuffix(".cu") for it in FOLDER.iterdir() if it.name.endswith(".cu"))
KERNEL = re.compile(
    r"(?:template <([^>]*)>\s*)?__global__ void\s+(?:__launch_bounds__\([^)]*\)\s*)?(\w+)\("
)
ARCHITECTURES = {"75": ("__half",), "120": ("__half", "float")}
"""Turing and Blackwell, with the types that a kernel's maps take in turn."""


def instances_in(code, types):
    """Each template with its widest packs, which need the most registers."""
    for parameters, name in KERNEL.findall(code):
        choices = {"typename": cycle(types), "int": cycle(["8"]), "bool": cycle(["true"])}
        arguments = [next(choices[it.split()[0]]) for it in parameters.split(",") if it]
        yield f"{name}<{', '.join(arguments)}>" if arguments else name


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("source", SOURCES)
def test_every_kernel_compiles_and_keeps_to_its_registers(source, architecture):
    cupy = real_cupy_or_skip()
    code = source_of(source)
    functions = list(instances_in(code, ARCHITECTURES[architecture]))
    assert 0 < len(functions) == code.count("__global__"), "a kernel is declared in another way"
    options = (*OPTIONS, "--ptxas-options=--verbose")
    log = compile_with_nvrtc(cupy, code, options, functions, f"sm_{architecture}")
    assert log.count("Compiling entry function") == len(functions)
    assert set(re.findall(r"(\d+) bytes (?:spill|stack frame)", log)) == {"0"}, log
    assert "warning" not in log
